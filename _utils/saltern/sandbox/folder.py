"""Where a sandbox keeps things, and how to run a command against it."""

import contextlib
import hashlib
import json
import os
import random
import socket
import subprocess
import sysconfig
import time
from collections.abc import Sequence
from pathlib import Path

from saltern.common import disk
from saltern.errors import SalternError

MINION = "salt"
PORTS = range(10000, 32000)
# The path of a Unix socket has room for 107 bytes, and Salt's file names take up to 45.
MAX_SOCKET_FOLDER = 60


class Sandbox:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.config = root / "etc"
        self.keyring = self.config / "gpgkeys"
        self.origin = root / "origin.git"
        self.envs = root / "envs"
        self.logs = root / "log"
        # `<name>.json` is a daemon's command line; `<name>.restart` asks for its restart.
        self.daemons = root / "daemons"
        # Commands share it and a restart takes it whole, so that neither meets the other.
        self.quiet_lock = root / "quiet.lock"

    def sockets(self) -> Path:
        folder = self.root / "run"
        if len(bytes(folder / "master")) <= MAX_SOCKET_FOLDER:
            return folder
        folder = Path("/tmp", f"saltern-{hashlib.sha256(bytes(self.root)).hexdigest()[:12]}")
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise SalternError(f"{folder} is another user's: choose a shorter SALTERN_SANDBOX")
        return folder

    def keyring_link(self) -> Path:
        """gpg keeps sockets in its keyring, so that needs a short path too."""
        return self.sockets() / "gpg"

    def add_daemon(self, name: str, command: Sequence[str | Path]) -> None:
        """Have the supervisor keep this running. Its output goes to log/<name>.console."""
        self.daemons.mkdir(exist_ok=True)
        disk.write_if_changed(self.daemons / f"{name}.json", json.dumps([*map(str, command)]))

    def environment(self) -> dict[str, str]:
        """Salt's commands come from this Python, and read the sandbox's config."""
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
        ours = {"PATH": path, "SALT_CONFIG_DIR": str(self.config)}
        theirs = ("SALT_MASTER_CONFIG", "SALT_MINION_CONFIG", "SALT_PROXY_CONFIG", "SALT_SALTFILE")
        return {key: value for key, value in os.environ.items() if key not in theirs} | ours

    def run(
        self, *command: str | Path, seconds: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            env=self.environment(),
            cwd=self.root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=seconds,
        )

    def answers(self, target: str = MINION, seconds: float | None = None) -> bool:
        ping = self.run("salt", "--timeout=2", "--out=txt", target, "test.ping", seconds=seconds)
        # `salt` also exits with 0 when it cannot reach the master.
        return ping.returncode == 0 and ": True" in ping.stdout

    def has_started(self, since: float) -> bool:
        """Whether the minion answers. `since` is when the wait began, by `time.monotonic`.

        A ping that comes too early is lost, and `salt` would ask after it for twelve seconds. So
        it is cut short, and a slow machine gets more patience as the wait goes on.
        """
        try:
            return self.answers(seconds=3 + (time.monotonic() - since) / 2)
        except subprocess.TimeoutExpired:
            return False


def free_ports(count: int) -> list[int]:
    """Distinct loopback ports that nothing uses now."""
    ports: list[int] = []
    # Not the kernel's choice: it gives those to any outgoing connection while a daemon restarts.
    for port in random.SystemRandom().sample(PORTS, 1000):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            return ports
    raise SalternError("there is no free port on 127.0.0.1")
