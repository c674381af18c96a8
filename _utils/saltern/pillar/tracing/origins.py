"""Fills the trace for tower and stack by watching a merge, so the merges know nothing of it."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from saltern.pillar.errors import key_name
from saltern.pillar.layers import MARKER, MERGE_FIRST, MERGE_LAST, OVERWRITE, REMOVE, Origin
from saltern.pillar.tracing.trace import ABSENT, Action, Key, Quirk, Touch, Trace
from saltern.pillar.yaml import parsing


@contextlib.contextmanager
def watching(
    trace: Trace | None, dialect: str, target: dict[Any, Any], layer: Any, origin: Origin
) -> Iterator[None]:
    """Record what the block does when it merges the layer into the target."""
    if trace:
        watcher = _Watcher(trace, dialect, origin)
        watcher.quirks(target, layer, (), MERGE_LAST)
    if not (trace and trace.keys):
        yield
        return
    written = parsing.copy(layer)
    names = target if MARKER in layer else [name for name in layer if name in target]
    before = {name: parsing.copy(target[name]) for name in names}
    yield
    after = {name: parsing.copy(target[name]) for name in (*before, *written) if name in target}
    watcher.touches(before, written, after, (), written.get(MARKER, MERGE_LAST))


@dataclass
class _Watcher:
    trace: Trace
    dialect: str
    origin: Origin

    def touches(self, before: Any, layer: Any, after: Any, key: Key, strategy: str) -> None:
        for name in before:
            if name not in after:
                self._touch((*key, name), strategy, "remove", before[name], ABSENT)
        for name, new in layer.items():
            if name == MARKER or name not in after:
                continue
            old, value = before.get(name, ABSENT), after[name]
            own = self._strategy(new, strategy)
            action = _action(old, new, strategy, own)
            self._touch((*key, name), strategy if action == "keep" else own, action, old, value)
            if action != "keep" and isinstance(new, dict) and isinstance(value, dict):
                below = old if isinstance(old, dict) else {}
                self.touches(below, new, value, (*key, name), own)

    def quirks(self, old: Any, new: Any, key: Key, inherited: str) -> None:
        marker, strategy = self._marker(new), self._strategy(new, inherited)
        comparable = _same_container(old, new)
        if marker == REMOVE and not comparable:
            self._quirk("remove-stores", key, "has nothing to remove from, so it is added instead")
        elif marker and self.dialect == "stack" and inherited == MERGE_FIRST != marker:
            self._quirk("marker-ignored", key, f"is below merge-first, which ignores {marker}")
        if isinstance(new, list):
            self._list_quirks(old if comparable else [], new, key, strategy)
        elif strategy == REMOVE:
            for name, value in new.items() if comparable else ():
                if value and _same_container(old.get(name), value):
                    self._quirk("remove-whole", (*key, name), "is removed whole, not its items")
        else:
            if marker == OVERWRITE and not key and old:
                self._quirk("overwrite-all", (MARKER,), "at the top level drops all data so far")
            merges = comparable and strategy != OVERWRITE
            for name, value in new.items():
                if isinstance(value, (dict, list)):
                    self.quirks(old.get(name) if merges else None, value, (*key, name), strategy)

    def _list_quirks(self, old: list[Any], new: list[Any], key: Key, strategy: str) -> None:
        items = new[1:] if self._marker(new) else new
        if new and isinstance(new[0], dict) and MARKER in new[0] and len(new[0]) > 1:
            fate = "data, not a marker" if self.dialect == "tower" else "dropped whole"
            self._quirk(
                "marker-with-data", key, f"starts with `__` beside other keys: it is {fate}"
            )
        if self.dialect == "stack":
            if any(isinstance(item, dict) and MARKER in item for item in new[1:]):
                self._quirk("marker-kept", key, "has `__` in a later item, where it stays as data")
        elif strategy == MERGE_FIRST and old and len(items) > 1:
            self._quirk("reversed", key, "gets its new items in reverse order under merge-first")
        elif strategy == REMOVE and any(old.count(item) > items.count(item) for item in items):
            self._quirk("remove-first", key, "keeps a repeated item: remove drops the first only")

    @property
    def _file(self) -> str:
        return os.path.normpath(self.origin.file)

    def _marker(self, data: Any) -> str | None:
        if isinstance(data, list) and data and isinstance(data[0], dict):
            counts = len(data[0]) == 1 or self.dialect == "stack"
            return data[0].get(MARKER) if counts else None
        return data.get(MARKER) if isinstance(data, dict) else None

    def _strategy(self, data: Any, inherited: str) -> str:
        if inherited == OVERWRITE or (inherited == MERGE_FIRST and self.dialect == "stack"):
            return inherited
        return self._marker(data) or (MERGE_FIRST if inherited == MERGE_FIRST else MERGE_LAST)

    def _touch(self, key: Key, strategy: str, action: Action, old: Any, value: Any) -> None:
        line = self.origin.line(key) or self.origin.line((MARKER,))
        self.trace.touches.append(Touch(key, self._file, line, strategy, action, old, value))

    def _quirk(self, kind: str, key: Key, message: str) -> None:
        message = f"{key_name(key)} {message}"
        self.trace.quirks.append(Quirk(kind, message, self._file, self.origin.line(key), key))


def _same_container(old: Any, new: Any) -> bool:
    return any(isinstance(old, kind) and isinstance(new, kind) for kind in (dict, list))


def _action(old: Any, new: Any, inherited: str, own: str) -> Action:
    if old is ABSENT:
        return "set"
    if not _same_container(old, new):
        return "keep" if inherited == MERGE_FIRST else "replace"
    if own == OVERWRITE:
        return "replace"
    if isinstance(new, dict):
        return "merge"
    return "reduce" if own == REMOVE else "extend"
