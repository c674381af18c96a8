"""Real Salt daemons on loopback, each with a config folder of its own."""

import contextlib
import getpass
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from saltern.runs.master import packed_library
from saltern.sandbox.folder import free_ports
from support import REPO, eventually, write_tree

BIN = Path(sys.executable).parent


def free_port():
    return free_ports(1)[0]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _with_packed_library(folder):
    write_tree(folder, {packed_library.FILE: packed_library.pack(REPO / packed_library.FOLDER)})
    for entry in (REPO / "states").iterdir():
        if entry.name != "_utils":
            (folder / entry.name).symlink_to(entry)
    return folder


class Estate:
    """One master with its minions and proxies. Leaving the `with` block stops them all.

    The master serves `self.states` in front of this repository's states, and `self.pillar`.
    It loads this repository's modules directly, as a bootstrapped master does. Like such a
    master it also serves the library as one file, unless `packed` is false.
    """

    def __init__(self, *, packed=True, **master_options):
        self._cleanup = contextlib.ExitStack()
        # Not pytest's folder: the path of a Unix socket has room for 107 bytes.
        self.root = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="est")))
        self.states, self.pillar = self.root / "states", self.root / "pillar"
        self.states.mkdir()
        self.pillar.mkdir()
        self.port, self.publish_port = free_ports(2)
        self.daemons = {}
        ours = _with_packed_library(self.root / "packed") if packed else REPO / "states"
        defaults = {
            "interface": "127.0.0.1",
            "ret_port": self.port,
            "publish_port": self.publish_port,
            "auto_accept": True,
            "worker_threads": 3,
            "file_roots": {"base": [str(self.states), str(ours)]},
            "pillar_roots": {"base": [str(self.pillar)]},
            "module_dirs": [str(REPO / "states")],
            "utils_dirs": [str(REPO / "_utils")],
        }
        self.configure("master", "master", defaults | master_options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in reversed(list(self.daemons)):
            self.stop(name)
        self._cleanup.close()

    def configure(self, name, kind, options):
        folder = self.root / name
        folder.mkdir(exist_ok=True)
        common = {"root_dir": str(folder), "user": getpass.getuser(), "enable_fqdns_grains": False}
        (folder / kind).write_text(json.dumps(common | options))

    def start_master(self):
        self._start("master", "salt-master")
        eventually(lambda: self._alive("master") and listens(self.port))

    def configure_minion(self, name, options, *, proxy=False):
        defaults = {
            "id": name,
            "master": "127.0.0.1",
            "master_port": self.port,
            "publish_port": self.publish_port,
            "acceptance_wait_time": 1,
            "recon_default": 200,
            "recon_max": 500,
        }
        self.configure(name, "proxy" if proxy else "minion", defaults | options)

    def start_minion(self, name, *, proxy=False, wait=True, **options):
        self.configure_minion(name, options, proxy=proxy)
        self._start_minion(name, proxy)
        if wait:
            # `salt` would ask after a ping that came too early for ten seconds more.
            patience = itertools.count(3)
            eventually(lambda: self._alive(name) and self.answers(name, next(patience)), 240)

    def start_configured(self, name):
        """Start a minion whose config something else has written."""
        self._start_minion(name, proxy=False)

    def _start_minion(self, name, proxy):
        self._start(name, *(["salt-proxy", f"--proxyid={name}"] if proxy else ["salt-minion"]))

    def answers(self, name, seconds=400):
        with contextlib.suppress(subprocess.TimeoutExpired):
            ping = self.run("salt", "-t", "3", "--out=txt", name, "test.ping", seconds=seconds)
            return f"{name}: True" in ping.stdout
        return False

    def stop(self, name):
        """Kill the daemon with all its children."""
        daemon = self.daemons.pop(name)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(daemon.pid, signal.SIGKILL)
        daemon.wait()
        # Until somebody collects the killed child, Salt would take it for a running daemon.
        for pid_file in (self.root / name).glob("var/run/**/*.pid"):
            pid_file.unlink()

    def log(self, name):
        return (self.root / name / "console").read_text()

    def run(self, command, *args, on="master", seconds=400):
        """Run a Salt command with the config of one daemon."""
        argv = [BIN / command, "-c", self.root / on, *args]
        return subprocess.run(argv, capture_output=True, text=True, timeout=seconds, check=False)

    def salt(self, *args):
        """Publish a job; return {minion: return}."""
        # Not --static, which sends a ping before the job.
        done = self.run("salt", "--out=json", "--out-indent=-1", "--hide-timeout", "-t60", *args)
        lines = map(json.loads, done.stdout.splitlines())
        return {minion: answer for line in lines for minion, answer in line.items()}

    def runner(self, *args):
        done = self.run("salt-run", "--out=json", *args)
        assert done.stdout.strip(), done.stderr
        return json.loads(done.stdout)

    def _start(self, name, command, *args):
        with (self.root / name / "console").open("a") as console:
            self.daemons[name] = subprocess.Popen(
                [BIN / command, "-c", self.root / name, *args],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )

    def _alive(self, name):
        assert self.daemons[name].poll() is None, self.log(name)
        return True
