"""Why this value: the layers, the reasons for their files, and the references."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any

from saltern.pillar.errors import key_name
from saltern.pillar.tracing.trace import ABSENT, Load, Touch
from saltern.review.compile import workers
from saltern.review.compile.compiler import Compiled, Compiler
from saltern.review.explaining import layers
from saltern.review.explaining.layers import History, Names
from saltern.review.pillar_values import as_typed, dig, leaves, parse_key, shown
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import Tree

FOUND, NOT_FOUND, BROKEN = 0, 1, 3
NEAREST = 5


def explain(
    tree: Tree, fleet: Fleet, minion: str, key: str | None = None, *, unmask: bool = False
) -> dict[str, Any]:
    """The story of one key or, with none, the files that the minion loads."""
    fleet.require(minion)

    def work() -> dict[str, Any]:
        result = Compiler(tree, fleet).pillar(minion, trace="keys")
        errors = [error.facts() for error in result.errors + result.doubts]
        story = _Story(tree, result, unmask)
        facts = story.files() if key is None or errors else story.key(key)
        return {
            "report": "explain",
            "minion": minion,
            "env": tree.env,
            "errors": errors,
            **facts,
            "without_grains": [] if result.has_grains else [minion],
            "retcode": BROKEN if errors else FOUND if facts.get("found", True) else NOT_FOUND,
        }

    return workers.apart(work)


class _Story:
    def __init__(self, tree: Tree, result: Compiled, unmask: bool) -> None:
        self._tree, self._outcome, self._unmask = tree, result, unmask
        self._history = History(result.trace)
        self._reasons: dict[str, list[list[dict[str, Any]]]] = {}
        self._note_reasons(result.trace.loads, None, [])

    def files(self) -> dict[str, Any]:
        misses = self._outcome.trace.misses
        missing = [{"name": miss.name, **self._place(miss.file, miss.line)} for miss in misses]
        return {"files": [*map(self._branch, self._outcome.trace.loads)], "missing": missing}

    def key(self, text: str) -> dict[str, Any]:
        pillar = self._outcome.pillar
        key = parse_key(text, pillar)
        value, found = dig(pillar, key), self._history.of(key)
        facts = {"key": text, "found": value is not ABSENT, "unmasked": self._unmask}
        facts |= self._shown(value=value)
        facts["layers"] = [self._layer(key, layer, found[:n]) for n, layer in enumerate(found)]
        facts["references"] = [
            {
                "key": key_name(step.key),
                "target": key_name(step.target),
                **self._origin(as_typed(step.target)),
                **self._shown(value=dig(pillar, as_typed(step.target))),
            }
            for step in self._history.references(key)
        ]
        if isinstance(value, Mapping) and value:
            facts["below"] = [
                {
                    "key": key_name(rest),
                    **self._shown(value=leaf),
                    **self._origin(key + as_typed(rest)),
                }
                for rest, leaf in leaves(value)
            ]
        if value is ABSENT and not found:
            facts["nearest"] = _nearest(key, pillar)
        return facts

    def _layer(self, key: Names, touch: Touch, earlier: list[Touch]) -> dict[str, Any]:
        # A file may be loaded more than once.
        turn = sum(each.file == touch.file for each in earlier)
        reasons = self._reasons.get(touch.file, [[]])
        facts = {
            **self._place(touch.file, touch.line),
            "action": touch.action,
            "strategy": touch.strategy,
            "loaded_by": reasons[min(turn, len(reasons) - 1)],
            **self._shown(previous=touch.previous, value=touch.value),
        }
        if touch.action == "merge":
            facts["keys"] = self._history.below(key, touch.file, turn)
        if touch.action in ("replace", "remove", "keep") and (last := layers.winner(earlier)):
            facts["earlier"] = self._place(last.file, last.line)
            facts["earlier_layer"] = next(n for n, each in enumerate(earlier, 1) if each is last)
        return facts

    def _origin(self, key: Names) -> dict[str, Any]:
        last = layers.winner(self._history.of(key))
        return self._place(last.file, last.line) if last else {"file": None, "line": None}

    def _shown(self, **named: Any) -> dict[str, Any]:
        present = {name: value for name, value in named.items() if value is not ABSENT}
        return {name: shown(value, self._unmask) for name, value in present.items()}

    def _place(self, file: str, line: int | None) -> dict[str, Any]:
        return {"file": self._tree.short(file), "line": line}

    def _branch(self, load: Load) -> dict[str, Any]:
        facts = {"file": self._tree.short(load.file), "why": load.why, "detail": load.detail}
        # A macro that is imported again and again is one file.
        children = {(c.file, c.why == "import" or n): c for n, c in enumerate(load.children, 2)}
        return {**facts, "line": load.line, "loads": [*map(self._branch, children.values())]}

    def _note_reasons(
        self, loads: list[Load], parent: Load | None, chain: list[dict[str, Any]]
    ) -> None:
        """For each load of a file, the steps that led to it, the nearest first."""
        for load in loads:
            place = self._place(parent.file, load.line) if parent else {"file": None, "line": None}
            step = {"why": load.why, "detail": load.detail, **place}
            # That a top file is one goes without saying, once its line is named.
            steps = [step, *(each for each in chain if each["file"] or each["why"] == "mapping")]
            if load.why != "import":
                self._reasons.setdefault(load.file, []).append(steps)
            self._note_reasons(load.children, load, steps)


def _nearest(key: Names, pillar: Mapping[str, Any]) -> list[str]:
    """Keys with a like spelling, then those with the same last name, then the key's siblings."""
    known = list(_every_key(pillar, ()))
    spelt = difflib.get_close_matches(":".join(key), [*map(":".join, known)], NEAREST, 0.75)
    moved = [":".join(other) for other in known if other[-1].lower() == key[-1].lower()]
    parent = key[:-1]
    while parent and dig(pillar, parent) is ABSENT:
        parent = parent[:-1]
    beside = [":".join(other) for other in known if other[:-1] == parent] or [":".join(parent)]
    return [name for name in dict.fromkeys(spelt + moved or beside) if name][:NEAREST]


def _every_key(data: Any, key: Names) -> Iterator[Names]:
    for name, value in data.items() if isinstance(data, Mapping) else ():
        yield (*key, str(name))
        yield from _every_key(value, (*key, str(name)))
