"""The faults, and the site that suffers them."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import textwrap
import time
from pathlib import Path

import yaml

from faults import hostile
from support import write_tree
from support.repository import commit_all, git

SECRET = "canary-51e2c7"
LAYERED = [f"layered_{number}" for number in range(6)]
ORDINARY = [f"ordinary_{number}" for number in range(3)]
RECOVERY_SECONDS = 240


def write_site(sandbox):
    """Before the sandbox starts, since its master needs all three dialects."""
    checkout = sandbox.checkout
    top, tower = ((checkout / f"pillar/{name}.sls").read_text() for name in ("top", "tower"))
    config = hostile.master_options(sandbox.envs)
    targets = hostile.TOP | {"*": hostile.TOP["*"] + ORDINARY}
    files = {
        "pillar/top.sls": top + textwrap.indent(yaml.safe_dump(targets), "  "),
        "pillar/tower.sls": f"{tower}{hostile.TOWER}  - marks/*\n",
        "pillar/salt/master.sls": json.dumps({"salt": {"master": {"config": config}}}),
    }
    commit_all(write_tree(checkout, hostile.FILES | files | marks(0)))


def marks(number):
    files = {f"pillar/{key}.sls": f"{key}: {number}" for key in ORDINARY}
    for key in LAYERED:
        files[f"pillar/marks/{key}.sls"] = f"{key}: {number}\npassword: {SECRET}"
    return files


class Site:
    """Every commit puts its own number into each of its pillar files."""

    def __init__(self, sandbox, rng, counts):
        self.sandbox, self.rng, self.counts, self.number = sandbox, rng, counts, 0
        self.push("main")
        self.push("dev")
        assert self.refresh().returncode == 0

    def push(self, branch, more=None, start=None):
        self.number += 1
        self.sandbox.author.push(branch, marks(self.number) | (more or {}), start=start)

    def refresh(self):
        return self.sandbox.run("salt-run", "saltern.refresh")

    def kill(self, daemon):
        """The sandbox starts it again, as systemd would."""
        time.sleep(self.rng.uniform(0, 2))
        os.killpg(self.sandbox.pid(daemon), signal.SIGKILL)
        time.sleep(1)

    def recovers(self, minions):
        """Whether, with no help, the newest commit is served whole and every minion answers."""
        deadline = time.monotonic() + RECOVERY_SECONDS
        while time.monotonic() < deadline:
            self.refresh()
            ping = self.sandbox.run("salt", "--out=txt", "*", "test.ping").stdout.splitlines()
            answered = {f"{minion}: True" for minion in minions} <= set(ping)
            if answered and self.serves_newest() and self.gives_pillar():
                return True
        return False

    def serves_newest(self):
        newest = git(self.sandbox.root / "origin.git", "rev-parse", "main")
        return (self.sandbox.envs / "base").resolve().name == newest

    def gives_pillar(self):
        """Only its keys, since the answer stays in the job cache."""
        keys = self.sandbox.run("salt", "--out=txt", "salt", "pillar.ls").stdout
        return "_errors" not in keys and all(key in keys for key in LAYERED + ORDINARY)

    def secrets_in_logs(self):
        password = json.loads((self.sandbox.root / "vsphere.json").read_text())["password"]
        files = [
            *self.sandbox.root.glob("log/*"),
            *self.sandbox.root.glob("cache/master/jobs/**/*"),
        ]
        texts = [path.read_bytes() for path in files if path.is_file()]
        return sum(
            secret.encode() in text for text in texts for secret in (SECRET, hostile.MARK, password)
        )


INJECTIONS = {}


def injection(*, interrupts_jobs=False):
    def register(function):
        function.interrupts_jobs = interrupts_jobs
        INJECTIONS[function.__name__] = function
        return function

    return register


@injection()
def push_in_a_row(site):
    for _ in range(4):
        site.push("main")
        site.push("dev")
        site.refresh()


@injection()
def force_push(site):
    site.push("main", start="origin/main~1" if site.number > 4 else "origin/main")
    site.push("dev", start="origin/main")


@injection()
def delete_branch(site):
    site.sandbox.author.delete("dev")
    site.refresh()
    time.sleep(2)
    site.push("dev")


@injection()
def push_broken_pillar(site):
    broken = {"pillar/marks/broken.sls": f"password: [{SECRET}"}
    for branch in ("main", "dev"):
        site.push(branch, broken)
    assert site.refresh().returncode == 1, "the gate let it pass"
    time.sleep(2)
    for branch in ("main", "dev"):
        site.push(branch, start=f"origin/{branch}~1")


@injection(interrupts_jobs=True)
def push_new_code(site):
    site.push("main", {"_runners/mark.py": f"NUMBER = {site.number}"})


@injection()
def push_looping_side_branch(site):
    """Base must deploy in the very refresh that meets the branch."""
    loop = "{% for a in range(10**5) %}{% for b in range(10**5) %}{% endfor %}{% endfor %}"
    site.push("loop", {"pillar/top.sls": loop, "pillar/tower.sls": loop, "states/top.sls": loop})
    site.push("main")
    site.refresh()
    site.counts["faults not recovered from"] += not site.serves_newest()
    site.sandbox.author.delete("loop")


@injection(interrupts_jobs=True)
def delete_code(site):
    shutil.rmtree(site.sandbox.envs / ".store/code")
    time.sleep(5)


@injection()
def delete_checkout(site):
    site.push("main")
    site.refresh()
    shutil.rmtree((site.sandbox.envs / "base").resolve())
    time.sleep(5)


@injection()
def damage_ledger(site):
    for path in (site.sandbox.envs / ".store").glob("*.json"):
        os.truncate(path, path.stat().st_size // 2)
    site.push("main")


@injection()
def damage_mirror(site):
    for path in (site.sandbox.envs / ".store/mirror.git/objects").glob("*/*"):
        if path.is_file():
            path.chmod(0o644)
            path.write_bytes(site.rng.randbytes(path.stat().st_size // 2))
    site.push("main")


@injection()
def hostile_minions(site):
    site.counts.update(hostile.attack(site.sandbox))


@injection()
def cut_remote(site):
    site.push("main")
    origin = site.sandbox.root / "origin.git"
    away = origin.rename(origin.with_name("away"))
    assert site.refresh().returncode == 1
    time.sleep(2)
    away.rename(origin)


@injection(interrupts_jobs=True)
def fill_disk(site):
    site.push("main")
    filler = Path(site.sandbox.root, "filler")
    disk = os.statvfs(site.sandbox.root)
    with filler.open("wb") as stream:
        # Now and then, room for half a checkout.
        size = disk.f_bavail * disk.f_frsize - site.rng.choice([0, 2**19])
        with contextlib.suppress(OSError):
            os.posix_fallocate(stream.fileno(), 0, size)
    site.refresh()
    time.sleep(5)
    filler.unlink()


@injection()
def kill_refresh(site):
    command = [
        site.sandbox.checkout / "bin/saltern",
        "sandbox",
        "exec",
        "salt-run",
        "saltern.refresh",
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for _ in range(4):
        site.push("main")
        with subprocess.Popen(
            command, env=site.sandbox.environment, start_new_session=True, **quiet
        ) as run:
            time.sleep(site.rng.uniform(1, 4))
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


@injection(interrupts_jobs=True)
def kill_master(site):
    site.push("main")
    site.kill("salt-master")


@injection(interrupts_jobs=True)
def kill_proxy(site):
    site.kill("salt-proxy")


@injection()
def kill_simulator(site):
    site.kill("simulator")
