import gc
import shutil
import weakref

import pytest
import salt.state
import salt.version

from support import REPO
from support.manual import examples
from support.platforms import Site, by_id, results, warnings

REFUSAL = "failure_invalid_platform:base:iis"
# Each body fails or adds a state if it is rendered.
PIPES = {
    "": "{{ boom() }}",
    "#!jinja|yaml|gpg": "{{ boom() }}",
    "#!jinja|json": "{{ boom() }}",
    "#!jinja|py": "{{ boom() }}",
    "#!yaml_jinja": "{{ boom() }}",
    "#!gpg|jinja|yaml": "{{ boom() }}",
    "#!mako|yaml": "${boom()}",
    "#!yaml": "ran: test.nop",
    "#!yamlex": "ran: test.nop",
    "#!py": "boom()",
    "#!pyobjects": "boom()",
}
ON_3006 = salt.version.__saltstack_version__.major == 3006
if ON_3006:
    PIPES["#!pydsl"] = "boom()"


def test_every_pipe_refuses_before_it_renders(tmp_path):
    names = [f"s{number}" for number in range(len(PIPES))]
    files = {
        f"states/{name}.sls": f"{shebang}\n# platforms: [Windows, esxi]\n{body}\n"
        for name, (shebang, body) in zip(names, PIPES.items(), strict=True)
    }
    run = Site(tmp_path, files).apply(names)
    assert [(state["result"], state["status"], state["comment"]) for state in run.values()] == [
        (
            False,
            "failure_invalid_platform",
            f"failure_invalid_platform: SLS '{name}' is for [windows, esxi], "
            "but this minion is linux (debian)",
        )
        for name in names
    ]


@pytest.mark.parametrize("test", [False, True])
def test_a_refusal_in_an_include_fails_only_what_requires_it(tmp_path, test):
    files = {
        "states/iis.sls": "\ufeff# platforms: [windows]\r\n{{ boom() }}".encode(),
        "states/web.sls": """
            # platforms: [unix]
            include: [iis]
            unrelated: test.nop
            dependent:
              test.nop:
                - require: [{sls: iis}]
            """,
    }
    run = Site(tmp_path, files).apply("web", test=test)
    assert results(run) == {REFUSAL: False, "unrelated": True, "dependent": False}
    assert run["dependent"]["comment"] == f"One or more requisite failed: iis.{REFUSAL}"
    assert warnings(run) == []


def test_the_manuals_limits_on_requisites_across_a_refusal(tmp_path):
    bodies = {
        "by_id": "a: {test.nop: [{require: [{test: site}]}]}",
        "extends": "extend: {site: {test: [{name: b}]}}",
        "precedes": "a: {test.nop: [{require_in: [{test: site}]}]}",
        "later": "a: test.nop",
    }
    files = {f"states/{name}.sls": f"# platforms: [any]\n{body}" for name, body in bodies.items()}
    files["states/iis.sls"] = "# platforms: [windows]\nsite: test.nop"
    site = Site(tmp_path, files)
    stopped = [name for name in bodies if isinstance(site.call("state.sls", ["iis", name]), list)]
    assert stopped == (["extends", "precedes"] if ON_3006 else ["by_id", "extends", "precedes"])
    assert list(Site(tmp_path, files, failhard=True).apply("iis,later")) == [REFUSAL]


def test_stateconf_is_refused_through_its_template_stage(tmp_path):
    text = "#!stateconf yaml . jinja\n# platforms: [windows]\n{{ boom() }}"
    run = Site(tmp_path, {"states/iis.sls": text}).apply("iis")
    assert run[REFUSAL]["status"] == "failure_invalid_platform"


def test_an_installed_extension_brings_the_gate(tmp_path, monkeypatch):
    files = {
        "site/gate-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: gate\nVersion: 1",
        "site/gate-1.dist-info/entry_points.txt": "[salt.loader]\ngate = gate:folders",
        "site/gate.py": f"def folders():\n    return {{'renderers': ['{tmp_path}/site/code']}}",
        "states/iis.sls": "# platforms: [windows]\n{{ boom() }}",
    }
    site = Site(tmp_path, files, gate=False)
    shutil.copytree(REPO / "_renderers", tmp_path / "site/code")
    (tmp_path / "site/saltern").symlink_to(REPO / "_utils/saltern")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert list(site.salt_call("state.show_sls", "iis")[1]) == [REFUSAL]


def test_the_name_of_a_refused_sls_stays_text(tmp_path):
    name = 'caf\u00e9 "{{ 7*7 }}" \U0001f9c2'
    site = Site(tmp_path, {f"states/{name}.sls": "# platforms: [windows]\na: test.nop"})
    (state,) = site.apply([name]).values()
    assert (state["name"], state["status"]) == (name, "failure_invalid_platform")


def test_the_manuals_example(tmp_path):
    sls, output = examples("docs/platforms.md", "Declare where an SLS runs")
    site = Site(tmp_path, {"states/ntp.sls": sls}, grains={"platform": "windows"})
    ((name, state),) = site.apply("ntp").items()
    assert f"ID: {name}\n" in output
    assert f"Comment: {state['comment']}\n" in output


