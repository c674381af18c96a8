"""Restart a daemon, or change Salt's version, once the job that asks for it has returned.

A job cannot do either itself. A restart would lose its return, new packages would take away the
Python that it runs on, and a minion that its package restarts waits for the job while the job
waits for the package.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from saltern.bootstrap import failure, outcome

# Waits for the job's process, for at most an hour: without `multiprocessing` that is the daemon.
_AFTER_THE_JOB = """
job=$1; shift; n=0
while kill -0 "$job" && [ "$((n += 1))" -lt 3600 ]; do sleep 1; done
sleep 2; exec "$@"
"""
_SYSTEMCTL = {"ask": ("is-active", "{}"), "restart": ("try-restart", "{}"), "stop": ("stop", "{}")}
_LAUNCHCTL = {
    "ask": ("print", "system/{}"),
    "restart": ("kickstart", "-k", "system/{}"),
    "stop": ("bootout", "system/{}"),
}
UNIT = "saltern-upgrade"
PACKAGES = (
    *("salt", "salt-common", "salt-master", "salt-minion"),
    *("salt-api", "salt-cloud", "salt-ssh", "salt-syndic"),
)
_APT_GET = [
    *("apt-get", "--yes", "--allow-downgrades", "--no-remove"),
    *("-oDPkg::Lock::Timeout=600", "-oDpkg::Options::=--force-confold"),
]
_AS_THE_UPGRADE = [
    *(f"--unit={UNIT}", "--description=Change Salt's version"),
    "--setenv=DEBIAN_FRONTEND=noninteractive",
]


def after_the_run(name: str, action: str, control: str, *, test: bool) -> dict[str, Any]:
    """Restart or stop a running service."""
    words = _LAUNCHCTL if os.path.basename(control) == "launchctl" else _SYSTEMCTL
    ask, act = ([word.format(name) for word in words[step]] for step in ("ask", action))
    try:
        if _run(control, *ask).returncode:
            return outcome(name, f"{name} is not running")
    except OSError as error:
        return failure(name, f"cannot run {control}: {error.strerror}")
    later = _later(control, *act)
    if not test and os.path.basename(control) == "systemctl":
        if refusal := _in_a_unit(later, f"--description=After Salt's run, {action} {name}"):
            return failure(name, f"Cannot {action} {name}: {refusal}")
    elif not test:
        quiet = subprocess.DEVNULL
        subprocess.Popen(later, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    comment = f"{name} {'would' if test else 'will'} {action} when this run has returned"
    return outcome(name, comment, {name: action}, test=test)


def pinned(
    pattern: str,
    installed: Mapping[str, str],
    os_family: str,
    rpm_releases: Callable[[], list[str]],
    *,
    test: bool,
) -> dict[str, Any]:
    """Have systemd change the packages that do not match."""
    stale = {
        name: old for name, old in installed.items() if name in PACKAGES and not _fits(old, pattern)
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
        refusal = _refusal(*change, "--simulate")
    else:
        change = _rpm_change(stale, [one for one in rpm_releases() if _fits(one, pattern)])
        refusal = "" if change else "the repository has no such version"
    if refusal := refusal or _start_upgrade(change):
        return failure(pattern, f"Cannot change Salt to {pattern}: {refusal}")
    comment = f"Salt will change when this run has returned: see journalctl -u {UNIT}"
    return outcome(pattern, comment, changes)


def _fits(version: str, pattern: str) -> bool:
    return fnmatchcase(version, pattern) or fnmatchcase(version, f"{pattern}-*")


def _rpm_change(stale: Mapping[str, str], releases: list[str]) -> list[str]:
    """Name the release and the direction, which is the one form that dnf, tdnf and yum all take."""

    def order(release: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", release)]

    if not releases:
        return []
    wanted = max(releases, key=order)
    manager = next(filter(shutil.which, ("dnf", "tdnf")), "yum")
    verb = "downgrade" if order(wanted) < max(map(order, stale.values())) else "install"
    return [manager, "--assumeyes", verb, *(f"{name}-{wanted}" for name in stale)]


def _start_upgrade(change: list[str]) -> str:
    # Whatever runs now has to run afterwards, even if the change fails.
    daemons = _run(
        "systemctl", "list-units", "--plain", "--no-legend", "--state=active", "salt-*.service"
    )
    units = [line.split()[0] for line in daemons.stdout.splitlines()]
    restart = shlex.join(["systemctl", "restart", *units]) if units else "true"
    script = f"{shlex.join(change)}; status=$?; {restart}; exit $status"
    # An attempt that failed keeps the unit's name.
    _run("systemctl", "reset-failed", UNIT)
    return _in_a_unit(_later("sh", "-c", script), *_AS_THE_UPGRADE)


def _later(*command: str) -> list[str]:
    return ["sh", "-c", _AFTER_THE_JOB, "sh", str(os.getpid()), *command]


def _in_a_unit(command: list[str], *flags: str) -> str:
    """When the minion stops, systemd kills whatever its jobs have left running in its unit."""
    return _refusal("systemd-run", *flags, *(word.replace("$", "$$") for word in command))


def _refusal(*command: str) -> str:
    """Why the command failed, or nothing if it did not."""
    done = _run(*command)
    return (done.stderr.strip() or f"{command[0]} failed") if done.returncode else ""


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
