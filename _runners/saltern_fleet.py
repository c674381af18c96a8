"""Which minions are right, and rolling a commit out to them. See docs/fleet.md."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

from saltern import master
from saltern.common.options import unwrap
from saltern.errors import SalternError
from saltern.fleet import plan
from saltern.fleet import report as reporting
from saltern.fleet import rollout as rolling
from saltern.fleet.formats import files

__virtualname__ = "saltern"


def __virtual__() -> str:
    return __virtualname__


def report(
    target: str = "*",
    by: str | None = None,
    html: str | bool | None = None,
    csv: str | bool | None = None,
    prometheus: str | bool | None = None,
    silent_hours: float | None = None,
    full: bool = False,
) -> dict[str, Any]:
    """Give each accepted minion a status from its last highstate, and list what is wrong where.

    The exit code is 0 if all are compliant or changed, 1 if not, and 2 if there is no report.

    target
        Only these minions: a compound target.

    by
        The view: ``minion``, ``state``, ``sls``, ``commit``, or the name of a grain.

    html, csv, prometheus
        A path to write the report to in that format, or True to print it.

    silent_hours
        After how long without a highstate a minion is silent.

    full
        Cut no list short.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.report
        salt-run saltern.report 'G@platform:esxi' by=cluster html=/srv/www/fleet.html
    """

    def work(opts: Any) -> dict[str, Any]:
        found = reporting.make(opts, str(target), None if by is None else str(by), silent_hours)
        return files.deliver(found, {"html": html, "csv": csv, "prometheus": prometheus})

    return _answer(work, full)


def rollout(
    target: str = "*",
    canary: int | str = 1,
    batch: int | str = "20%",
    max_failures: int = 1,
    rollback: bool = False,
    timeout: int = 3600,
    env: str = "base",
    test: bool = False,
    full: bool = False,
) -> dict[str, Any]:
    """Apply the served commit, in waves, to the minions that it changes or may change.

    If it is interrupted or stops, run it again to go on. The exit code is 0 if every one of those
    minions has passed, 1 if not, and 2 on an error.

    target
        Only these minions: a compound target.

    canary
        How many minions go first, or a compound target that names them. If one fails, it stops.

    batch
        The size of a wave: a number, or a percentage.

    max_failures
        Start no further wave when this many minions have failed.

    rollback
        If it stops, roll base back, and apply that commit to the minions that it had reached.

    timeout
        The seconds that one wave may take.

    env
        Roll out this environment, to the minions that are pinned to it.

    test, full
        Only show the plan. Cut no list short.

    CLI Example:

    .. code-block:: bash

        salt-run saltern.rollout test=True
        salt-run saltern.rollout 'web*' batch=10 max_failures=3 rollback=True
    """

    def work(opts: Any) -> dict[str, Any]:
        wishes = plan.Wishes(str(target), str(env), canary, batch, max_failures, timeout, rollback)
        roll_back = functools.partial(master.roll_back, opts)
        return rolling.run(opts, wishes, _tell, roll_back, test=bool(test))

    return _answer(work, full)


def _tell(progress: str) -> None:
    """A rollout goes on when nobody reads this any more."""
    with contextlib.suppress(OSError):
        print(progress, file=sys.stderr, flush=True)


def _answer(work: Callable[[Any], dict[str, Any]], full: bool) -> dict[str, Any]:
    try:
        answer = work(unwrap(__opts__))
    except (SalternError, OSError) as error:
        answer = {"error": str(error), "retcode": 2}
    __context__["retcode"] = answer.get("retcode", 0)
    return {**answer, **({"full": True} if full else {}), "outputter": "saltern_fleet"}
