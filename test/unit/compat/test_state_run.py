"""On a Salt that has changed, the platform check refuses and names the probe."""

import pytest

from support.changed_salt import changed_salt
from support.platforms import Site, by_id, results

FILES = {
    "states/top.sls": "# platforms: [any]\nbase: {'*': [plain, anywhere, ours, theirs]}",
    "states/plain.sls": "plain: test.nop",
    "states/anywhere.sls": "# platforms: [any]\nanywhere: {test.nop: [{name: {{ pillar.a }} }]}",
    "states/ours.sls": "# platforms: [linux]\nours: test.nop",
    "states/theirs.sls": "# platforms: [windows]\n{{ boom() }}",
    "pillar/top.sls": "base: {'*': [a]}",
    "pillar/a.sls": "# platforms: [windows]\na: b",
}
RENDERING, CALLS = "rendering of a state SLS", "calls in a state run"
NO_KEYWORD = {"state.py": {"rendered_sls": "seen_sls"}}


@pytest.mark.parametrize(
    ("changes", "probe"),
    [
        (NO_KEYWORD, RENDERING),
        pytest.param(
            {"state.py": {"render_state": "render_sls"}}, RENDERING, marks=pytest.mark.one_salt
        ),
        pytest.param(
            {"state.py": {"self.call": "self.call_one", "def call": "def call_one"}},
            CALLS,
            marks=pytest.mark.one_salt,
        ),
    ],
)
def test_an_sls_with_a_header_is_refused_and_the_others_run(tmp_path, changes, probe):
    env = changed_salt(tmp_path / "python", changes)
    highstate, ping = Site.fresh(tmp_path, FILES).salt_calls("state.apply", "test.ping", env=env)
    run = by_id(highstate.value)
    refused = [f"failure_unchecked_platform:base:{name}" for name in ("ours", "theirs")]
    assert results(run) == {"plain": True, "anywhere": True} | dict.fromkeys(refused, False)
    assert all(f"the probe {probe!r} fails" in run[name]["comment"] for name in refused)
    assert f"the probe {probe!r} fails" in highstate.log
    assert ping.value is True


@pytest.mark.one_salt
def test_no_sls_runs_where_a_setting_could_refuse_it(tmp_path):
    site = Site.fresh(tmp_path, FILES, saltern={"state_platforms": {"test": "windows"}})
    env = changed_salt(tmp_path / "python", NO_KEYWORD)
    _, run, sync = site.salt_calls(
        "saltutil.sync_all", "state.apply plain", "saltutil.sync_all", env=env
    )
    assert f"the probe {RENDERING!r} fails" in run.value[0]
    assert (sync.code, sync.value["utils"]) == (0, [])


@pytest.mark.one_salt
def test_a_module_whose_declaration_would_be_lost_does_not_load(tmp_path):
    module = "from saltern.platforms import declare\ndeclare('windows')\ndef run():\n    return 1"
    site = Site.fresh(tmp_path, FILES | {"states/_modules/iis.py": module})
    changes = {"loader/lazy.py": {"__load__": "__export__", "__virtual_aliases__": "__aliases__"}}
    env = changed_salt(tmp_path / "python", changes)
    _, call, audit = site.salt_calls("saltutil.sync_all", "iis.run", "saltern.platforms", env=env)
    assert (call.code != 0, call.out) == (True, "")
    assert "the probe 'module load hook' fails" in call.log
    assert "the probe 'module load hook' fails" in audit.value["problems"][0]
