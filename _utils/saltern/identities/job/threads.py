"""Many identities in one process, each on a thread, and only one of them running Salt's code.

Salt's dunders are globals, so the threads take turns. One gives up its turn only to wait, and a
new one starts only then: a job that never waits has one thread at a time.
"""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator

MAX_UNDER_WAY = 512
# Enough to keep the master busy. More would only hold memory.
MAX_AWAITING_MASTER = 12


class IdentityThreads:
    """Runs tasks in order, going on to the next whenever all that are under way wait."""

    def __init__(self, tasks: Iterable[Callable[[], None]]) -> None:
        self._unstarted = collections.deque(tasks)
        self._ready: collections.deque[threading.Event] = collections.deque()
        self._mutex = threading.Lock()
        self._finished = threading.Event()
        self._vacant = False
        self._under_way = self._awaiting_master = 0

    def run(self) -> None:
        """Return when every task has ended."""
        self._pass_on()
        self._finished.wait()

    @contextlib.contextmanager
    def aside(self, *, for_master: bool = False) -> Iterator[None]:
        """Give up the turn for the length of the block."""
        self._awaiting_master += for_master
        self._pass_on()
        try:
            yield
        finally:
            self._take()
            self._awaiting_master -= for_master

    def _pass_on(self) -> None:
        with self._mutex:
            if self._ready:
                self._ready.popleft().set()
            elif self._unstarted and self._has_room():
                self._under_way += 1
                task = self._unstarted.popleft()
                threading.Thread(target=self._perform, args=(task,), daemon=True).start()
            elif self._under_way:
                self._vacant = True
            else:
                self._finished.set()

    def _has_room(self) -> bool:
        return self._under_way < MAX_UNDER_WAY and self._awaiting_master < MAX_AWAITING_MASTER

    def _take(self) -> None:
        with self._mutex:
            if self._vacant:
                self._vacant = False
                return
            turn = threading.Event()
            self._ready.append(turn)
        turn.wait()

    def _perform(self, task: Callable[[], None]) -> None:
        try:
            task()
        finally:
            self._under_way -= 1
            self._pass_on()
