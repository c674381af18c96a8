"""Bring Salt's packages to the pinned version, without the job that asked for it.

A job cannot do that itself: it would lose the Python that it runs on, and a minion that its
package restarts waits for the job while the job waits for the package.
"""

import os
import shlex
import subprocess
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from saltern.bootstrap.states import AFTER_THE_JOB, failure, outcome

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


def pinned(
    pattern: str, installed: Mapping[str, str], os_family: str, *, test: bool
) -> dict[str, Any]:
    """Have systemd change the packages that do not match, once this job has returned."""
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
    later = ["sh", "-c", AFTER_THE_JOB, "sh", str(os.getpid()), "sh", "-c", script]
    for command in rehearsal, [*_AS_A_SERVICE, *(word.replace("$", "$$") for word in later)]:
        if (done := _run(*command)).returncode:
            return failure(pattern, f"Cannot change Salt to {pattern}: {done.stderr.strip()}")
    comment = f"Salt will change when this run has returned: see journalctl -u {UNIT}"
    return outcome(pattern, comment, changes)


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
