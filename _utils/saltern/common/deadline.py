"""A limit on the time that a block of Python may take, such as the rendering of a template."""

from __future__ import annotations

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Iterator

from saltern.errors import SalternError

# The interruption is repeated, in case a bare `except:` has swallowed it.
_AGAIN_SECONDS = 0.5

# By process and thread, since a forked child inherits no timer.
_ends: dict[tuple[int, int], float] = {}


class Interrupted(BaseException):
    """Unwinds the block. It is no Exception, since Salt would catch that and go on."""


class DeadlineError(SalternError):
    """The block took too long. Its `__cause__` has the traceback of where it was stopped."""


@contextlib.contextmanager
def within(seconds: float, what: str) -> Iterator[None]:
    """Raise DeadlineError, "<what> took longer than N seconds", if the block does not end in time.

    In the main thread of a Unix process this also ends a wait, as for a command. Elsewhere it stops
    Python code only. Of nested deadlines the earliest counts, and its own block raises the error.
    """
    end, here = time.monotonic() + seconds, (os.getpid(), threading.get_ident())
    outer = _ends.get(here, math.inf)
    if end >= outer:
        yield
        return
    is_main = threading.current_thread() is threading.main_thread()
    _ends[here] = end
    try:
        with _alarm(seconds) if is_main and hasattr(signal, "setitimer") else _watcher(seconds):
            yield
    except Interrupted as interruption:
        raise DeadlineError(f"{what} took longer than {seconds:g} seconds") from interruption
    finally:
        _ends[here] = outer


@contextlib.contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise Interrupted

    handler, began = signal.signal(signal.SIGALRM, interrupt), time.monotonic()
    left, interval = signal.setitimer(signal.ITIMER_REAL, seconds, _AGAIN_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
        if left:
            left = max(left - (time.monotonic() - began), 0.001)
            signal.setitimer(signal.ITIMER_REAL, left, interval)


@contextlib.contextmanager
def _watcher(seconds: float) -> Iterator[None]:
    import ctypes  # Few processes get here, and it is slow to import.

    thread = ctypes.c_ulong(threading.get_ident())
    ended, lock = threading.Event(), threading.Lock()

    def watch(wait: float) -> None:
        while not ended.wait(wait):
            with lock:
                if not ended.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        thread, ctypes.py_object(Interrupted)
                    )
            wait = _AGAIN_SECONDS

    threading.Thread(target=watch, args=(seconds,), daemon=True).start()
    try:
        yield
    finally:
        with lock:
            ended.set()
