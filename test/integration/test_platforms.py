"""The gate on real daemons, and on minions that have never synced."""

import json

import pytest

from support import REPO, eventually, write_tree
from support.estate import Estate
from support.platforms import Site, by_id, results, warnings

STATUS = "failure_invalid_platform"
REFUSAL = f"{STATUS}:base:iis"
STATES = {
    "top.sls": "base: {'*': [iis, web, old]}",
    "iis.sls": "# platforms: [windows]\n{{ boom() }}",
    "web.sls": "# platforms: [unix]\nweb: test.nop",
    "old.sls": "old: test.nop",
    "rollout.sls": """
        # platforms: [unix]
        include: [iis]
        ping_{{ pillar.target }}:
          salt.function:
            - name: test.ping
            - tgt: {{ pillar.target }}
        """,
    "_modules/iis.py": """
        from saltern.platforms import declare

        declare("windows")

        def restart():
            return "restarted"
        """,
}
PILLAR = {
    "top.sls": "base: {'*': [common], switch: [proxy]}",
    "proxy.sls": "proxy: {proxytype: dummy}",
    "common.sls": """
        # platforms: [windows]
        saltern:
          module_platforms: {test.echo: [{{ 'windows' }}]}
        """,
}


@pytest.fixture(scope="module")
def estate():
    with Estate(states_dirs=[str(REPO / "_states")]) as estate:
        write_tree(estate.states, STATES)
        write_tree(estate.pillar, PILLAR)
        estate.start_master()
        estate.start_minion("switch", proxy=True, wait=False)
        estate.start_minion("web1")
        yield estate


@pytest.fixture(scope="module")
def first_highstate(estate):
    assert not list(estate.root.glob("web1/**/extmods/renderers/*"))
    return estate.run("salt", "--out=json", "-t", "60", "web1", "state.apply")


def test_the_first_highstate_is_gated_and_its_warning_reaches_the_master(first_highstate):
    run = by_id(json.loads(first_highstate.stdout)["web1"])
    assert results(run) == {REFUSAL: False, "web": True, "old": True}
    assert run[REFUSAL]["status"] == STATUS
    assert [warning[:32] for warning in warnings(run)] == ["SLS 'old' declares no platforms."]
    assert first_highstate.returncode != 0


def test_calls_from_the_command_line(estate, first_highstate):
    estate.salt("web1", "saltutil.refresh_modules")
    eventually(lambda: STATUS in estate.salt("web1", "test.echo", "hello")["web1"])
    calls = estate.salt("web1", "iis.restart,grains.get,saltern.platforms", ",platform,")["web1"]
    assert f"{STATUS}: iis.restart is for [windows]" in calls["iis.restart"]
    assert calls["grains.get"] == "linux"
    assert calls["saltern.platforms"]["sls"]["refused"]["iis"] == ["windows"]


def test_orchestration_is_judged_by_the_masters_platform(estate):
    result = estate.runner("state.orchestrate", "rollout", "pillar={target: web1}")
    (run,) = map(by_id, result["data"].values())
    assert results(run) == {REFUSAL: False, "ping_web1": True}
    assert run[REFUSAL]["status"] == STATUS


def test_an_orchestration_that_is_not_refused_runs_as_without_the_gate():
    files = {
        "plan.sls": """
            # platforms: [linux]
            include: [python]
            ask:
              salt.runner:
                - name: test.arg
                - arg: {{ [sls, saltenv, pillar.target, salt.test.echo(grains.kernel)] | json }}
                - require: [sls: python]
            """,
        "python.sls": "#!py\n# platforms: [unix]\nrun = lambda: {__sls__: {'test.nop': []}}",
        "iis.sls": "# platforms: [windows]\niis: test.nop",
    }
    runs = []
    for modules in ([], [str(REPO / "states")]):
        with Estate(module_dirs=modules) as master:
            write_tree(master.states, files)
            master.start_master()
            result = master.runner("state.orchestrate", "plan,iis", "pillar={target: web1}")
        (run,) = map(by_id, result["data"].values())
        assert run.pop(REFUSAL if modules else "iis")["result"] is not bool(modules)
        facts = ("result", "comment", "changes", "__sls__", "__run_num__", "warnings")
        runs.append({name: [state.get(fact) for fact in facts] for name, state in run.items()})
    assert runs[0] == runs[1]
    assert runs[1]["ask"][2]["return"]["args"] == ["plan", "base", "web1", "Linux"]


def test_a_proxy_is_its_type_and_not_its_machine(estate):
    eventually(lambda: estate.answers("switch"), seconds=240)
    run = by_id(estate.salt("switch", "state.apply", "web", "sync_mods=all")["switch"])
    assert run[f"{STATUS}:base:web"]["comment"].endswith("this minion is dummy")
    estate.salt("switch", "saltutil.refresh_grains")
    eventually(lambda: estate.salt("switch", "grains.get", "platform") == {"switch": "dummy"})


@pytest.mark.parametrize("arguments", [[], ["iis,web,old", "sync_mods=all", "test=True"]])
def test_a_masterless_minion_is_gated_from_its_first_run(tmp_path, arguments):
    site = Site.fresh(tmp_path, {f"states/{name}": text for name, text in STATES.items()})
    code, run = site.salt_call("state.apply", *arguments)
    assert results(by_id(run)) == {REFUSAL: False, "web": True, "old": True}
    assert (code, by_id(run)[REFUSAL]["status"]) == (2, STATUS)
