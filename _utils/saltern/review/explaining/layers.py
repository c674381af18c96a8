"""From a trace to the story of one key: the layers that touched it, in order."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from saltern.pillar.tracing.trace import ABSENT, Followed, Touch, Trace
from saltern.pillar.yaml import parsing
from saltern.review.pillar_values import as_typed, dig, same
from saltern.review.sources import outline

Names = tuple[str, ...]
Placed = tuple[str, Touch]

# reclass has strategies of its own, and writes its data below this key.
_RECLASS = ("merge", "overwrite", "constant")


class History:
    def __init__(self, trace: Trace) -> None:
        self._touches: dict[Names, list[tuple[int, Touch]]] = defaultdict(list)
        for number, touch in enumerate(trace.touches):
            self._touches[as_typed(touch.key)].append((number, _with_whole_list(touch)))
        self._in_order = trace.touches
        self._followed = trace.followed
        self._referring = {as_typed(step.key) for step in trace.followed}

    def of(self, key: Names) -> list[Touch]:
        """What each layer did to the key, directly or by way of a mapping or a list above it."""
        above = (
            pair for end in range(1, len(key) + 1) for pair in self._touches.get(key[:end], ())
        )
        found: list[Touch] = []
        outer: Touch | None = None
        for _, touch in sorted(above, key=lambda pair: pair[0]):
            layer = self._narrowed(touch, key)
            if layer and outer and outer.file == touch.file and len(outer.key) < len(touch.key):
                # One layer, told twice. The outer telling knows what an overwrite dropped.
                told = found.pop()
                if told.action == "replace" and layer.action != "replace":
                    layer = replace(told, line=layer.line)
            if layer:
                found.append(_after(layer, found))
            outer = touch if layer else None
        return found

    def below(self, key: Names, file: str, turn: int) -> dict[str, str]:
        """What the file did to each key right below this one, the `turn`th time that it merged."""
        own = [n for n, touch in self._touches.get(key, ()) if touch.file == file]
        start, end = [*own[turn:], None, None][:2]
        return {
            names[-1]: touch.action
            for touch in self._in_order[start:end]
            if touch.file == file and (names := as_typed(touch.key))[:-1] == key
        }

    def references(self, key: Names) -> Iterator[Followed]:
        """The references in the key's value, in those above it, and in what they lead to."""
        keys, seen = [key], set()
        for wanted in keys:
            for step in self._followed:
                source, target = as_typed(step.key), as_typed(step.target)
                shared = min(len(source), len(wanted))
                if source[:shared] == wanted[:shared] and (source, target) not in seen:
                    seen.add((source, target))
                    keys.append(target + wanted[len(source) :])
                    yield step

    def _narrowed(self, touch: Touch, key: Names) -> Touch | None:
        """The touch as it concerns the key, if it does."""
        rest = key[len(touch.key) :]
        if not rest:
            return touch
        if touch.action in ("merge", "keep"):
            return None
        whole = touch.value
        old, new = dig(touch.previous, rest), dig(whole, rest)
        own = as_typed(touch.key)
        if isinstance(whole, str) and own in self._referring:
            return replace(touch, previous=old)
        if same(old, new) and (old is ABSENT or touch.action != "replace"):
            return None
        action: Any = "remove" if new is ABSENT else "set" if old is ABSENT else "replace"
        line = touch.line
        if touch.strategy in _RECLASS and new is not ABSENT:
            lines = parsing.key_lines(outline.read(touch.file))
            line = lines.get(("parameters", *key), line)
        return Touch(key, touch.file, line, touch.strategy, action, old, new)


def _with_whole_list(touch: Touch) -> Touch:
    """reclass records only the items that a layer adds."""
    are_lists = isinstance(touch.previous, list) and isinstance(touch.value, list)
    if touch.action == "extend" and touch.strategy in _RECLASS and are_lists:
        return replace(touch, value=touch.previous + touch.value)
    return touch


def _after(layer: Touch, earlier: list[Touch]) -> Touch:
    """Stack and reclass start from nothing, and Salt merges their result over earlier pillars."""
    if layer.action != "set" or not earlier or earlier[-1].value is ABSENT:
        return layer
    old = earlier[-1].value
    both_mappings = isinstance(old, Mapping) and isinstance(layer.value, Mapping)
    return replace(layer, action="merge" if both_mappings else "replace", previous=old)


def winner(found: list[Touch]) -> Touch | None:
    return next((layer for layer in reversed(found) if layer.action != "keep"), None)


def parting(before: list[Placed], after: list[Placed]) -> Placed | None:
    """The layer to blame for a change between two stories of a key."""

    def told(story: list[Placed]) -> list[tuple[str, str]]:
        return [(os.path.basename(file), repr(layer.value)) for file, layer in story]

    old, new = told(before), told(after)
    if old[-1:] != new[-1:] and new and new[-1] in old:
        # An override is gone, which lets an earlier layer show.
        return before[-1]
    changed = [placed for placed, story in zip(after, new, strict=True) if story not in old]
    # A list carries an early change through every later layer that extends it.
    while len(changed) > 1 and changed[-1][1].action in ("extend", "reduce", "keep"):
        changed.pop()
    return next(reversed(changed or after or before), None)
