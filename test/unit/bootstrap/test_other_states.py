"""What salt.api, salt.syndic and salt.ssh refuse, and salt.minion for Windows and macOS."""

import pytest
import salt.loader
import salt.template
import yaml

from saltern.bootstrap import beside_master, services, settings
from saltern.errors import SalternError
from support import REPO, eventually, write_tree
from support.manual import examples
from support.platforms import Site, results

DEFAULTS = yaml.safe_load((REPO / "states/salt/defaults.yaml").read_text())
LOGIN = {"external_auth": {"pam": {"ann": ["test.ping"]}}}
WINDOWS = {"kernel": "Windows", "os": "Windows", "os_family": "Windows", "platform": "windows"}
MACOS = {"kernel": "Darwin", "os": "MacOS", "os_family": "MacOS", "platform": "macos"}


@pytest.fixture
def layered(tmp_path):
    def layer(config=None, **more):
        pillar = {"salt": {"master": {"config": config}, **more}}
        return settings.layer(DEFAULTS, {"conf_file": str(tmp_path / "minion")}, {}, pillar)

    return layer


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"external_auth": None}, "needs salt:master:config:external_auth"),
        ({"external_auth": {"pam": None}}, "needs salt:master:config:external_auth"),
        ({"external_auth": {"auto": {"ann": [".*"]}}}, "would take any password"),
        ({"rest_wsgi": {"port": 1}}, "rest_wsgi has no TLS"),
        ({"rest_cherrypy": {"host": "0.0.0.0", "disable_ssl": True}}, "only for a loopback host"),
        ({"rest_tornado": {"address": "", "disable_ssl": True}}, "only for a loopback address"),
        ({"rest_cherrypy": {"ssl_crt": "/a", "ssl_key": None}}, "both ssl_crt and ssl_key"),
        ({"rest_cherrypy": {"port": "http"}}, "rest_cherrypy:port must be a port"),
        ({"rest_cherrypy": 8000}, "rest_cherrypy must be a mapping"),
    ],
)
def test_an_api_that_would_be_open_or_dead_is_refused(layered, config, cause):
    with pytest.raises(SalternError, match=cause):
        beside_master.api(layered(LOGIN | config), [])


def test_the_sites_own_options_are_completed_and_yesterdays_are_forgotten(layered, tmp_path):
    files = {
        "master.d/api.conf": "rest_cherrypy: {port: 1, ssl_crt: /a, ssl_key: /b}",
        "master.d/salt_api.conf": "rest_cherrypy: {host: 0.0.0.0}",
    }
    write_tree(tmp_path, files)
    api = beside_master.api(layered(LOGIN | {"netapi_enable_clients": []}), [])
    server = {"host": "127.0.0.1", "port": 1, "ssl_crt": "/a", "ssl_key": "/b"}
    assert (api["config"], api["certificate"]) == ({"rest_cherrypy": server}, False)


def test_the_certificate_names_only_hosts(layered):
    api = beside_master.api(layered(LOGIN | {"rest_cherrypy": {"host": "::"}}), ["a,b", "m1.org"])
    assert api["certificate"]["names"] == "DNS:m1.org,DNS:localhost,IP:127.0.0.1"


def test_a_syndic_needs_a_master_above_it(layered):
    with pytest.raises(SalternError, match="needs salt:master:config:syndic_master"):
        beside_master.syndic(layered())


def test_a_roster_reads_back_as_it_was_given(layered, tmp_path):
    targets = {"007": {"host": "a", "passwd": "{{ 1 }}{# \xe9: \n"}, "short": "b"}
    roster = beside_master.roster(layered(ssh={"roster": targets}))
    write_tree(tmp_path, {"roster": roster["text"]})
    renderers = salt.loader.render(Site(tmp_path, {}, gate=False).opts, {})
    assert (
        salt.template.compile_template(roster["file"], renderers, "jinja|yaml", [], []) == targets
    )
    for wrong, cause in ({7: "a"}, "7 must be in quotes"), ({"a": {"user": "b"}}, "a needs a host"):
        with pytest.raises(SalternError, match=cause):
            beside_master.roster(layered(ssh={"roster": wrong}))


@pytest.mark.parametrize(
    ("grains", "service", "restart"),
    [(WINDOWS, "salt-minion", "module"), (MACOS, "com.saltstack.salt.minion", "saltern")],
)
def test_salt_minion_compiles_for_windows_and_macos(tmp_path, grains, service, restart):
    top = (REPO / "states/top.sls").read_text() + examples("docs/setup.md", "Windows and macOS")[0]
    files = {
        "states/top.sls": top,
        "pillar/top.sls": "base: {'*': [a]}",
        "pillar/a.sls": "salt: {packages: true, minion: {config: {master: 127.0.0.1}}}",
    }
    roots = {"base": [str(tmp_path / "states"), str(REPO / "states")]}
    minion = Site(tmp_path, files, grains=grains, file_roots=roots, autoload_dynamic_modules=False)
    states = {chunk["__id__"]: chunk for chunk in minion.call("state.show_lowstate")}
    assert {name: state["state"] for name, state in states.items()} == {
        "salt_repository": "test",
        "salt_minion_config": "saltern",
        "salt_minion_restart": restart,
        "salt_minion_service": "service",
    }
    assert states["salt_minion_service"]["name"] == service
    # This one state can run here too, and its platform must not refuse it.
    run = minion.call("state.sls_id", "salt_minion_config", "salt.minion", test=True)
    assert list(results(run).values()) == [None]


@pytest.mark.one_salt
def test_what_launchd_is_asked(tmp_path, monkeypatch):
    control = write_tree(tmp_path, {"launchctl": '#!/bin/sh\necho "$*" >>"$0.log"'}) / "launchctl"
    control.chmod(0o755)
    monkeypatch.setattr(services, "_AFTER_THE_JOB", 'shift; exec "$@"')
    assert services.after_the_run("a.b", "restart", str(control), test=False)["result"]
    asked = "print system/a.b\nkickstart -k system/a.b\n"
    eventually(lambda: (tmp_path / "launchctl.log").read_text() == asked, 30)
