"""A rollout's jobs. They outlast a restart of the master, and wait for a minion that is busy."""

import contextlib
import time
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import salt.client
from salt.exceptions import SaltException

from saltern.deploy import bus, code
from saltern.deploy.site import Site
from saltern.errors import SalternError
from saltern.fleet import records, returns
from saltern.fleet.returns import FAILED, Run, State

# How long a master may take to come back, and then its minions.
RESTART_SECONDS, RECONNECT_SECONDS = 300, 60
ANSWER_SECONDS = 15
BUSY_SECONDS = 5


class _CutOffError(SalternError):
    """The master has restarted or is too busy to answer. The job may have gone out or not."""


def answering(opts: Mapping[str, Any], minions: Collection[str]) -> set[str]:
    """The minions that answer a ping, once they have had time to find a master that is new."""
    silent, end = set(minions), time.monotonic() + RESTART_SECONDS
    while silent:
        master = _settled_master(opts)
        is_last_try = time.time() - master.since > RECONNECT_SECONDS
        try:
            for load in _publish(opts, silent, "test.ping", RESTART_SECONDS):
                silent.discard(load["id"])
            if is_last_try:
                break
        except _CutOffError:
            if time.monotonic() > end:
                raise
            time.sleep(1)
    return set(minions) - silent


def highstate(
    opts: Mapping[str, Any], minions: Collection[str], commit: str, timeout: float
) -> Iterator[tuple[str, Run]]:
    """Yield each minion once, with its run or with a failure that stands for it."""
    waiting, began, kept = set(minions), time.time(), records.Records(opts)
    while waiting and (left := began + timeout - time.time()) > 0:
        busy = set()
        try:
            for load in _publish(opts, waiting, "state.apply", left):
                if returns.is_busy(load["return"]):
                    busy.add(load["id"])
                elif load["id"] in waiting:
                    waiting.remove(load["id"])
                    found = returns.highstate(load)
                    yield load["id"], found.run if found else _failure("its highstate is disabled")
        except _CutOffError:
            busy = answering(opts, waiting)
        time.sleep(BUSY_SECONDS * bool(busy))
        # The return may have come while we did not listen, or from the run that kept it busy.
        for minion in sorted(waiting):
            run = record.run if (record := kept.get(minion)) else None
            if run and run.time > began and run.commit == commit and not run.is_test:
                waiting.remove(minion)
                yield minion, run
            elif minion not in busy and time.time() < began + timeout:
                waiting.remove(minion)
                yield minion, _failure("it stopped answering")
    for minion in sorted(waiting):
        yield minion, _failure(f"its highstate did not end in {timeout:g} s")


def _publish(
    opts: Mapping[str, Any], minions: Collection[str], function: str, seconds: float
) -> Iterator[dict[str, Any]]:
    """The returns, until all have come or the rest are not at work."""
    site, ids, end = Site.of(opts), sorted(minions), time.monotonic() + seconds
    master, asked = code.running(site), set(ids)
    try:
        with salt.client.get_local_client(mopts=opts) as client:
            events = client.cmd_iter_no_block(ids, function, (), ANSWER_SECONDS, "list", raw=True)
            with contextlib.closing(events):
                for event in events:
                    if event and event.get("data", {}).get("id") in asked:
                        yield event["data"]
                    elif time.monotonic() > end or code.running(site) != master:
                        break
                    else:
                        time.sleep(0.1)
    except SaltException as error:
        raise _CutOffError(f"the master did not take the job {function}: {error}") from None
    if master is None or code.running(site) != master:
        raise _CutOffError("the master keeps restarting")


def _settled_master(opts: Mapping[str, Any]) -> code.Running:
    """A commit with new code restarts the master."""
    site, end = Site.of(opts), time.monotonic() + RESTART_SECONDS
    while time.monotonic() < end:
        master = code.running(site)
        if master and master.code == code.selected(site) and bus.master_is_up(opts):
            return master
        time.sleep(1)
    raise SalternError("the master is down or runs stale code: see saltern.status")


def _failure(cause: str) -> Run:
    return Run(time.time(), "", None, False, FAILED, {FAILED: 1}, [State(FAILED, cause=cause)])
