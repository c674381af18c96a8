"""One minion after another in two trees, and what differs for each."""

import functools
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from saltern.pillar.tracing.trace import ABSENT
from saltern.review import verdict
from saltern.review.checking import findings, state_checks
from saltern.review.compile.compiler import Compiled, Compiler, State
from saltern.review.diffing import state_changes
from saltern.review.explaining import layers
from saltern.review.pillar_values import as_typed, differences, plain, same
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.state_files import StateFiles, is_same
from saltern.review.sources.tree import Tree
from saltern.review.states.highstate import Highstate, Renderer
from saltern.review.states.inputs import file_server
from saltern.review.verdict import Summary

VALUES_KEPT = 3


class Change(NamedTuple):
    """What is so for some minions: a key added, a state lost, a file used, an error that is new."""

    what: str
    subject: Any


@dataclass
class Seen:
    """A set of minions is a number with one bit for each."""

    changes: dict[Change, int] = field(default_factory=lambda: defaultdict(int))
    # With `unmask`, the first few pairs of values as JSON, each with the first minion to have it.
    samples: dict[Change, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    before: dict[str, Summary] = field(default_factory=dict)
    after: dict[str, Summary] = field(default_factory=dict)

    def add(self, other: "Seen") -> None:
        self.before |= other.before
        self.after |= other.after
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


class Comparison:
    def __init__(self, old: Tree, new: Tree, fleet: Fleet, unmask: bool) -> None:
        self._old, self._new = Compiler(old, fleet), Compiler(new, fleet)
        self._fleet, self._unmask = fleet, unmask
        self._before, self._after = _state_files(old), _state_files(new)
        self.files = dict(self._changed_files())
        self._used = functools.cache(self._changed_files_of)
        self._read = functools.lru_cache(2**16)(self._files_read)
        first = Renderer(old, fleet)
        self._renderers = first, Renderer(new, fleet, first.cases)

    def __call__(self, batch: range) -> Seen:
        seen = Seen()
        for number in batch:
            minion = self._fleet.ids[number]
            old, new = (side.highstate(minion, "files") for side in (self._old, self._new))
            if not old.has_grains:
                seen.changes[Change("no grains", None)] |= 1 << number
            if failures := [*_failures(old, new)]:
                for change in failures:
                    seen.changes[change] |= 1 << number
                continue
            was, now = self._old.summary(old), self._new.summary(new)
            seen.before[minion], seen.after[minion] = was, now
            for problem in verdict.new_bad_settings(was, now):
                seen.changes[Change("broken", problem)] |= 1 << number
            for change in self._state_changes(old, new):
                seen.changes[change] |= 1 << number
            for key, before, after in differences(old.pillar, new.pillar):
                if self._is_same_path(before, after):
                    continue
                what = "added" if before is ABSENT else "removed" if after is ABSENT else "changed"
                change = Change(what, as_typed(key))
                seen.changes[change] |= 1 << number
                if self._unmask:
                    sides = {"old": before, "new": after}
                    pair = {side: value for side, value in sides.items() if value is not ABSENT}
                    seen.sample(change, json.dumps(plain(pair)), number)
        return Seen(dict(seen.changes), dict(seen.samples), seen.before, seen.after)

    def origins(self, group: dict[str, Any]) -> list[dict[str, Any]]:
        """The group's keys, each with the place that changed it for the group's first minion."""
        sides = [(c, c.pillar(group["minions"][0], trace="keys")) for c in (self._old, self._new)]
        histories = [layers.History(result.trace) for _, result in sides]
        keys = []
        for key in group["pillar"]:
            before, after = (
                [(side.tree.short(layer.file), layer) for layer in history.of(key["path"])]
                for (side, _), history in zip(sides, histories, strict=True)
            )
            file, layer = layers.parting(before, after) or (None, None)
            keys.append({**key, "file": file, "line": layer and layer.line})
        return keys

    def _is_same_path(self, before: Any, after: Any) -> bool:
        """A value made from `basedir` or `tmpldir` names the checkout, which always differs."""
        if not (isinstance(before, str) and isinstance(after, str) and "/" in before):
            return False
        return self._old.tree.short(f"{before}/") == self._new.tree.short(f"{after}/")

    def _state_changes(self, old: Compiled, new: Compiled) -> Iterator[Change]:
        before = self._expanded(old.states, self._old.tree, self._before)
        after = self._expanded(new.states, self._new.tree, self._after)
        yield from (Change("gained", _label(state)) for state in after - before)
        yield from (Change("lost", _label(state)) for state in before - after)
        was, now = (
            own.highstate(side) for own, side in zip(self._renderers, (old, new), strict=True)
        )
        yield from self._reached_by(was, now, old.pillar, new.pillar)
        yield from (
            Change("unknown", now.names.of_unknown(each, self._unmask)) for each in now.unknown
        )
        faults = was.findings(), now.findings()
        yield from (Change("broken", problem) for problem in verdict.new_faults(*faults))
        stops = [[p for kind, p in side if findings.stops_highstate(kind)] for side in faults]
        if stops[0]:
            yield from (
                Change("failing" if stops[1] else "mended", p) for p in stops[1] or stops[0]
            )
        elif not stops[1]:
            yield from (Change(*each) for each in state_changes.between(was, now, self._unmask))

    def _reached_by(self, was: Highstate, now: Highstate, *pillars: Any) -> Iterator[Change]:
        """The changed files that the minion uses, and whether an unknown SLS has new input."""
        for tree, run in ((self._old.tree, was), (self._new.tree, now)):
            for asked in {asked for _, asked in run.questions()} if self.files else ():
                yield from (Change("file", name) for name in self._read(tree.env, asked))
            unrendered = [name for name, sls in run.sls.items() if sls.unknown or sls.faults]
            for env, sls in unrendered:
                used = self._used(("" if env == tree.env else env, sls)) if self.files else []
                yield from (Change("file", name) for name in used)
                own = sls.partition(".")[0]
                if used or not same(*(pillar.get(own) for pillar in pillars)):
                    yield Change("maybe", None)

    def _files_read(self, own_env: str, asked: Any) -> list[State]:
        questions = file_server.about_files(asked)
        return [
            (env, name)
            for env, name in self.files
            if any(file_server.touches(each, [(env or own_env, name)]) for each in questions)
        ]

    def _expanded(
        self, states: list[State], tree: Tree, files: dict[str, StateFiles]
    ) -> set[State]:
        """Each SLS that the names and patterns stand for."""
        found: set[State] = set()
        for env, name in states:
            env = "" if env == tree.env else env
            found |= {
                (env, each) for each in files.setdefault(env, _NO_FILES).names(name) or [name]
            }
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
                elif not old or not is_same(old, new):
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


def _failures(old: Compiled, new: Compiled) -> Iterator[Change]:
    if new.errors and not old.errors:
        yield from (Change("broken", error) for error in new.errors)
    elif new.errors or new.doubts:
        yield from (Change("failing", error) for error in new.errors or new.doubts)
    elif old.errors or old.doubts:
        yield from (Change("mended", error) for error in old.errors or old.doubts)


def _label(state: State) -> str:
    return ":".join(filter(None, state))
