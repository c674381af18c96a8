"""Serve every branch of the remote as an environment."""

from collections.abc import Callable
from typing import Any

from saltern import master
from saltern.common.options import unwrap
from saltern.deploy.past import history as past
from saltern.deploy.site import Site
from saltern.errors import SalternError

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
    return _answer(lambda opts: master.refresh(opts, force=force, test=test))


def history(env: str | None = None, last: int = 30) -> dict[str, Any]:
    """List what was served, refused and rolled back, when, and why. The newest comes first.

    env
        Only this environment.

    last
        How many steps to list.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.history
        salt-run saltern.history base last=100
    """

    def listing(opts: Any) -> dict[str, Any]:
        steps = past.listing(Site.of(opts), None if env is None else str(env), last)
        return {"result": True, "history": steps, "outputter": "saltern_fleet"}

    return _answer(listing)


def rollback(commit: str | None = None, reason: str = "", test: bool = False) -> dict[str, Any]:
    """Serve the previous good commit as base at once, and hold it until ``saltern.resume``.

    It needs no remote. It runs no states: ``saltern.rollout`` takes the minions back.

    commit
        An earlier commit of base to serve instead.

    reason
        A note for ``saltern.history`` and ``saltern.status``.

    test
        Only say which commit that would be.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.rollback reason='nginx does not start'
        salt-run saltern.rollback 5d58d37c01ab
    """
    wish = None if commit is None else str(commit)
    return _answer(lambda opts: master.roll_back(opts, wish, str(reason or ""), test=bool(test)))


def resume() -> dict[str, Any]:
    """End the hold of a rollback, and refresh. Push the fix first.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.resume
    """
    return _answer(master.resume)


def status() -> dict[str, Any]:
    """Show each environment with its commit, age and last error, and anything unhealthy.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.status
    """
    return master.status(unwrap(__opts__))


def _answer(work: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    try:
        report = work(unwrap(__opts__))
    except (SalternError, OSError) as error:
        report = {"result": False, "error": str(error)}
    __context__["retcode"] = int(not report["result"])
    # salt-run takes its exit code from this key.
    return report if report["result"] else {**report, "retcode": 1}
