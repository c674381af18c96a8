"""Where each value came from. Dialects record here only while `tracing` is on."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

Key = tuple[Any, ...]
Action = Literal["set", "replace", "merge", "extend", "reduce", "keep", "remove"]


class _Absent:
    def __repr__(self) -> str:
        return "ABSENT"

    def __reduce__(self) -> str:
        return "ABSENT"


ABSENT: Any = _Absent()


@dataclass
class Load:
    """A file that was read. `line` is where its parent in the tree names it.

    `why` is one of config, top, matcher, entry, include, tag, render, import, node, class and
    mapping; `detail` is the matcher, the name or the class as written.
    """

    file: str
    why: str
    detail: str = ""
    line: int | None = None
    children: list[Load] = field(default_factory=list)


@dataclass(frozen=True)
class Touch:
    """What one layer did to one key. `previous` and `value` are snapshots, or ABSENT.

    set: the key is new. replace: its value is. merge: two mappings were merged, and the keys
    below have touches of their own. extend, reduce: a list gained or lost items. keep: the
    earlier value won. remove: the key is gone, with all below it.
    """

    key: Key
    file: str
    line: int | None
    strategy: str
    action: Action
    previous: Any = ABSENT
    value: Any = ABSENT


@dataclass(frozen=True)
class Followed:
    """A reference in the value of `key`, which led to the key `target`."""

    key: Key
    target: Key
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Miss:
    """A name in `file` that matched no file. A dynamic one may differ between minions."""

    name: str
    file: str
    line: int | None = None
    optional: bool = False
    dynamic: bool = False


@dataclass(frozen=True)
class Quirk:
    """Behaviour kept for the peer's sake that is rarely meant. The message holds no value."""

    kind: str
    message: str
    file: str
    line: int | None = None
    key: Key = ()


@dataclass
class Trace:
    """The record of one compile, each list in order.

    Without `keys` it is much cheaper: it has no touches, and no lines for loads or for misses
    that are dynamic or optional.
    """

    keys: bool = True
    loads: list[Load] = field(default_factory=list)
    touches: list[Touch] = field(default_factory=list)
    followed: list[Followed] = field(default_factory=list)
    misses: list[Miss] = field(default_factory=list)
    quirks: list[Quirk] = field(default_factory=list)
    _open: list[Load] = field(default_factory=list, repr=False)

    def loaded(self, file: str, why: str, detail: str = "", line: int | None = None) -> Load:
        """Record a file below the one that is being loaded."""
        load = Load(file, why, detail, line)
        (self._open[-1].children if self._open else self.loads).append(load)
        return load

    @contextlib.contextmanager
    def loading(
        self, file: str, why: str, detail: str = "", line: int | None = None
    ) -> Iterator[None]:
        """Record a file, and below it those that are loaded inside the block."""
        self._open.append(self.loaded(file, why, detail, line))
        try:
            yield
        finally:
            self._open.pop()

    @property
    def loading_now(self) -> str | None:
        return self._open[-1].file if self._open else None

    def files(self) -> set[str]:
        """Every file that was read."""
        found, pending = set(), list(self.loads)
        while pending:
            load = pending.pop()
            found.add(load.file)
            pending += load.children
        return found


_current: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("trace", default=None)


def current() -> Trace | None:
    return _current.get()


@contextlib.contextmanager
def tracing(*, keys: bool = True) -> Iterator[Trace]:
    """Record the compiles inside the block, whether called directly or through Salt."""
    trace = Trace(keys)
    token = _current.set(trace)
    try:
        yield trace
    finally:
        _current.reset(token)
