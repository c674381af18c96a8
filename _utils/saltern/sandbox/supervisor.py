"""The sandbox's stand-in for systemd: it starts daemons, restarts them on request, stops them."""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from saltern.common import disk, isolated
from saltern.deploy.site import Site
from saltern.errors import SalternError
from saltern.sandbox.folder import Sandbox
from saltern.secrets import gnupg

SELF = "supervisor"
MASTER, MINION = "salt-master", "salt-minion"
RESPAWN_SECONDS = 3
STOP_SECONDS = 5
QUIET_SECONDS = 60
SETTLE_SECONDS = 90


def start(sandbox: Sandbox) -> None:
    if not is_running(sandbox):
        stop(sandbox)
        _spawn(sandbox, SELF, [sys.executable, "-m", __name__, str(sandbox.root)])


def is_running(sandbox: Sandbox, name: str = SELF) -> bool:
    return _process(sandbox, name) is not None


def stop(sandbox: Sandbox) -> None:
    """Stop the supervisor, then every daemon, also those that outlived an earlier one."""
    _stop(sandbox, [SELF])
    _stop(sandbox, [path.stem for path in sandbox.daemons.glob("*.pid")])
    # gpg's agent has left the process group of the daemon that started it.
    with contextlib.suppress(SalternError, OSError):
        if sandbox.keyring.exists():
            gnupg.stop_agent(sandbox.keyring_link())


def wait_for(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True


@contextlib.contextmanager
def undisturbed(sandbox: Sandbox) -> Iterator[None]:
    """Wait for any restart to be over, and keep the next one off."""
    wait_for(lambda: not _requests(sandbox) or not is_running(sandbox), SETTLE_SECONDS)
    with sandbox.quiet_lock.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


class _Supervisor:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self.not_before: dict[str, float] = {}

    def run(self) -> None:
        for request in _requests(self.sandbox):
            request.unlink()
        while self.sandbox.daemons.exists():
            self.start_missing()
            if _requests(self.sandbox):
                self.restart()
            time.sleep(0.25)
        # Someone has deleted the sandbox, and with it the means to stop these.
        for child in self.children.values():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

    def start_missing(self) -> None:
        for definition in self.sandbox.daemons.glob("*.json"):
            name, now = definition.stem, time.monotonic()
            is_gone = name not in self.children or self.children[name].poll() is not None
            if is_gone and now > self.not_before.get(name, 0):
                _stop(self.sandbox, [name])
                self.children[name] = _spawn(self.sandbox, name, json.loads(definition.read_text()))
                self.not_before[name] = now + RESPAWN_SECONDS

    def restart(self) -> None:
        with self.sandbox.quiet_lock.open("a") as lock:
            wait_for(lambda: _try_lock(lock.fileno()), QUIET_SECONDS)
            requests = _requests(self.sandbox)
            _stop(self.sandbox, list(requests.values()))
            for request in requests:
                request.unlink(missing_ok=True)
            stopped = time.monotonic()
            wait_for(lambda: self.is_back(stopped), SETTLE_SECONDS)

    def is_back(self, since: float) -> bool:
        self.start_missing()
        return self.sandbox.has_started(since)


def _requests(sandbox: Sandbox) -> dict[Path, str]:
    requests = {path: path.stem for path in sandbox.daemons.glob("*.restart")}
    new_code = Site(sandbox.envs).restart_request
    return requests | ({new_code: MASTER} if new_code.exists() else {})


def _try_lock(handle: int) -> bool:
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _spawn(sandbox: Sandbox, name: str, command: list[str]) -> subprocess.Popen[bytes]:
    with (sandbox.logs / f"{name}.console").open("a") as console:
        child = subprocess.Popen(
            command,
            env=sandbox.environment(),
            cwd=isolated.LIBRARY if name == SELF else sandbox.root,
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            start_new_session=True,
        )
    started = psutil.Process(child.pid).create_time()
    disk.write_atomically(sandbox.daemons / f"{name}.pid", f"{child.pid} {started}\n")
    return child


def _recorded(sandbox: Sandbox, name: str) -> tuple[int, float] | None:
    try:
        pid, started = (sandbox.daemons / f"{name}.pid").read_text().split()
    except FileNotFoundError:
        return None
    return (int(pid), float(started)) if float(started) > psutil.boot_time() else None


def _process(sandbox: Sandbox, name: str) -> psutil.Process | None:
    """The daemon, unless it has ended and its id may now be another's."""
    with contextlib.suppress(psutil.Error):
        if recorded := _recorded(sandbox, name):
            process = psutil.Process(recorded[0])
            if abs(process.create_time() - recorded[1]) < 2 and process.status() != "zombie":
                return process
    return None


def _stop(sandbox: Sandbox, names: list[str]) -> None:
    for name in names:
        if process := _process(sandbox, name):
            with contextlib.suppress(psutil.Error):
                process.terminate()
    wait_for(lambda: not any(is_running(sandbox, name) for name in names), STOP_SECONDS)
    for name in names:
        # Workers outlive a daemon that was killed. While they do, no new process gets its id.
        recorded = _recorded(sandbox, name)
        if recorded and not _is_taken_over(*recorded):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(recorded[0], signal.SIGKILL)
        # Salt's own pid files too: it refuses to start while the process in one is a zombie.
        for file in (f"{name}.pid", f"{name}.claim", f"process_responsibility_{name}.claim"):
            (sandbox.daemons / file).unlink(missing_ok=True)


def _is_taken_over(pid: int, started: float) -> bool:
    try:
        return bool(abs(psutil.Process(pid).create_time() - started) >= 2)
    except psutil.Error:
        return False


if __name__ == "__main__":
    _Supervisor(Sandbox(Path(sys.argv[1]))).run()
