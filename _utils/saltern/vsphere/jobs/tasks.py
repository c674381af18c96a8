"""Waiting for tasks. However many threads wait, one query asks after all their tasks."""

import time
from concurrent import futures
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere.client.session import Session
from saltern.vsphere.client.transport import Unreachable
from saltern.vsphere.client.wire import Fault, Ref

_PATHS = {"Task": ("info.state", "info.error", "info.result")}
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


class Tasks:
    def __init__(self, session: Session):
        self._session = session
        self._waiting: dict[Ref, futures.Future[Any]] = {}
        self._watcher = futures.ThreadPoolExecutor(1)
        self._last_start = self._last_poll = 0.0

    def wait(self, task: Ref, seconds: float) -> Any:
        """Return the task's result, or raise its fault."""
        self._waiting[task], self._last_start = futures.Future(), time.monotonic()
        self._watcher.submit(self._watch)
        try:
            return self._waiting[task].result(seconds)
        except futures.TimeoutError:
            message = f"{task.id} has not finished after {seconds:g} s; it goes on in vSphere"
            raise SalternError(message) from None
        finally:
            del self._waiting[task]

    def _watch(self) -> None:
        while running := {ref: end for ref, end in self._waiting.copy().items() if not end.done()}:
            # The longer the youngest task has run, the less a late look at it costs.
            pause = min((self._last_poll - self._last_start) / 4, _LONGEST_PAUSE)
            if time.monotonic() >= self._last_poll + pause:
                self._poll(running)
                self._last_poll = time.monotonic()
            time.sleep(_SHORTEST_PAUSE)

    def _poll(self, running: dict[Ref, futures.Future[Any]]) -> None:
        lost = "is gone, so its outcome is unknown"
        try:
            found = self._session.collect([{"obj": task} for task in running], _PATHS)
        except Unreachable:
            return  # The tasks outlive a short outage.
        except Exception as error:
            found, lost = {}, f"cannot be read, so its outcome is unknown: {error}"
        for task, end in running.items():
            state, fault, result = map(found.get(task, {}).get, _PATHS["Task"])
            if state == "success":
                end.set_result(result)
            elif state == "error":
                end.set_exception(fault or Fault("TaskFailed"))
            elif state not in ("queued", "running"):
                end.set_exception(SalternError(f"{task.id} {lost}"))
