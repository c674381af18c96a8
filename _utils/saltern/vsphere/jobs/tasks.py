"""Waiting for tasks. However many threads wait, one query asks after all their tasks."""

import threading
import time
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
        self._changed = threading.Condition()
        self._started: dict[Ref, float] = {}
        self._ended: dict[Ref, Any] = {}
        self._polling = False
        self._last_poll = 0.0

    def wait(self, task: Ref, seconds: float) -> Any:
        """Return the task's result, or raise its fault."""
        with self._changed:
            self._started[task] = time.monotonic()
            deadline = self._started[task] + seconds
            try:
                while task not in self._ended:
                    left = deadline - time.monotonic()
                    if left <= 0:
                        raise SalternError(
                            f"{task.id} has not finished after {seconds:g} s; it goes on in vSphere"
                        )
                    pause = left if self._polling else self._next_poll() - time.monotonic()
                    if pause > 0:
                        self._changed.wait(min(pause, left))
                    else:
                        self._poll()
            finally:
                del self._started[task]
            outcome = self._ended.pop(task)
        if isinstance(outcome, SalternError):
            raise outcome
        return outcome

    def _next_poll(self) -> float:
        # The longer the youngest task has run, the less a late look at it costs.
        age = self._last_poll - max(self._started.values())
        return self._last_poll + min(max(age / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def _poll(self) -> None:
        tasks = [task for task in self._started if task not in self._ended]
        ended: dict[Ref, Any] = {}
        self._polling = True
        self._changed.release()
        try:
            ended = self._outcomes(tasks)
        finally:
            self._changed.acquire()
            self._ended |= {task: ended[task] for task in ended if task in self._started}
            self._polling, self._last_poll = False, time.monotonic()
            self._changed.notify_all()

    def _outcomes(self, tasks: list[Ref]) -> dict[Ref, Any]:
        try:
            found = self._session.collect([{"obj": task} for task in tasks], _PATHS)
        except Unreachable:
            # The tasks outlive a short outage.
            return {}
        except SalternError as error:
            return {task: SalternError(f"lost sight of {task.id}: {error}") for task in tasks}
        outcomes: dict[Ref, Any] = {}
        for task in tasks:
            info = found.get(task, {})
            state = info.get("info.state")
            if state == "success":
                outcomes[task] = info.get("info.result")
            elif state == "error":
                outcomes[task] = info.get("info.error") or Fault("TaskFailed")
            elif state not in ("queued", "running"):
                outcomes[task] = SalternError(f"{task.id} is gone, so its outcome is unknown")
        return outcomes
