"""A refresh of 50 branches on a running master, beside one `git.latest` state per branch."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import salt.config
import salt.runner

from support import eventually, write_tree
from support.sandbox import Sandbox

BRANCHES = [f"feature/{number}" for number in range(49)]
ROUNDS = 5


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def push_to_served(sandbox, number):
    """Seconds from starting `salt-run saltern.refresh` until the master serves the new file."""
    sandbox.author.push("main", {f"states/new_{number}.sls": "# platforms: [any]\n"})
    command = [sandbox.checkout / "bin/saltern", "sandbox", "exec", "salt-run", "saltern.refresh"]
    served = sandbox.envs / f"base/states/new_{number}.sls"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    with subprocess.Popen(command, env=sandbox.environment, **quiet):
        eventually(served.exists, pause=0.01)
        seconds = time.perf_counter() - start
    assert f"new_{number}" in sandbox.salt("cp.list_states")
    return seconds


def git_latest(sandbox, folder):
    """Seconds inside the states, with nothing new."""
    remote = {"name": str(sandbox.root / "origin.git")}
    states = {
        branch: {"git.latest": [remote, {"target": str(folder / branch)}, {"rev": branch}]}
        for branch in ["main", *BRANCHES]
    }
    write_tree(folder, {"peer.sls": "# platforms: [any]\n" + json.dumps(states)})
    command = ["salt-call", "--local", f"--file-root={folder}", "--out=json", "state.apply", "peer"]
    sandbox.run(*command)
    run = json.loads(sandbox.run(*command).stdout)["local"].values()
    assert all(state["result"] and not state["changes"] for state in run)
    return sum(state["duration"] for state in run) / 1000


def main():
    with tempfile.TemporaryDirectory() as scratch, Sandbox(Path(scratch)) as sandbox:
        for branch in BRANCHES:
            sandbox.author.push(branch, {"states/branch.sls": f"# {branch}\n"})
        opts = salt.config.master_config(str(sandbox.root / "etc/master"))
        refresh = salt.runner.RunnerClient(opts).functions["saltern.refresh"]
        first = timed(refresh)
        assert len(sandbox.runner("saltern.status")["environments"]) == 50
        idle = statistics.median(timed(refresh) for _ in range(ROUNDS))
        pushed = statistics.median(push_to_served(sandbox, number) for number in range(ROUNDS))
        peer = git_latest(sandbox, Path(scratch, "peer"))
    print(f"first refresh of 49 new branches  {first:6.2f} s")
    print(f"refresh with nothing new          {idle:6.3f} s")
    print(f"git.latest with nothing new       {peer:6.2f} s ({peer / idle:.0f} times as long)")
    print(f"from salt-run to a commit served  {pushed:6.2f} s")


if __name__ == "__main__":
    main()
