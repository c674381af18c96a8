"""Restart a daemon, or change Salt's version, once the job that asks for it has returned.

A job cannot do either itself. A restart would lose its return, new packages would take away the
Python that it runs on, and a minion that its package restarts waits for the job while the job
waits for the package.
"""

import os
import shlex
import subprocess
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from saltern.bootstrap import failure, outcome

# Waits for the job's process, for at most an hour: without `multiprocessing` that is the daemon.
_AFTER_THE_JOB = """
job=$1; shift; n=0
while kill -0 "$job" && [ "$((n += 1))" -lt 3600 ]; do sleep 1; done
sleep 2; exec "$@"
"""
UNIT = "saltern-upgrade"
PACKAGES = (
    *("salt", "salt-common", "salt-master", "salt-minion"),
    *("salt-api", "salt-cloud", "salt-ssh", "salt-syndic"),
)
_APT_GET = [
    *("apt-get", "--yes", "--allow-downgrades", "--no-remove"),
    *("-oDPkg::Lock::Timeout=600", "-oDpkg::Options::=--force-confold"),
]
_AS_A_SERVICE = [
    *("systemd-run", "--collect", f"--unit={UNIT}", "--description=Change Salt's version"),
    "--setenv=DEBIAN_FRONTEND=noninteractive",
]


def after_the_run(name: str, action: str, control: str, *, test: bool) -> dict[str, Any]:
    """Restart or stop a running service."""
    try:
        if _run(control, "is-active", name).returncode:
            return outcome(name, f"{name} is not running")
    except OSError as error:
        return failure(name, f"cannot run {control}: {error.strerror}")
    if not test:
        later = _later(control, "try-restart" if action == "restart" else action, name)
        quiet = subprocess.DEVNULL
        subprocess.Popen(later, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    comment = f"{name} {'would' if test else 'will'} {action} when this run has returned"
    return outcome(name, comment, {name: action}, test=test)


def pinned(
    pattern: str, installed: Mapping[str, str], os_family: str, *, test: bool
) -> dict[str, Any]:
    """Have systemd change the packages that do not match."""
    stale = {
        name: version
        for name, version in installed.items()
        if name in PACKAGES
        and not any(fnmatchcase(version, form) for form in (pattern, f"{pattern}-*"))
    }
    if not stale:
        return outcome(pattern, f"Salt's packages are at {pattern}")
    if os_family not in ("Debian", "RedHat"):
        return failure(pattern, f"Salt is not at {pattern}: change it by hand, or set salt:version")
    changes = {name: {"old": version, "new": pattern} for name, version in stale.items()}
    if test:
        return outcome(pattern, "Salt would change after this run", changes, test=True)
    if os_family == "Debian":
        change = [*_APT_GET, "install", *(f"{name}={pattern}" for name in stale)]
        rehearsal = [*change, "--simulate"]
    else:
        wanted = [f"{name}-{pattern}" for name in stale]
        change, rehearsal = ["dnf", "--assumeyes", "install", *wanted], ["dnf", "list", *wanted]
    # Whatever runs now has to run afterwards, even if the change fails.
    daemons = _run(
        "systemctl", "list-units", "--plain", "--no-legend", "--state=active", "salt-*.service"
    )
    units = [line.split()[0] for line in daemons.stdout.splitlines()]
    restart = shlex.join(["systemctl", "restart", *units]) if units else "true"
    script = f"{shlex.join(change)}; status=$?; {restart}; exit $status"
    later = _later("sh", "-c", script)
    for command in rehearsal, [*_AS_A_SERVICE, *(word.replace("$", "$$") for word in later)]:
        if (done := _run(*command)).returncode:
            return failure(pattern, f"Cannot change Salt to {pattern}: {done.stderr.strip()}")
    comment = f"Salt will change when this run has returned: see journalctl -u {UNIT}"
    return outcome(pattern, comment, changes)


def _later(*command: str) -> list[str]:
    return ["sh", "-c", _AFTER_THE_JOB, "sh", str(os.getpid()), *command]


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
