"""Tower and stack behind a real master, and on a masterless minion that has synced them."""

import json

import pytest

from saltern.common import disk
from support import REPO, write_tree
from support.estate import Estate
from support.pillar import OURS


def deploy(estate, branch, commit, data):
    tree = {"tower.sls": "base: [a]", "a.sls": data, "stack.cfg": "s", "s": "seen: {{ pillar.v }}"}
    disk.point(estate.root / "envs" / branch, write_tree(estate.root / commit, tree))


@pytest.fixture(scope="module")
def estate():
    with Estate() as estate:
        master = json.loads((estate.root / "master/master").read_text())
        tree = estate.root / "envs/__env__"
        options = {
            "ext_pillar": [{"tower": f"{tree}/tower.sls"}, {"stack": f"{tree}/stack.cfg"}],
            "pillar_roots": {"__env__": [str(estate.pillar)]},
            "saltern.references": True,
        }
        estate.configure("master", "master", master | OURS | options)
        deploy(estate, "base", "one", "v: ${n}\nn: 1")
        write_tree(
            estate.states, {"ok.sls": "# platforms: [any]\nok: test.succeed_without_changes"}
        )
        estate.start_master()
        estate.start_minion("web1")
        yield estate


def test_a_new_branch_needs_no_restart(estate):
    assert estate.salt("web1", "pillar.items", "unmask=True")["web1"] == {"v": 1, "n": 1, "seen": 1}
    deploy(estate, "feature/x", "two", "v: 2")
    pillar = estate.salt("web1", "pillar.items", "unmask=True", "pillarenv=feature/x")
    assert pillar["web1"] == {"v": 2, "seen": 2}


def test_states_refuse_to_run_on_a_broken_pillar(estate):
    deploy(estate, "broken", "three", "password: hunter2\nv: [")
    answer = str(estate.salt("web1", "state.apply", "ok", "pillarenv=broken")["web1"])
    assert "Pillar failed to render" in answer
    assert "a.sls:2: invalid YAML" in answer
    assert "hunter2" not in answer + estate.log("master")


def test_masterless_compiles_repeat(estate):
    tree = write_tree(estate.root / "local", {"tower.sls": "base: [a]", "a.sls": "dns: [a]"})
    options = {
        "id": "alone",
        "master": "127.0.0.1",
        "file_client": "local",
        "file_roots": {"base": [str(REPO / "states")]},
        "pillar_roots": {"base": [str(estate.pillar)]},
        "ext_pillar": [{"tower": str(tree / "tower.sls")}],
    }
    estate.configure("alone", "minion", options)
    sync = estate.run("salt-call", "saltutil.sync_all", on="alone")
    assert sync.returncode == 0, sync.stderr
    # salt-call compiles once as it starts, and pillar.items again.
    done = estate.run("salt-call", "--out=json", "pillar.items", "unmask=True", on="alone")
    assert json.loads(done.stdout) == {"local": {"dns": ["a"]}}, done.stderr
