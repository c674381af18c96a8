"""One sandbox for the files that need a bootstrapped master. Each file finds it as it was built."""

import json

import pytest
import yaml

from support import REPO
from support.deploy import SharedSandbox
from support.manual import examples


def pytest_collection_modifyitems(items):
    """Other options cost a restart of the master, so the tests that need them come last."""
    places = [place for place, item in enumerate(items) if "shared_sandbox" in item.fixturenames]
    ordered = sorted((items[at] for at in places), key=lambda item: "layered" in item.fixturenames)
    for place, item in zip(places, ordered, strict=True):
        items[place] = item


@pytest.fixture(scope="session")
def shared_sandbox(tmp_path_factory):
    # A space, and too long for a socket's path.
    with SharedSandbox(tmp_path_factory.mktemp("a folder with a rather long name")) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def layered(shared_sandbox):
    """With the manual's quick start of reclass, and stack after it."""
    settings = yaml.safe_load(examples("docs/reclass.md", "Quick start")[1])
    config = settings["salt"]["master"]["config"]
    config["ext_pillar"].append({"stack": "/srv/salt/envs/__env__/pillar/stack.cfg"})
    # Every deploy is then one that a test waits for.
    config["schedule"] = {"saltern_refresh": None}
    inventory = REPO / "examples/reclass"
    files = {
        f"reclass/{path.relative_to(inventory)}".replace("localhost", "salt"): path.read_bytes()
        for path in inventory.rglob("*.yml")
    }
    files |= {"pillar/salt/master.sls": json.dumps(settings), "pillar/stack.cfg": ""}
    shared_sandbox.start_over(files)
    # The nodegroups and the minion's pillar may still be those of a master without reclass.
    assert shared_sandbox.runner("saltern.refresh")["result"]
    shared_sandbox.salt("saltutil.refresh_pillar", "wait=True")
    return shared_sandbox
