"""A bound on the processes that identities with stock modules take, over all jobs."""

import collections
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from saltern.compat.hub import loop

Item = TypeVar("Item")


class Pool:
    """Callers take turns, so a job for a thousand does not keep a job for one waiting."""

    def __init__(self) -> None:
        self.busy = 0
        self._size, self._places = 0, loop.locks.Semaphore()

    async def each(
        self, items: Iterable[Item], work: Callable[[Item], Awaitable[None]], size: float
    ) -> None:
        """Do the work for every item, at most `size` at a time."""
        if int(size) != self._size:
            self._size, self._places = int(size), loop.locks.Semaphore(int(size))
        waiting, places = collections.deque(items), self._places

        async def lane() -> None:
            while waiting:
                item = waiting.popleft()
                async with places:
                    self.busy += 1
                    try:
                        await work(item)
                    finally:
                        self.busy -= 1

        await loop.gen.multi([lane() for _ in range(min(len(waiting), self._size))])
