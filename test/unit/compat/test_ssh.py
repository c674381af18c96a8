"""Saltern's own states, and the platform check, under a real salt-ssh."""

import ast
import getpass
import json
import subprocess
import venv

import pytest
import yaml

from saltern.compat import ssh
from support import REPO, write_tree
from support.estate import BIN
from support.platforms import by_id, results
from support.ssh import roster_on_loopback

STATES = {
    "top.sls": "base: {'G@platform:linux': [{match: compound}, salt.minion, theirs, ours]}",
    "theirs.sls": "# platforms: [windows]\n{{ boom() }}",
    "ours.sls": "# platforms: [linux]\nours: site.greeted",
    "_states/site.py": """
        from saltern.platforms import declare
        declare("linux")
        def greeted(name):
            return {"name": name, "result": True, "changes": {}, "comment": "Hello"}
        """,
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("ssh")
    settings = {
        "packages": False,
        "config_dir": str(root / "etc"),
        "user": getpass.getuser(),
        "service_control": "true",
        "minion": {"config": {"master": "127.0.0.1"}},
    }
    master = {
        "root_dir": str(root / "master"),
        "user": getpass.getuser(),
        "enable_fqdns_grains": False,
        "file_roots": {"base": [str(root / "states"), str(REPO / "states")]},
        "pillar_roots": {"base": [str(root / "pillar")]},
        "module_dirs": [str(root / "code")],
        "utils_dirs": [str(REPO / "_utils")],
    }
    overrides = {"saltern.overrides": {"minion": {"config": {"master_port": 14506}}}}
    files = {
        "master/master": json.dumps(master),
        "pillar/top.sls": "base: {'*': [salt]}",
        "pillar/salt.sls": json.dumps({"salt": settings}),
        "etc/minion.d/own.conf": json.dumps(overrides),
    }
    write_tree(root, files | {f"states/{name}": text for name, text in STATES.items()})
    (root / "code").mkdir()
    for folder in REPO.glob("_*"):
        (root / "code" / folder.name).symlink_to(folder)
    # As on a new machine, the target's Python has no Salt.
    venv.create(root / "target", symlinks=True)
    with roster_on_loopback(root / "target") as flags:
        roster = json.loads((root / "target/roster").read_text())
        roster["target"]["set_path"] = f"{root}/target/bin:/usr/bin:/bin"
        (root / "target/roster").write_text(json.dumps(roster))

        def call(*arguments):
            argv = [BIN / "salt-ssh", "-c", root / "master", *flags, "--out=json", "target"]
            done = subprocess.run(
                [*argv, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=110,
            )
            assert done.stdout.strip(), done.stderr
            return json.loads(done.stdout)["target"]

        call.root = root
        yield call


def test_a_first_highstate_runs_our_states_and_refuses_what_is_for_others(run):
    pillar = "pillar={salt: {minion: {config: {log_level: error}}}}"
    answer = run("--wipe", "state.apply", pillar)
    assert all("_|-" in key for key in answer), answer
    states = by_id(answer)
    assert (
        states.pop("failure_invalid_platform:base:theirs")["status"] == "failure_invalid_platform"
    )
    assert set(results(states).values()) == {True}
    assert states["ours"]["comment"] == "Hello"
    written = yaml.safe_load((run.root / "etc/minion.d/minion.conf").read_text())
    expected = {"master": "127.0.0.1", "master_port": 14506, "log_level": "error"}
    assert expected.items() <= written.items()
    assert not (run.root / "target/thin").exists()


@pytest.mark.one_salt
def test_a_wrong_setting_is_named(run):
    errors = run("state.apply", "salt.minion", "test=True", "pillar={salt: {pakages: false}}")
    assert "Did you mean 'packages'?" in str(errors)


@pytest.mark.one_salt
def test_each_function_of_our_templates_is_relayed():
    module = ast.parse((REPO / "_modules/saltern_bootstrap.py").read_text())
    names = {node.name for node in module.body if isinstance(node, ast.FunctionDef)}
    assert {name for name in names if not name.startswith("_")} <= set(ssh.RELAYED)
