"""The manual's quick start on a bootstrapped master, and targeting straight after a deploy."""

import json
import shutil

import pytest
import yaml

from support import REPO, eventually
from support.manual import examples
from support.repository import commit_all
from support.sandbox import UNMASK, Sandbox

NODE = "reclass/nodes/salt.yml"
SAYS = """
    # platforms: [any]
    says:
      test.succeed_without_changes:
        - comment: %s {{ pillar.motd }}
"""


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("reclass"))
    inventory = shutil.copytree(REPO / "examples/reclass", sandbox.checkout / "reclass")
    (inventory / "nodes/localhost.yml").rename(sandbox.checkout / NODE)
    example = examples("docs/reclass.md", "Quick start")[1]
    settings = yaml.safe_load(example.replace("/srv/salt/envs", str(sandbox.envs)))
    # Every deploy is then one that a test waits for.
    settings["salt"]["master"]["config"]["schedule"] = {"saltern_refresh": None}
    (sandbox.checkout / "pillar/salt/master.sls").write_text(json.dumps(settings))
    commit_all(sandbox.checkout)
    with sandbox:
        yield sandbox


def deploy(sandbox, branch, files):
    sandbox.author.push(branch, files)
    report = sandbox.runner("saltern.refresh")
    assert report["result"], report


def answering(sandbox, *target):
    done = sandbox.run("salt", "--static", "--out=json", "--timeout=60", *target, "test.ping")
    return json.loads(done.stdout) if done.returncode == 0 else done.stdout + done.stderr


def test_pillar_top_and_both_kinds_of_target(sandbox):
    assert sandbox.salt("pillar.items", *UNMASK)["motd"] == "This is salt in Tallinn."
    targeted = sandbox.script(examples("docs/reclass.md", "Targeting by class")[0])
    assert targeted.split() == ["salt:", "True"] * 2

    files = {
        NODE: "classes: [web]",
        "reclass/classes/web.yml": "{classes: [speaker, common]}",
        "reclass/classes/speaker.yml": "applications: [says]",
        "states/says.sls": SAYS % "Base.",
    }
    deploy(sandbox, "main", files)
    assert answering(sandbox, "-N", "speaker") == {"salt": True}
    # The deploy waits for the minion's new pillar, but not as long as a busy machine may take.
    eventually(lambda: sandbox.salt("match.pillar", "__reclass__:classes:speaker"))
    assert answering(sandbox, "-I", "__reclass__:classes:speaker") == {"salt": True}
    assert "No minions matched" in answering(sandbox, "-I", "__reclass__:classes:salt_minion")
    assert "No minions matched" in answering(sandbox, "-N", "salt_minion")
    assert sandbox.salt("state.show_top") == {"base": ["salt.minion", "salt.master", "says"]}


def test_a_highstate_from_a_branch_takes_its_inventory_and_its_states(sandbox):
    files = {
        NODE: "{classes: [common], applications: [says], parameters: {site: {name: Tartu}}}",
        "states/says.sls": SAYS % "Branch.",
        "states/top.sls": "# platforms: [any]\n{{ saltenv | json }}: {nobody: [salt.minion]}",
    }
    deploy(sandbox, "feature/x", files)
    (state,) = sandbox.salt("state.apply", "saltenv=feature/x").values()
    assert state["comment"] == "Branch. This is salt in Tartu."
