"""Bounded caches for what is a pure function of file content. They last as long as the process."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")

MEGABYTE = 2**20
# What the dictionary slot, the key and the bookkeeping of one entry weigh.
_ENTRY = 300
# How many times its budget a cache may grow to, for a tree whose compiles need that much.
_GROWTH = 16

_compiles = 0


def begin_compile() -> None:
    global _compiles
    _compiles += 1


class Cache(Generic[Value]):
    """Keeps what was used lately, within a budget of bytes.

    Entries live in two generations. When the young one has used half of the budget, the old one
    is dropped; using an old entry makes it young again. So a hit is one dictionary lookup, and
    the files of a whole fleet pass through without evicting those that every minion loads.

    A cache that is smaller than one compile's files would make every compile a cold one. So the
    budget grows to what a single compile has put in, with room to spare.
    """

    def __init__(self, megabytes: float) -> None:
        self._half = int(megabytes * MEGABYTE / 2)
        self._young: dict[Hashable, tuple[Value, int]] = {}
        self._old: dict[Hashable, tuple[Value, int]] = {}
        self._used = self._compile = self._wanted = 0
        self._most = self._half * _GROWTH

    def get(self, key: Hashable) -> Value | None:
        entry = self._young.get(key)
        if entry is None:
            entry = self._old.pop(key, None)
            if entry is None:
                return None
            self.put(key, *entry)
        return entry[0]

    def put(self, key: Hashable, value: Value, size: int) -> Value:
        """Keep and return the value. `size` estimates the bytes that it and its key hold."""
        if self._compile != _compiles:
            self._compile, self._wanted = _compiles, 0
        self._wanted += size + _ENTRY
        self._half = max(self._half, min(2 * self._wanted, self._most))
        if self._used + size > self._half:
            self._old, self._young, self._used = self._young, {}, 0
        self._young[key] = (value, size)
        self._used += size + _ENTRY
        return value
