"""A branch or a tag gets its own pillar by every way in, and a running master mends its store."""

import json
import shutil

import pytest

from support import eventually, write_tree
from support.repository import git
from support.sandbox import UNMASK

SAYS = """
    # platforms: [any]
    says:
      test.succeed_without_changes:
        - comment: {{ saltenv }} {{ pillar.get('v') }} {{ salt['pillar.get']('old', 'gone') }}
"""


def site(value, more=""):
    return {"pillar/site/common.sls": f"v: {value}\n{more}", "states/says.sls": SAYS}


@pytest.fixture(scope="module")
def sandbox(shared_sandbox, tmp_path_factory):
    formula = write_tree(tmp_path_factory.mktemp("formula"), {"nginx/init.sls": SAYS})
    config = {
        "file_roots": {"base": [str(formula)]},
        "pillar_cache": True,
        "schedule": {"saltern_refresh": None},
    }
    settings = {"pillar/salt/master.sls": json.dumps({"salt": {"master": {"config": config}}})}
    shared_sandbox.start_over(site("one", "old: kept") | settings)
    shared_sandbox.deploy("dev", site("two"))
    return shared_sandbox


def said(run):
    assert isinstance(run, dict), run
    (state,) = run.values()
    return state["comment"]


def test_runners_and_orchestration(sandbox):
    assert sandbox.runner("pillar.show_pillar", "salt", "saltenv=dev")["v"] == "two"
    assert sandbox.runner("pillar.show_pillar", "salt")["v"] == "one"
    for env, answer in ("dev", "dev two gone"), ("base", "base one kept"):
        run = sandbox.runner("state.orchestrate", "says", f"saltenv={env}")
        assert said(*run.get("data", run).values()) == answer


def test_a_formula_of_base_applies_in_a_branch(sandbox):
    assert said(sandbox.salt("state.apply", "nginx", "saltenv=dev")) == "dev two gone"


def test_a_push_empties_the_pillar_cache(sandbox):
    for value in "first", "second":
        sandbox.deploy("cached", site(value))
        assert said(sandbox.salt("state.apply", "says", "saltenv=cached")) == f"cached {value} gone"


def test_a_tag_serves_its_states_and_pillar(sandbox):
    name = "v1.0"
    git(sandbox.root / "origin.git", "tag", "-m", "A release", name, "dev")
    assert name in sandbox.runner("saltern.refresh")["changes"]
    assert said(sandbox.salt("state.apply", "says", f"saltenv={name}")) == f"{name} two gone"
    assert list(sandbox.salt("state.show_top", f"saltenv={name}")) == [name]
    assert sandbox.salt("pillar.items", f"saltenv={name}", *UNMASK)["v"] == "two"


@pytest.mark.one_salt
def test_status_names_a_stranded_minion_and_its_way_back(sandbox):
    def pin(env):
        minion = sandbox.pid("salt-minion")
        run = sandbox.salt("state.apply", "salt.minion", f"saltenv={env}", f"pillarenv={env}")
        assert all(state["result"] for state in run.values()), run
        eventually(lambda: sandbox.restarted("salt-minion", minion))

    sandbox.deploy("pin", {"pillar/salt/minion.sls": "salt: {minion: {config: {saltenv: pin}}}"})
    pin("pin")
    sandbox.author.delete("pin")
    sandbox.runner("saltern.refresh")
    (problem,) = sandbox.runner("saltern.status")["problems"]
    assert "pinned to 'pin', which is not served: 'salt'" in problem
    assert problem.endswith("state.apply salt.minion saltenv=base pillarenv=base")
    pin("base")
    assert sandbox.runner("saltern.status")["problems"] == []


@pytest.mark.one_salt
def test_a_running_master_rebuilds_a_deleted_store_unasked(sandbox):
    master = sandbox.pid("salt-master")
    # In one step, or the master would begin to mend the folder while it is being emptied.
    shutil.rmtree((sandbox.envs / ".store").rename(sandbox.root / "deleted"))
    eventually(lambda: sandbox.restarted("salt-master", master))
    assert said(sandbox.salt("state.apply", "says", "saltenv=dev")) == "dev two gone"
    assert sandbox.runner("saltern.status")["problems"] == []


def test_a_branch_runs_the_states_and_modules_of_its_formula(sandbox):
    formula = {
        "formulas/ntp/ntp/init.sls": SAYS.replace("saltenv", "salt['ntp_pool.name']()"),
        "formulas/ntp/_modules/ntp_pool.py": "def name():\n    return 'pool'\n",
        "states/top.sls": "{{ saltenv }}: {'*': [ntp]}",
    }
    sandbox.deploy("formula", formula)
    assert said(sandbox.salt("state.apply", "saltenv=formula")) == "pool one kept"
