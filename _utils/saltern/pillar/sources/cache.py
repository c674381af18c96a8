"""Bounded caches for what is a pure function of file content. They last as long as the process."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")

MEGABYTE = 2**20
# What the dictionary slot, the key and the bookkeeping of one entry weigh.
_ENTRY = 300


class Cache(Generic[Value]):
    """Keeps what was used lately, within a budget of bytes.

    Entries live in two generations. When the young one has used half of the budget, the old one
    is dropped; using an old entry makes it young again. So a hit is one dictionary lookup, and
    the files of a whole fleet pass through without evicting those that every minion loads.
    """

    def __init__(self, megabytes: float) -> None:
        self._half = int(megabytes * MEGABYTE / 2)
        self._young: dict[Hashable, tuple[Value, int]] = {}
        self._old: dict[Hashable, tuple[Value, int]] = {}
        self._used = 0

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
        if size <= self._half:
            if self._used + size > self._half:
                self._old, self._young, self._used = self._young, {}, 0
            self._young[key] = (value, size)
            self._used += size + _ENTRY
        return value
