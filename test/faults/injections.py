"""The faults, and the site that suffers them."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from support.repository import git

SECRET = "canary-51e2c7"
LAYERED = [f"layered_{number}" for number in range(6)]
ORDINARY = [f"ordinary_{number}" for number in range(3)]
RECOVERY_SECONDS = 240


class Site:
    """Every commit puts its own number into each of its pillar files."""

    def __init__(self, sandbox, rng):
        self.sandbox, self.rng, self.number = sandbox, rng, 0
        top = (sandbox.checkout / "pillar/top.sls").read_text()
        tower = (sandbox.checkout / "pillar/tower.sls").read_text()
        self.push(
            "main",
            {
                "pillar/top.sls": f"{top}  '*': {json.dumps(ORDINARY)}\n",
                "pillar/tower.sls": f"{tower}  - marks/*\n",
            },
        )
        self.push("dev")
        assert self.refresh().returncode == 0

    def push(self, branch, more=None, start=None):
        self.number += 1
        files = {f"pillar/{key}.sls": f"{key}: {self.number}" for key in ORDINARY}
        for key in LAYERED:
            files[f"pillar/marks/{key}.sls"] = f"{key}: {self.number}\npassword: {SECRET}"
        self.sandbox.author.push(branch, files | (more or {}), start=start)

    def refresh(self):
        return self.sandbox.run("salt-run", "saltern.refresh")

    def kill(self, daemon):
        """The sandbox starts it again, as systemd would."""
        time.sleep(self.rng.uniform(0, 2))
        os.killpg(self.sandbox.pid(daemon), signal.SIGKILL)
        time.sleep(1)

    def recovers(self, minions):
        """Whether, with no help, the newest commit is served and every minion answers."""
        newest = git(self.sandbox.root / "origin.git", "rev-parse", "main")
        deadline = time.monotonic() + RECOVERY_SECONDS
        while time.monotonic() < deadline:
            self.refresh()
            ping = self.sandbox.run("salt", "--out=txt", "*", "test.ping").stdout.splitlines()
            is_served = (self.sandbox.envs / "base").resolve().name == newest
            if is_served and {f"{minion}: True" for minion in minions} <= set(ping):
                return True
        return False

    def secrets_in_logs(self):
        password = json.loads((self.sandbox.root / "vsphere.json").read_text())["password"]
        files = [
            *self.sandbox.root.glob("log/*"),
            *self.sandbox.root.glob("cache/master/jobs/**/*"),
        ]
        texts = [path.read_bytes() for path in files if path.is_file()]
        return sum(secret.encode() in text for text in texts for secret in (SECRET, password))


INJECTIONS = []


def injection(*, interrupts_jobs=False):
    def register(function):
        function.interrupts_jobs = interrupts_jobs
        INJECTIONS.append(function)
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
