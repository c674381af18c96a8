"""`bin/saltern sandbox`, as a user runs it, on a snapshot of this repository."""

import json
import os
import subprocess
import sys

import salt.version

from support.repository import Author, snapshot

UNMASK = ["unmask=True"] if salt.version.__version_info__[0] >= 3008 else []


class Sandbox:
    """A bootstrapped master with the minion `salt`. `self.author` pushes to its remote."""

    def __init__(self, folder, *up_flags, checkout=None):
        self.checkout, self.root = checkout or snapshot(folder / "checkout"), folder / "sandbox"
        self.envs, self.up_flags = self.root / "envs", up_flags

    def __enter__(self):
        self.up = self.saltern("sandbox", "up", *self.up_flags)
        if self.up.returncode:
            self.__exit__()
        assert self.up.returncode == 0, self.up.stdout + self.up.stderr
        self.author = Author(self.root / "origin.git", self.root.parent / "author")
        return self

    def __exit__(self, *_):
        assert self.saltern("sandbox", "down").returncode == 0

    @property
    def environment(self):
        return os.environ | {"SALTERN_PYTHON": sys.executable, "SALTERN_SANDBOX": str(self.root)}

    def saltern(self, *args):
        command = [self.checkout / "bin" / "saltern", *args]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=500
        )

    def run(self, *command):
        return self.saltern("sandbox", "exec", *command)

    def script(self, text, cwd="."):
        """Run a shell script against the sandbox, and return its output."""
        done = self.run("sh", "-ec", f'cd "$0"\n{text}', cwd)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def salt(self, *args, target="salt"):
        """Publish a job to one minion, and return its answer."""
        return self._json("salt", "--hide-timeout", "--timeout=60", target, *args)[target]

    def runner(self, *args):
        return self._json("salt-run", *args)

    def pid(self, daemon):
        return int((self.root / "daemons" / f"{daemon}.pid").read_text().split()[0])

    def _json(self, command, *args):
        done = self.run(command, "--out=json", *args)
        assert done.stdout.strip(), done.stderr
        return json.loads(done.stdout)
