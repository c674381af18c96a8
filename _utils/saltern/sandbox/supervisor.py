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

from saltern import disk, isolated
from saltern.deploy.site import Site
from saltern.sandbox.folder import Sandbox

SELF = "supervisor"
MASTER, MINION = "salt-master", "salt-minion"
RESPAWN_SECONDS = 3
STOP_SECONDS = 5
QUIET_SECONDS = 30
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


def _supervise(sandbox: Sandbox) -> None:
    children: dict[str, tuple[subprocess.Popen[bytes], float]] = {}

    def start_missing() -> None:
        for definition in sandbox.daemons.glob("*.json"):
            name = definition.stem
            child, since = children.get(name, (None, 0.0))
            if child is None or (
                child.poll() is not None and time.time() > since + RESPAWN_SECONDS
            ):
                _stop(sandbox, [name])
                children[name] = (
                    _spawn(sandbox, name, json.loads(definition.read_text())),
                    time.time(),
                )

    for request in _requests(sandbox):
        request.unlink()
    while sandbox.daemons.exists():
        start_missing()
        if _requests(sandbox):
            with sandbox.quiet_lock.open("a") as lock:
                wait_for(lambda: _try_lock(lock.fileno()), QUIET_SECONDS)
                requests = _requests(sandbox)
                _stop(sandbox, list(requests.values()))
                for request, name in requests.items():
                    request.unlink()
                    if name in children:
                        children.pop(name)[0].wait()
                start_missing()
                wait_for(sandbox.answers, SETTLE_SECONDS)
        time.sleep(0.25)
    # Someone has deleted the sandbox, and with it the means to stop these.
    for child, _ in children.values():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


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
        (sandbox.daemons / f"{name}.pid").unlink(missing_ok=True)


def _is_taken_over(pid: int, started: float) -> bool:
    try:
        return bool(abs(psutil.Process(pid).create_time() - started) >= 2)
    except psutil.Error:
        return False


if __name__ == "__main__":
    _supervise(Sandbox(Path(sys.argv[1])))