def test_other_ways_to_run_an_sls_are_gated(tmp_path):
    files = {"states/iis.sls": "# platforms: [windows]\nran: test.nop"}
    site = Site(tmp_path, files)
    assert list(site.call("state.show_sls", "iis")) == [REFUSAL]
    (state,) = site.call("state.template", str(tmp_path / "states/iis.sls")).values()
    assert state["status"] == "failure_invalid_platform"


def test_a_bad_header_stops_the_run_with_its_file_line_and_remedy(tmp_path):
    files = {
        "states/typo.sls": "# Web\n# platforms: [linx]\na: test.nop",
        "states/bare.sls": "#!py\n# platforms: linux\n",
    }
    typo, bare = Site(tmp_path, files).call("state.sls", "typo,bare")
    assert typo.startswith("Rendering SLS 'base:typo' failed: line 2: SLS 'typo' names the unknown")
    assert "Did you mean 'linux'?" in typo
    assert bare.startswith("Rendering SLS 'base:bare' failed: line 2: malformed")
    assert "Did you mean '# platforms: [linux]'?" in bare


UNDECLARED = {
    "states/old.sls": """
        include: [parts]
        first:
          test.succeed_with_changes:
            - prereq: [{test: second}]
        second: test.succeed_with_changes
        """,
    "states/parts.sls": "include: []",
    "pillar/top.sls": "base: {'*': [mode]}",
}


def test_an_undeclared_sls_warns_once_in_every_run_and_adds_no_state(tmp_path):
    site = Site(tmp_path, UNDECLARED | {"pillar/mode.sls": "a: b"})
    for _ in range(2):
        run = site.apply("old")
        assert results(run) == {"first": True, "second": True}
        assert [warning.split(" declares no platforms")[0] for warning in warnings(run)] == [
            *("SLS 'old'", "SLS 'parts'")
        ]


def test_a_setting_silences_the_warning_or_makes_it_an_error(tmp_path):
    files = UNDECLARED | {"pillar/mode.sls": "saltern: {undeclared: error}"}
    (state,) = Site(tmp_path, files).apply("old").values()
    assert (state["result"], state["status"]) == (False, "failure_undeclared_platform")
    run = Site(tmp_path, files, **{"saltern.undeclared": "silent"}).apply("old")
    assert (results(run), warnings(run)) == ({"first": True, "second": True}, [])
    (error,) = Site(tmp_path, files, **{"saltern.undeclared": "of"}).call("state.sls", "old")
    assert "use warn, silent or error" in error


def test_a_highstate_that_is_used_again_starts_afresh_and_is_freed(tmp_path):
    site = Site(tmp_path, {"states/old.sls": "a: test.nop"})
    with salt.state.HighState(site.opts) as highstate:
        for _ in range(3):
            highstate.building_highstate = {}
            high, _ = highstate.render_highstate({"base": ["old"]})
            assert len(warnings(by_id(highstate.state.call_high(high)))) == 1
    run = weakref.ref(highstate.state.call)
    del highstate
    gc.collect()
    assert run() is None


def test_a_header_below_jinja_refuses_and_a_slip_stops_the_run(tmp_path):
    files = {
        "states/iis.sls": "{# About #}\n{% do boom() %}\n# platforms: [windows]\nran: test.nop",
        "states/slip.sls": "# platform: windows, macos\nran: test.nop",
    }
    site = Site(tmp_path, files)
    assert list(site.apply("iis")) == [REFUSAL]
    (error,) = site.call("state.sls", "slip")
    assert error.startswith("Rendering SLS 'base:slip' failed: line 1: malformed platforms header")


def test_a_misspelt_setting_is_a_warning_in_the_run(tmp_path):
    files = {
        "states/a.sls": "# platforms: [any]\na: test.nop",
        "pillar/top.sls": "base: {'*': [a]}",
        "pillar/a.sls": "saltern: {module_platform: {cmd: aix}, references: true}",
    }
    run = Site(tmp_path, files, **{"saltern.undeclard": "error"}).apply("a")
    assert run["a"]["warnings"] == [
        "The setting saltern.undeclard has no effect. Did you mean 'undeclared'?",
        "The setting saltern.module_platform has no effect. Did you mean 'module_platforms'?",
    ]


@pytest.mark.parametrize("name", ["a_site", "z_site"], ids=["runs before ours", "runs after"])
def test_a_sites_own_grain_module_keeps_its_value(tmp_path, name):
    files = {
        f"states/_grains/{name}.py": "def site():\n    return {'platform': 'shop'}",
        "states/top.sls": "base: {'*': [a]}",
        "states/a.sls": "# platforms: [linux]\na: {test.nop: [name: {{ grains.platform }}]}",
    }
    code, run = Site.fresh(tmp_path, files).salt_call("state.apply")
    assert (code, [state["name"] for state in run.values()]) == (0, ["shop"])
