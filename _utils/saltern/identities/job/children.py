"""The hub's short-lived processes, and the line between each of them and the hub.

The hub itself has one thread and never waits, so it is always safe to fork. Whatever can block,
leak or crash happens in a child.
"""

import contextlib
import gc
import itertools
import logging
import os
import queue
import signal
import socket
import struct
import threading
from collections.abc import Callable
from typing import Any

import salt.payload

from saltern.compat.hub import loop
from saltern.errors import SalternError, describe

log = logging.getLogger(__name__)

_LENGTH = struct.Struct("!I")
# The serial of a message that wants no answer.
_NOTICE = 0

# Sockets that a child must close, or the other end would never see the hub go.
hub_sockets: set[socket.socket] = set()


def _framed(message: list[Any]) -> bytes:
    body = salt.payload.dumps(message, use_bin_type=True)
    return _LENGTH.pack(len(body)) + body


def _parsed(body: bytes) -> list[Any]:
    return salt.payload.loads(body, encoding="utf-8")


class Line:
    """A child's end. Any thread may use it."""

    def __init__(self, connection: socket.socket) -> None:
        self.cancelled: set[str] = set()
        self._connection = connection
        self._sending = threading.Lock()
        self._serials = itertools.count(_NOTICE + 1)
        self._answers: dict[int, queue.SimpleQueue[list[Any]]] = {}
        threading.Thread(target=self._listen, daemon=True).start()

    def tell(self, *message: Any) -> None:
        self._send([_NOTICE, *message])

    def ask(self, *message: Any) -> Any:
        serial = next(self._serials)
        answer = self._answers[serial] = queue.SimpleQueue()
        self._send([serial, *message])
        error, value = answer.get()
        if error:
            raise SalternError(error)
        return value

    def _send(self, message: list[Any]) -> None:
        frame = _framed(message)
        with self._sending:
            self._connection.sendall(frame)

    def _listen(self) -> None:
        try:
            stream = self._connection.makefile("rb")
            while header := stream.read(_LENGTH.size):
                serial, *rest = _parsed(stream.read(*_LENGTH.unpack(header)))
                if serial == _NOTICE:
                    self.cancelled.update(rest)
                else:
                    self._answers.pop(serial).put(rest)
        finally:
            # The hub is gone, and nobody would hear of what this process does.
            os.killpg(0, signal.SIGKILL)


class Child:
    """The hub's end."""

    def __init__(self, work: Callable[[Line], None]) -> None:
        self._socket, theirs = socket.socketpair()
        hub_sockets.add(self._socket)
        self.pid = os.fork()
        if not self.pid:
            _live(work, theirs)
        theirs.close()
        # Both sides do this, for either may come first.
        with contextlib.suppress(OSError):
            os.setpgid(self.pid, self.pid)
        # Why the child was ended, if that was for a deadline.
        self.overdue: str | None = None
        self._deadlines: dict[str, Any] = {}
        self._stream = loop.iostream.IOStream(self._socket, max_buffer_size=2**30)
        self._reaped = False

    async def receive(self) -> list[Any] | None:
        """The next [serial, *message], or None once the child has ended."""
        try:
            header = await self._stream.read_bytes(_LENGTH.size)
            return _parsed(await self._stream.read_bytes(*_LENGTH.unpack(header)))
        except loop.iostream.StreamClosedError:
            return None

    def answer(self, serial: int, value: Any = None, error: str | None = None) -> None:
        self._send([serial, error, value])

    def cancel(self, minion_id: str) -> None:
        self._send([_NOTICE, minion_id])

    def set_deadline(self, name: str, seconds: float | None) -> None:
        """End the child when the time is up. None lifts the deadline of that name."""
        clock = loop.ioloop.IOLoop.current()
        if name in self._deadlines:
            clock.remove_timeout(self._deadlines.pop(name))

        def expire() -> None:
            self.overdue = f"There was no answer within {seconds:g} s ({name})"
            self.end()

        if seconds is not None:
            self._deadlines[name] = clock.call_later(seconds, expire)

    def end(self) -> None:
        """Kill the child and the programs that it has started, and collect it."""
        if self._reaped:
            return
        self._reaped = True
        for name in list(self._deadlines):
            self.set_deadline(name, None)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        hub_sockets.discard(self._socket)
        self._stream.close()

    def _send(self, message: list[Any]) -> None:
        with contextlib.suppress(loop.iostream.StreamClosedError):
            written = self._stream.write(_framed(message))
            # A child that has ended needs no answer.
            written.add_done_callback(lambda done: done.exception())


async def in_child(
    work: Callable[[], Any], deadline: tuple[str, float], mask: Callable[[str], str]
) -> Any:
    """What the work returns, in a process of its own. Any failure is a SalternError."""

    def report(line: Line) -> None:
        try:
            line.tell(None, work())
        except Exception as error:
            line.tell(mask(describe(error)), None)

    child = Child(report)
    child.set_deadline(*deadline)
    try:
        _, error, value = await child.receive() or (0, "Its process ended without a result", None)
    finally:
        child.end()
    if error:
        raise SalternError(child.overdue or error)
    return value


def _live(work: Callable[[Line], None], connection: socket.socket) -> None:
    try:
        os.setpgid(0, 0)
        # A collection would write to every inherited object, and so copy the hub's memory.
        gc.freeze()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        for inherited in hub_sockets:
            inherited.close()
        work(Line(connection))
    except BaseException:
        log.exception("A process of the identity hub failed")
    finally:
        os._exit(0)
