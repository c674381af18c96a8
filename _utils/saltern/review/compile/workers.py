"""Compile in forked processes: to use every core, and to leave the caller as it was."""

import contextlib
import gc
import logging
import mmap
import multiprocessing.connection
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any, NoReturn, TypeVar

from saltern.errors import SalternError
from saltern.pillar.sources import files

Result = TypeVar("Result")

BATCH = 25
# Each worker fills caches of its own, so memory grows with their number.
MAX_WORKERS = 4
PROGRESS_AFTER_SECONDS = 1

# In a worker: when it must be done with its present step, in memory that its parent reads.
_due: Any = [0.0]


@contextlib.contextmanager
def ended_after(seconds: float) -> Iterator[None]:
    """In a worker: have the parent end the run if the block takes longer."""
    outer = _due[0]
    _due[0] = outer or time.monotonic() + seconds
    try:
        yield
    finally:
        _due[0] = outer


def apart(work: Callable[[], Result], *, while_parent_is: int | None = None) -> Result:
    """Return what the function returns in a process of its own."""
    (result,) = spread(lambda _: work(), 1, while_parent_is=while_parent_is)
    return result


def spread(
    work: Callable[[range], Result], count: int, label: str = "", while_parent_is: int | None = None
) -> Iterator[Result]:
    """Yield the result for each batch of the numbers below `count`, in any order."""
    global _due
    batches = [range(start, min(start + BATCH, count)) for start in range(0, count, BATCH)]
    width = min(_cores(), MAX_WORKERS, (len(batches) + 1) // 2)
    children: dict[Any, int] = {}
    done, shown, quiet_until = 0, "", time.monotonic() + PROGRESS_AFTER_SECONDS
    due = memoryview(mmap.mmap(-1, 8 * MAX_WORKERS)).cast("d")
    group, lifeline = _process_group()
    try:
        for number in range(width):
            reader, writer = multiprocessing.Pipe(duplex=False)
            if not (pid := os.fork()):
                _due = due[number:]
                _serve(work, batches[number::width], writer, group, [lifeline, reader, *children])
            writer.close()
            children[reader] = pid
        for size, result in _results(list(children), len(batches), due, while_parent_is):
            done += size
            if label and time.monotonic() > quiet_until and sys.stderr.isatty():
                shown = f"\r{label} {done:,} of {count:,} minions"
                print(shown, end="", file=sys.stderr, flush=True)
            yield result
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        for connection in (lifeline, *children):
            connection.close()
        for pid in (group, *children.values()):
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                if pid != group:
                    os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _process_group() -> tuple[int, Connection]:
    """A new group, which ends when the connection closes, even if this process is killed.

    Its leader is a shell, since a worker that is stuck in C code could not act itself. Whatever
    a template has started ends with the group.
    """
    reader, lifeline = multiprocessing.Pipe(duplex=False)
    with reader:
        command = ["sh", "-c", "read -r _; kill -s KILL 0"]
        stdin = [(os.POSIX_SPAWN_DUP2, reader.fileno(), 0)]
        return os.posix_spawn("/bin/sh", command, {}, file_actions=stdin, setpgroup=0), lifeline


def _cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def _results(
    readers: list[Any], expected: int, due: Any, parent: int | None
) -> Iterator[tuple[int, Any]]:
    while expected:
        if not readers:
            raise SalternError("a process died while it compiled pillar or states")
        if any(0 < moment < time.monotonic() for moment in due):
            raise SalternError("a compile ran past its deadline, and could not be interrupted")
        if parent and os.getppid() != parent:
            raise SalternError("nobody waits for the answer any more")
        if not (ready := multiprocessing.connection.wait(readers, 0.5)):
            continue
        reader: Any = ready[0]
        try:
            size, result = reader.recv()
        except EOFError:
            readers.remove(reader)
            continue
        if not size:
            raise SalternError(result)
        expected -= 1
        yield size, result


def _serve(
    work: Callable[[range], Any],
    batches: list[range],
    writer: Connection,
    group: int,
    unused: list[Any],
) -> NoReturn:
    try:
        os.setpgid(0, group)
        for connection in unused:
            connection.close()
        # Salt logs a file that does not render with its content, and templates may print.
        logging.disable(logging.CRITICAL)
        os.dup2(2, 1)
        # Otherwise each lock that Salt makes gets a name, and a process to watch over it.
        multiprocessing.set_start_method("fork", force=True)
        # A checkout made just now will not change, so the engine may remember it at once.
        files.SETTLE_NS = 0
        # The collector would otherwise visit, and so copy, all that the parent holds.
        gc.freeze()
        for batch in batches:
            writer.send((len(batch), work(batch)))
    except SalternError as error:
        writer.send((0, str(error)))
    except Exception as error:
        frames = "".join(traceback.format_tb(error.__traceback__)[-4:])
        writer.send((0, f"unexpected {type(error).__name__} in\n{frames}"))
    finally:
        os._exit(0)
