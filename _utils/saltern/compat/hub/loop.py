"""The event loop that Salt's channels need: Tornado on asyncio, or 3006's bundled one."""

import asyncio
import importlib
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from saltern.compat.versions import RELEASE

log = logging.getLogger(__name__)

ON_ASYNCIO = RELEASE >= 3007
concurrent, gen, ioloop, iostream, locks, netutil = (
    importlib.import_module(f"{'tornado' if ON_ASYNCIO else 'salt.ext.tornado'}.{name}")
    for name in ("concurrent", "gen", "ioloop", "iostream", "locks", "netutil")
)
sleep = gen.sleep


def run(main: Callable[[], Awaitable[None]]) -> None:
    """Run a coroutine on a new loop, for the loop that a fork inherits is its parent's."""
    if ON_ASYNCIO:
        asyncio.set_event_loop(asyncio.new_event_loop())
    else:
        ioloop.IOLoop().make_current()
    ioloop.IOLoop.current().run_sync(main)


# asyncio holds a task only weakly.
_spawned: set[Any] = set()


def spawn(work: Awaitable[Any]) -> None:
    """Run a coroutine in the background, and log its failure."""

    async def logged() -> None:
        try:
            await work
        except Exception:
            log.exception("The identity hub met an unexpected error")

    def start() -> None:
        task = gen.convert_yielded(logged())
        _spawned.add(task)
        task.add_done_callback(_spawned.discard)

    # Not at once, which is when 3006 would run it up to its first wait.
    ioloop.IOLoop.current().add_callback(start)


async def wait(event: Any, seconds: float) -> bool:
    """Wait for an event. Return whether it came in time."""
    try:
        await event.wait(timedelta(seconds=seconds))
    except gen.TimeoutError:
        return False
    return True
