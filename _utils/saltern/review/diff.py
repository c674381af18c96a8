"""What would change: every minion compiled in both trees, and grouped by what differs."""

import filecmp
import functools
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from saltern.pillar.errors import key_name
from saltern.pillar.trace import ABSENT
from saltern.review import layers, state_checks, values, workers
from saltern.review.compiler import Compiler, Outcome, Problem
from saltern.review.fleet import Fleet
from saltern.review.state_files import StateFiles
from saltern.review.tops import State
from saltern.review.tree import Tree

SAME, DIFFERENT, BROKEN = 0, 1, 3
# Finding the file behind a change costs two slow compiles, so only the largest groups get it.
GROUPS_TRACED = 10
VALUES_KEPT = 3


class Change(NamedTuple):
    """What is so for some minions: a key added, a state lost, a file used, an error that is new."""

    what: str
    subject: Any


@dataclass
class _Seen:
    """A set of minions is a number with one bit for each."""

    changes: dict[Change, int] = field(default_factory=lambda: defaultdict(int))
    # With `unmask`, the first few pairs of values as JSON, each with the first minion to have it.
    samples: dict[Change, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))

    def add(self, other: "_Seen") -> None:
        for change, minions in other.changes.items():
            self.changes[change] |= minions
        for change, pairs in other.samples.items():
            for pair, number in pairs.items():
                self.sample(change, pair, number)

    def sample(self, change: Change, pair: str, number: int) -> None:
        pairs = self.samples[change]
        pairs[pair] = min(number, pairs.get(pair, number))
        if len(pairs) > VALUES_KEPT + 1:
            del pairs[max(pairs, key=pairs.__getitem__)]


def diff(
    old: Tree, new: Tree, fleet: Fleet, target: str = "*", *, unmask: bool = False
) -> dict[str, Any]:
    """The changes from one tree to the other, for the minions of a compound target."""
    fleet = fleet.matching(target, old.opts)
    compare, seen = _Comparison(old, new, fleet, unmask), _Seen()
    for batch in workers.spread(compare, len(fleet.ids), "Compared"):
        seen.add(batch)
    by_kind: dict[str, dict[Any, int]] = defaultdict(dict)
    for (what, subject), minions in seen.changes.items():
        by_kind[what][subject] = minions
    groups = _groups(seen, fleet)
    if traced := [group for group in groups if group["pillar"]][:GROUPS_TRACED]:
        for group, keys in zip(
            traced, workers.apart(lambda: [*map(compare.origins, traced)]), strict=True
        ):
            group["pillar"] = keys
    for key in (key for group in groups for key in group["pillar"]):
        del key["path"]
    files = [
        {"file": file, "change": change, "minions": fleet.named(by_kind["file"].get(name, 0))}
        for name, (file, change) in sorted(compare.files.items())
        if not name[1].startswith("_") and (target == "*" or name in by_kind["file"])
    ]
    modules = [
        {"file": name, "change": change}
        for (_, name), (_, change) in sorted(compare.files.items())
        if name.startswith("_")
    ]
    affected = 0
    for (what, _), minions in seen.changes.items():
        affected |= minions if what not in ("failing", "no grains") else 0
    code = BROKEN if by_kind["broken"] else DIFFERENT if affected or files or modules else SAME
    return report(code) | {
        "minions": len(fleet.ids),
        "affected": affected.bit_count(),
        "unmasked": unmask,
        "broken": _problems(by_kind["broken"], fleet),
        "mended": _problems(by_kind["mended"], fleet),
        "not_compared": _problems(by_kind["failing"], fleet),
        "groups": groups,
        "state_files": files,
        "modules": modules,
        "without_grains": fleet.named(by_kind["no grains"].get(None, 0)),
    }


def report(code: int) -> dict[str, Any]:
    """A report with nothing in it yet."""
    lists = (
        "broken",
        "mended",
        "not_compared",
        "groups",
        "state_files",
        "modules",
        "without_grains",
    )
    result = {SAME: "same", DIFFERENT: "different", BROKEN: "broken"}[code]
    head = {"report": "diff", "result": result, "retcode": code, "minions": 0, "affected": 0}
    return head | {name: [] for name in lists}


def impossible(problems: Iterable[Problem]) -> dict[str, Any]:
    """The report on a merge that could not be made, or not be deployed."""
    return report(BROKEN) | {"broken": [{**each.facts(), "minions": []} for each in problems]}


def _problems(found: dict[Problem, int], fleet: Fleet) -> list[dict[str, Any]]:
    commonest = sorted(found, key=lambda problem: (-found[problem].bit_count(), problem))
    return [{**problem.facts(), "minions": fleet.named(found[problem])} for problem in commonest]


def _groups(seen: _Seen, fleet: Fleet) -> list[dict[str, Any]]:
    """Changes that reach the same minions stand together, the widest first."""
    shared = defaultdict(list)
    for change, minions in seen.changes.items():
        if change.what in ("added", "removed", "changed", "gained", "lost"):
            shared[minions].append(change)
    groups = []
    for minions in sorted(shared, key=lambda bits: (-bits.bit_count(), bits & -bits, bits)):
        changes = sorted(shared[minions], key=lambda change: (str(change.subject), change.what))
        keys = [change for change in changes if change.what not in ("gained", "lost")]
        groups.append(
            {
                "minions": fleet.named(minions),
                "pillar": [_key(change, seen.samples.get(change, {}), fleet) for change in keys],
                "states_gained": [name for what, name in changes if what == "gained"],
                "states_lost": [name for what, name in changes if what == "lost"],
            }
        )
    return groups


