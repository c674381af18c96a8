import pytest
import salt.loader
from salt.exceptions import CommandExecutionError

from saltern.platforms import DeclarationError, InvalidPlatform, declared_by, platforms
from support.manual import examples
from support.platforms import Site, by_id, results, warnings

STATUS = "failure_invalid_platform"
MODULES = {
    "extmods/modules/iis.py": '''
        from os.path import join

        from saltern.platforms import declare, platforms

        declare("windows")
        __func_alias__ = {"list_": "list"}

        def __init__(opts):
            pass

        def list_():
            return "sites"

        @platforms("Debian", "esxi")
        def probe(host, port=80):
            """Reach a site."""
            return join(host, str(port))
        ''',
    "extmods/modules/listed.py": """
        from saltern.platforms import declare, platforms

        declare("windows")
        __all__ = __load__ = ["run", "typo"]

        def run():
            return "ran"

        @platforms("linx")
        def typo():
            return "ran"
        """,
    "extmods/modules/old.py": "def run():\n    return 'ran'",
    "extmods/states/old.py": """
        def kept(name):
            return {"name": name, "result": True, "changes": {}, "comment": __salt__["old.run"]()}
        """,
    "extmods/states/site.py": """
        from saltern.platforms import declare, platforms

        declare("windows")

        def mod_init(low):
            raise RuntimeError("ran")

        def started(name):
            raise RuntimeError("ran")

        @platforms("linux")
        def probed(name):
            comment = f"{__env__} {__low__['fun']}"
            return {"name": name, "result": True, "changes": {}, "comment": comment}

        @platforms("any")
        def mod_watch(name, **_):
            return {"name": name, "result": True, "changes": {}, "comment": "watched"}
        """,
}


def sls(body):
    return {"states/a.sls": f"# platforms: [any]\n{body}"}


def test_an_execution_function_runs_only_where_it_is_declared(tmp_path):
    functions = Site(tmp_path, MODULES).functions
    assert functions["iis.probe"]("a", port=8) == "a/8"
    for name in ("iis.list", "listed.run"):
        with pytest.raises(InvalidPlatform, match=rf"^{STATUS}: {name} is for \[windows\]"):
            functions[name]()
    with pytest.raises(CommandExecutionError, match="Did you mean 'linux'"):
        functions["listed.typo"]()
    assert [declared_by(functions[name]) for name in ("iis.probe", "iis.list", "old.run")] == [
        *(("debian", "esxi"), ("windows",), None)
    ]
    assert "iis.join" not in functions
    assert functions["iis.probe"].__doc__ == "Reach a site."
    assert salt.utils.args.get_function_argspec(functions["iis.probe"]).args == ["host", "port"]


def test_the_platform_is_read_at_each_call(tmp_path):
    functions = Site(tmp_path, MODULES).functions
    function = functions["iis.list"]
    functions.pack["__grains__"] = {"platform": "windows"}
    assert function() == "sites"
    functions.pack["__grains__"] = {"platform": "esxi"}
    with pytest.raises(CommandExecutionError, match="this minion is esxi"):
        function()


@pytest.mark.parametrize("names", [(), (["linux"],), (len,)])
def test_a_declaration_takes_strings(names):
    with pytest.raises(DeclarationError, match="as a string"):
        platforms(*names)


def test_the_manuals_module(tmp_path):
    (module,) = examples("docs/platforms.md", "Declare where a module runs")
    site = Site(tmp_path, {"extmods/modules/iis.py": module})
    assert site.call("iis.default_port") == 80
    with pytest.raises(CommandExecutionError, match=f"^{STATUS}"):
        site.call("iis.restart")


def test_jinja_and_module_run_meet_the_same_refusal(tmp_path):
    files = {"states/b.sls": "# platforms: [any]\n{{ salt.iis.list() }}"}
    site = Site(tmp_path, MODULES | files | sls("a:\n  module.run:\n    - iis.list: []"))
    assert f"{STATUS}: iis.list" in site.call("state.sls", "b")[0]
    state = site.apply("a")["a"]
    assert state["result"] is False
    assert f"{STATUS}: iis.list" in state["comment"]


