"""An ordinary minion imports only what it uses, and nothing that only Unix has."""

import pytest

from support.platforms import Site, by_id, results

pytestmark = pytest.mark.one_salt

UNIX_ONLY = [
    *("crypt", "curses", "fcntl", "grp", "nis", "posix", "pty", "pwd", "readline", "resource"),
    *("spwd", "syslog", "termios", "tty"),
]
CHECK = ("platforms", "compat.modules", "compat.probes", "compat.state_run", "common.options")
SPEED_UPS = ("runs", "compat.runs", "compat.wrapping")
# What the signatures and the manuals of our functions are made from.
SIGNATURES = (
    *("vsphere.kinds", "vsphere.loader", "vsphere.parameters", "vsphere.signatures"),
    *("bootstrap", "common.config_files", "common.disk", "common.isolated", "compat.config"),
    *("common.salt_settings", "compat.ssh"),
)
PACKAGES = {"saltern", "saltern.errors", "saltern.common", "saltern.compat", "saltern.vsphere"}
CALLS = {
    "highstate": "state.apply",
    "ping": "test.ping",
    "manual": "sys.doc",
    "states": "sys.list_state_functions",
    "renderers": "sys.list_renderers",
    "miss": "no_such.function",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    files = {
        "states/top.sls": "base: {'*': [a]}",
        "states/a.sls": "# platforms: [any]\na: test.nop",
    }
    return Site.fresh(tmp_path_factory.mktemp("minion"), files)


@pytest.fixture(scope="module")
def answers(site):
    return dict(zip(CALLS, site.salt_calls(*CALLS.values(), hidden=UNIX_ONLY), strict=True))


@pytest.mark.parametrize("call", CALLS)
def test_a_call_imports_no_area_that_it_does_not_use(answers, call):
    allowed = tuple(
        f"saltern.{name}" for name in CHECK + SPEED_UPS + (SIGNATURES if call != "ping" else ())
    )
    imported = set(answers[call].imported)
    assert "saltern.platforms" in imported
    assert sorted(name for name in imported - PACKAGES if not name.startswith(allowed)) == []


def test_all_loads_without_the_modules_that_only_unix_has(site, answers):
    assert results(by_id(answers["highstate"].value)) == {"a": True}
    assert answers["highstate"].log + answers["ping"].log == ""
    assert site.our_functions("modules") - set(answers["manual"].value) == set()
    assert site.our_functions("states") - set(answers["states"].value) == set()
    assert {"jinja", "yaml", "py", "filter", "text", "yamlet"} <= set(answers["renderers"].value)