def _key(change: Change, pairs: dict[str, int], fleet: Fleet) -> dict[str, Any]:
    facts = {"key": key_name(change.subject), "path": change.subject, "change": change.what}
    if len(pairs) == 1:
        return facts | json.loads(*pairs)
    first = sorted(pairs, key=pairs.__getitem__)[:VALUES_KEPT]
    examples = [{"minion": fleet.ids[pairs[pair]], **json.loads(pair)} for pair in first]
    return facts | ({"examples": examples} if examples else {})


class _Comparison:
    def __init__(self, old: Tree, new: Tree, fleet: Fleet, unmask: bool) -> None:
        self._old, self._new = Compiler(old, fleet), Compiler(new, fleet)
        self._fleet, self._unmask = fleet, unmask
        self._before, self._after = _state_files(old), _state_files(new)
        self.files = dict(self._changed_files())
        self._reached = functools.cache(self._changed_files_of)

    def __call__(self, batch: range) -> _Seen:
        seen = _Seen()
        for number in batch:
            minion = self._fleet.ids[number]
            old, new = self._old.highstate(minion), self._new.highstate(minion)
            if not old.has_grains:
                seen.changes[Change("no grains", None)] |= 1 << number
            if failures := [*_failures(old, new)]:
                for change in failures:
                    seen.changes[change] |= 1 << number
                continue
            for change in self._state_changes(old, new):
                seen.changes[change] |= 1 << number
            for key, before, after in values.differences(old.pillar, new.pillar):
                what = "added" if before is ABSENT else "removed" if after is ABSENT else "changed"
                change = Change(what, values.names(key))
                seen.changes[change] |= 1 << number
                if self._unmask:
                    sides = {"old": before, "new": after}
                    pair = {side: value for side, value in sides.items() if value is not ABSENT}
                    seen.sample(change, json.dumps(values.plain(pair)), number)
        return _Seen(dict(seen.changes), dict(seen.samples))

    def origins(self, group: dict[str, Any]) -> list[dict[str, Any]]:
        """The group's keys, each with the place that changed it for the group's first minion."""
        sides = [(c, c.pillar(group["minions"][0], trace="keys")) for c in (self._old, self._new)]
        histories = [layers.History(outcome.trace) for _, outcome in sides]
        keys = []
        for key in group["pillar"]:
            before, after = (
                [(side.tree.short(layer.file), layer) for layer in history.of(key["path"])]
                for (side, _), history in zip(sides, histories, strict=True)
            )
            file, layer = layers.parting(before, after) or (None, None)
            keys.append({**key, "file": file, "line": layer and layer.line})
        return keys

    def _state_changes(self, old: Outcome, new: Outcome) -> Iterator[Change]:
        before = self._expanded(old.states, self._old.tree, self._before)
        after = self._expanded(new.states, self._new.tree, self._after)
        yield from (Change("gained", _label(state)) for state in after.keys() - before.keys())
        yield from (Change("lost", _label(state)) for state in before.keys() - after.keys())
        for state, exists in after.items():
            if not exists and before.get(state, True) and self._new.tree.knows_every_state:
                message = state_checks.no_such(self._after[state[0]], state[1])
                yield Change("broken", Problem("", 0, f"the top data fails: {message}"))
            if self.files:
                yield from (Change("file", name) for name in self._reached(state))

    def _expanded(
        self, states: list[State], tree: Tree, files: dict[str, StateFiles]
    ) -> dict[State, bool]:
        """Each SLS that the names and patterns stand for, and whether it exists."""
        found: dict[State, bool] = {}
        for env, name in states:
            env = "" if env == tree.env else env
            names = files.setdefault(env, _NO_FILES).names(name)
            found |= {(env, each): bool(names) for each in names or [name]}
        return found

    def _changed_files(self) -> Iterator[tuple[State, tuple[str, str]]]:
        for env in self._before.keys() | self._after.keys():
            before, after = (side.get(env, _NO_FILES) for side in (self._before, self._after))
            tops = {*state_checks.top_files(before, self._old.tree.opts)}
            tops |= {*state_checks.top_files(after, self._new.tree.opts)}
            # What a top file's change does is in the states gained and lost.
            for name in (before.paths.keys() | after.paths.keys()) - tops:
                old, new = before.paths.get(name), after.paths.get(name)
                if not new:
                    yield (env, name), (self._old.tree.short(old or name), "removed")
                elif not old or not _same_file(old, new):
                    yield (env, name), (self._new.tree.short(new), "changed" if old else "added")

    def _changed_files_of(self, state: State) -> list[State]:
        env, sls = state
        sides = (side.get(env, _NO_FILES) for side in (self._before, self._after))
        used = {(env, name) for side in sides for name in side.used([sls])}
        return sorted(used & self.files.keys())


_NO_FILES = StateFiles([])


def _state_files(tree: Tree) -> dict[str, StateFiles]:
    """By environment. That of the tree has no name, so that two branches can be compared."""
    roots = tree.roots("file_roots")
    others = {} if tree.pillarenv else {env: roots[env] for env in roots if env != tree.env}
    return {env: StateFiles(own) for env, own in {"": roots.get(tree.env, []), **others}.items()}


def _failures(old: Outcome, new: Outcome) -> Iterator[Change]:
    if new.errors and not old.errors:
        yield from (Change("broken", error) for error in new.errors)
    elif new.errors or new.doubts:
        yield from (Change("failing", error) for error in new.errors or new.doubts)
    elif old.errors or old.doubts:
        yield from (Change("mended", error) for error in old.errors or old.doubts)


def _label(state: State) -> str:
    return ":".join(filter(None, state))


def _same_file(old: str, new: str) -> bool:
    if not (os.path.isfile(old) and os.path.isfile(new)):
        return os.path.isfile(old) == os.path.isfile(new)
    return old == new or filecmp.cmp(old, new, shallow=False)