def test_nothing_of_a_refused_state_runs(tmp_path):
    body = f"""
changed: test.succeed_with_changes
allowed: site.probed
before:
  test.nop:
    - prereq: [{{site: refused}}]
refused:
  site.started:
    - onlyif: touch {tmp_path}/ran
    - check_cmd: ['true']
    - watch: [{{test: changed}}]
    - listen: [{{test: changed}}]
"""
    run = Site(tmp_path, MODULES | sls(body)).apply("a")
    assert run["allowed"]["comment"] == "base probed"
    for name in ("refused", "listener_refused"):
        assert (run[name]["result"], run[name]["status"]) == (False, STATUS)
        assert run[name]["comment"].startswith(f"{STATUS}: site.started is for [windows]")
    assert not (tmp_path / "ran").exists()


def test_a_state_function_refuses_with_no_sls_too(tmp_path):
    site = Site(tmp_path, MODULES)
    state = by_id(site.call("state.single", "site.started", "x"))["x"]
    assert (state["name"], state["result"], state["status"]) == ("x", False, STATUS)


def test_pillar_declares_for_modules_that_the_site_does_not_own(tmp_path):
    body = "a: win_dacl.present\nb: test.nop\nc:\n  module.run:\n    - cmd.powershell: [dir]"
    files = {
        "pillar/top.sls": "base: {'*': [platforms]}",
        "pillar/platforms.sls": examples("docs/platforms.md", "Restrict other people's modules")[0],
        "states/b.sls": "# platforms: [any]\n{{ salt['cmd.powershell']('dir') }}",
    }
    site = Site(tmp_path, files | sls(body))
    with pytest.raises(InvalidPlatform, match=f"^{STATUS}: cmd.powershell"):
        site.call("cmd.powershell", "dir")
    assert f"{STATUS}: cmd.powershell" in site.call("state.sls", "b")[0]
    run = site.apply("a")
    assert results(run) == {"a": False, "b": True, "c": False}
    assert run["a"]["status"] == STATUS
    assert f"{STATUS}: cmd.powershell" in run["c"]["comment"]


def test_each_undeclared_synced_module_that_a_run_uses_warns_once(tmp_path, caplog):
    body = "a:\n  test.nop:\n    - reload_modules: true\nb: old.kept\nc: old.kept"
    site = Site(tmp_path, MODULES | sls(body))
    assert [warning.split(" declares no")[0] for warning in warnings(site.apply("a"))] == [
        *("State module 'old'", "Execution module 'old'")
    ]
    caplog.clear()
    assert site.call("old.run") == "ran"
    assert caplog.text.count("Execution module 'old' declares no platforms") == 1


def test_undeclared_modules_can_be_errors(tmp_path):
    files = MODULES | sls("a: old.kept\nb: test.nop")
    site = Site(tmp_path, files, saltern={"undeclared": "error"})
    run = site.apply("a")
    assert results(run) == {"a": False, "b": True}
    assert run["a"]["status"] == "failure_undeclared_platform"
    with pytest.raises(CommandExecutionError, match=r"^failure_undeclared_platform"):
        site.call("old.run")
    settings = {"undeclared": "error", "module_platforms": {"old": "linux"}}
    assert Site(tmp_path, files, saltern=settings).call("old.run") == "ran"


def test_the_audit_sorts_everything_and_renders_nothing(tmp_path):
    files = {
        "states/top.sls": "base: {}",
        "states/web/init.sls": "# platforms: [unix]\n{{ boom() }}",
        "states/web/iis.sls": "# platforms: [windows]",
        "states/old.sls": "a: test.nop",
        "states/typo.sls": "# platforms: linux",
    }
    site = Site(tmp_path, MODULES | files, saltern={"state_platforms": {"reg": "windows"}})
    report = site.call("saltern.platforms")
    assert (report["platform"], report["matches"]) == ("linux", ["any", "debian", "linux", "unix"])
    assert "malformed" in report["sls"].pop("invalid")["typo"]
    assert report["sls"] == {
        "declared": {"web": ["unix"]},
        "refused": {"web.iis": ["windows"]},
        "undeclared": ["old"],
    }
    modules, states = report["modules"], report["states"]
    assert modules["declared"]["iis.probe"] == ["debian", "esxi"]
    assert modules["refused"]["iis.list"] == ["windows"]
    assert list(modules["invalid"]) == ["listed.typo"]
    assert (modules["undeclared"], states["undeclared"]) == (["old.run"], ["old.kept"])
    assert states["refused"]["site.started"] == states["refused"]["reg.*"] == ["windows"]
