"""Serve every branch of the remote as an environment."""

from typing import Any

from saltern import master
from saltern.common.options import unwrap

__virtualname__ = "saltern"


def __virtual__() -> str:
    return __virtualname__


def refresh(force: bool = False, test: bool = False) -> dict[str, Any]:
    """Fetch the remote, validate new commits, switch to them and remove deleted branches.

    A commit that is refused leaves the last good one in service. The exit code is 1 if the remote
    could not be followed or base was refused.

    force
        Pass the deploy gate this once. Validation still holds.

    test
        Only say which environments have something new.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.refresh
    """
    report = master.refresh(unwrap(__opts__), force=force, test=test)
    __context__["retcode"] = int(not report["result"])
    # salt-run takes its exit code from this key.
    return report if report["result"] else {**report, "retcode": 1}


def status() -> dict[str, Any]:
    """Show each environment with its commit, age and last error, and anything unhealthy.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.status
    """
    return master.status(unwrap(__opts__))
