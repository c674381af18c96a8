"""What differs between two highstates of one minion: states, files, and what would restart."""

import difflib
import functools
import json
from collections.abc import Iterator
from typing import Any

from saltern.review.pillar_values import plain, same
from saltern.review.states.chunks import REQUISITE, Chunk, Key
from saltern.review.states.highstate import Highstate
from saltern.review.states.managed import Effects

# Where a state is written makes no difference to the minion.
_PLACE = ("__env__", "__sls__")
# What these do shows in the lines of the file.
_SHAPING = ("source", "template", "context", "defaults", "contents", "dataset")
_SERVICES = ("service", "supervisord", "docker_container", "win_service", "monit")
# Past so many changed lines, finding the shortest difference would take too long.
_MOST_ALIGNED = 3000

# The key of a group in the report, and one entry of that list as JSON.
Entry = tuple[str, str]
_Side = tuple[Chunk, Effects]


def between(old: Highstate, new: Highstate, unmask: bool) -> Iterator[Entry]:
    """A state of an SLS that is unknown on the other side is not known to come or go."""
    before, after = _by_key(old), _by_key(new)
    changed = []
    for key in {**before, **after}:
        was, now = before.get(key), after.get(key)
        if was and now and was[1] is now[1] and not now[1].has_copies:
            continue
        chunk, _ = now or before[key]
        if not (was and now) and (new if was else old).might_hold("sls", chunk.sls[1]):
            continue
        files = list(_files(old, new, was, now, unmask))
        yield from (("files", json.dumps(each)) for each in files)
        if how := _how(was, now, unmask):
            yield "states", json.dumps(_label(new if now else old, chunk, unmask) | how)
        acts = how and not all(map(REQUISITE.fullmatch, how.get("arguments", ["all"])))
        changed += [key] if now and (files or acts) else []
    for chunk in new.requisites().reacting_to(changed) if changed else ():
        label = _label(new, chunk, unmask)
        if chunk.module in _SERVICES:
            label["service"] = chunk.name if unmask else new.names.of_state(chunk)
        yield "restarts", json.dumps(label)


def _by_key(run: Highstate) -> dict[Key, _Side]:
    return {side[0].key: side for side in zip(run.chunks, run.effects, strict=True)}


def _label(run: Highstate, chunk: Chunk, unmask: bool) -> dict[str, Any]:
    label = {"id": run.names.in_text(chunk.id, unmask), "function": chunk.function}
    if chunk.key[2]:
        label["name"] = chunk.name if unmask else run.names.of_state(chunk)
    return label


def _how(was: _Side | None, now: _Side | None, unmask: bool) -> dict[str, Any] | None:
    if not (was and now):
        return {"change": "added" if now else "removed"}
    old, new = was[0].low, now[0].low
    is_shown = all(effects.files and not effects.stops for _, effects in (was, now))
    names = [
        name
        for name in {**old, **new}
        if name not in _PLACE + _SHAPING * is_shown and not same(old.get(name), new.get(name))
    ]
    if not names:
        return None
    found: dict[str, Any] = {"change": "changed", "arguments": [*map(str, names)]}
    for side, low in (("old", old), ("new", new)) if unmask else ():
        found[side] = plain({name: low[name] for name in names if name in low})
    return found


def _files(
    old: Highstate, new: Highstate, was: _Side | None, now: _Side | None, unmask: bool
) -> Iterator[dict[str, Any]]:
    before, after = (side[1].files if side else {} for side in (was, now))
    unrendered = {path for side in (was, now) if side for path in side[1].stops}
    for path in [path for path in {**before, **after} if path not in unrendered]:
        texts = [
            run.contents(own[path]) if path in own else None
            for run, own in ((old, before), (new, after))
        ]
        if texts[0] == texts[1]:
            continue
        names = new.names if path in after else old.names
        change = "removed" if path not in after else "changed" if path in before else "added"
        # A file that is no longer managed stays as it is.
        lines = _changed_lines(texts[0] or "", texts[1]) if texts[1] is not None else ()
        added = sum(line[0] == "+" for line in lines)
        found = {"path": names.in_text(path, unmask), "change": change}
        shown = {"lines": [names.in_text(line, unmask) for line in lines]} if unmask else {}
        yield found | {"lines_added": added, "lines_removed": len(lines) - added} | shown


@functools.lru_cache(maxsize=256)
def _changed_lines(old: str, new: str) -> tuple[str, ...]:
    """Each with its sign. There is no context, which would tell one minion from another."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for _end in ("last", "first"):
        while before and after and before[-1] == after[-1]:
            del before[-1], after[-1]
        before.reverse()
        after.reverse()
    blocks: list[Any] = [("replace", 0, len(before), 0, len(after))]
    if len(before) + len(after) <= _MOST_ALIGNED:
        blocks = difflib.SequenceMatcher(None, before, after).get_opcodes()
    return tuple(
        sign + line.removesuffix("\n")
        for kind, start, end, first, last in blocks
        if kind != "equal"
        for sign, lines in (("-", before[start:end]), ("+", after[first:last]))
        for line in lines
    )
