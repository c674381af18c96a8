"""In the master's engine: record each highstate that the event bus shows.

No job waits for this. One thread only listens, so that a cache that is slow or down does not make
the master keep events for us.
"""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import salt.config
import salt.utils.event

from saltern.common import isolated
from saltern.deploy.site import Site
from saltern.errors import SalternError, describe
from saltern.fleet import changes, records, returns

log = logging.getLogger(__name__)

MOST_WAITING = 10_000
SWEEP_SECONDS = 3600
LOOK_SECONDS = COMPLAINT_SECONDS = 10
# A smaller fleet is compared with a new commit only when somebody asks.
LARGE_FLEET = 20

# A minion with its highstate, or with None if its key has gone.
Waiting = queue.Queue[tuple[str, returns.Highstate | None]]


def start(opts: Mapping[str, Any]) -> None:
    waiting = Waiting(MOST_WAITING)
    for work in (
        lambda: _listen(opts, waiting),
        lambda: _write(opts, waiting),
        lambda: _tend(opts),
    ):
        threading.Thread(target=_forever, args=[work], daemon=True).start()


def look_ahead(conf_file: str) -> None:
    """In a fresh process: compare the fleet with what is served, so that no report has to."""
    opts = salt.config.master_config(conf_file)
    changes.compare(opts, {m: found for m, found in records.Records(opts).every() if found})


def _forever(work: Callable[[], None]) -> None:
    while True:
        try:
            work()
        except Exception as error:
            log.error("Highstates may go unrecorded: %s", describe(error))
        time.sleep(COMPLAINT_SECONDS)


def _listen(opts: Mapping[str, Any], waiting: Waiting) -> None:
    with salt.utils.event.get_master_event(opts, opts["sock_dir"]) as bus:
        while True:
            event = bus.get_event(wait=60, full=True, auto_reconnect=True)
            tag, data = (event["tag"], event["data"]) if event else ("", None)
            if not isinstance(data, dict) or not isinstance(minion := data.get("id"), str):
                continue
            with contextlib.suppress(queue.Full):
                if tag == "salt/key" and data.get("act") == "delete" and "cmd" not in data:
                    waiting.put_nowait((minion, None))
                elif tag == f"salt/job/{data.get('jid')}/ret/{minion}" and (
                    found := returns.highstate(data)
                ):
                    waiting.put_nowait((minion, found))


def _write(opts: Mapping[str, Any], waiting: Waiting) -> None:
    kept, quiet_until = records.Records(opts), 0.0
    while True:
        minion, highstate = waiting.get()
        try:
            if highstate:
                kept.add(minion, highstate)
            else:
                kept.cache.drop(minion)
            if waiting.qsize() >= MOST_WAITING - 1:
                raise SalternError("the master cache is too slow")
        except Exception as error:
            if time.monotonic() >= quiet_until:
                quiet_until = time.monotonic() + COMPLAINT_SECONDS
                log.error("Highstates go unrecorded: %s", describe(error))


def _tend(opts: Mapping[str, Any]) -> None:
    kept, site = records.Records(opts), Site.of(opts)
    while True:
        kept.sweep()
        changes.sweep(opts)
        seen, due = None, time.monotonic() + SWEEP_SECONDS
        while time.monotonic() < due:
            if seen != (seen := site.deployed()) and len(kept.cache.names()) >= LARGE_FLEET:
                try:
                    isolated.call(look_ahead, opts["conf_file"])
                except SalternError as error:
                    log.warning("The fleet was not compared with the new commit: %s", error)
            time.sleep(LOOK_SECONDS)
