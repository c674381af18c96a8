"""The manual's quick start on a bootstrapped master, and targeting straight after a deploy."""

import json

import pytest

from support import eventually
from support.manual import examples
from support.sandbox import UNMASK

NODE = "reclass/nodes/salt.yml"
SAYS = """
    # platforms: [any]
    says:
      test.succeed_without_changes:
        - comment: %s {{ pillar.motd }}
"""


@pytest.fixture(scope="module")
def sandbox(layered):
    return layered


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
    sandbox.deploy("main", files)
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
    sandbox.deploy("feature/x", files)
    (state,) = sandbox.salt("state.apply", "saltenv=feature/x").values()
    assert state["comment"] == "Branch. This is salt in Tartu."
