"""Tower and stack behind a real master, and on a masterless minion that has synced them."""

import json

import pytest

from support import REPO, write_tree
from support.estate import Estate
from support.sandbox import UNMASK

STACK = {"pillar/stack.cfg": "s", "pillar/s": "seen: {{ pillar.v }}"}


def test_a_new_branch_needs_no_restart(layered):
    master = layered.pid("salt-master")
    layered.deploy("main", STACK | {"pillar/site/salt.sls": "v: ${n}\nn: 1"})
    pillar = layered.salt("pillar.items", *UNMASK)
    assert [pillar[key] for key in ("v", "n", "seen")] == [1, 1, 1]
    layered.deploy("feature/x", {"pillar/site/salt.sls": "v: 2"})
    pillar = layered.salt("pillar.items", "pillarenv=feature/x", *UNMASK)
    assert [pillar.get(key) for key in ("v", "n", "seen")] == [2, None, 2]
    assert layered.pid("salt-master") == master


def test_states_refuse_to_run_on_a_broken_pillar(layered):
    layered.deploy("broken", {"pillar/site/salt.sls": "password: swordfish\nv: ["})
    answer = str(layered.salt("state.apply", "salt.minion", "pillarenv=broken"))
    assert "Pillar failed to render" in answer
    assert "salt.sls:2: invalid YAML" in answer
    logs = [path.read_text() for path in (layered.root / "log").glob("*master*")]
    assert "invalid YAML" in "".join(logs)
    assert "swordfish" not in answer + "".join(logs)


def test_a_minion_cannot_claim_a_role_with_its_request(layered):
    top = "base: [{'I@role:db': [{password: swordfish}]}, {'*': [{layered: true}]}]"
    layered.deploy("roles", {"pillar/tower.sls": top})
    pillar = layered.salt("pillar.items", "pillarenv=roles", "pillar={role: db}", *UNMASK)
    assert [pillar.get(key) for key in ("role", "layered", "password")] == ["db", True, None]


@pytest.fixture
def estate():
    with Estate() as estate:
        yield estate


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
