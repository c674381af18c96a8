"""What a tree gives one minion: its pillar and its states, or why it gives none."""

import contextlib
import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from saltern.compat.compiler.pillars import Compilers
from saltern.compat.compiler.tops import Tops
from saltern.pillar import PillarError
from saltern.pillar.jinja import failures
from saltern.pillar.tracing.trace import Trace, tracing
from saltern.review.compile.watcher import Watcher
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import Tree, top_file

_MISSING_NAME = re.compile(r"UndefinedError|KeyError")
_MINIONS_FUNCTION = re.compile(r"UndefinedError: .*Loader object' has no attribute '([\w.]+)'")

# An environment and an SLS name, as the top data spells them.
State = tuple[str, str]


class Problem(NamedTuple):
    """Something wrong at a place, in words that hold no value and suit many minions at once."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.message}" if place else self.message

    def facts(self) -> dict[str, Any]:
        return {"file": self.file or None, "line": self.line or None, "message": self.message}


@dataclass
class Compiled:
    """`doubts` are failures that may be due only to what is not known here, such as a grain."""

    grains: dict[str, Any]
    has_grains: bool
    pillar: dict[str, Any] = field(default_factory=dict)
    states: list[State] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    doubts: list[Problem] = field(default_factory=list)
    trace: Trace = field(default_factory=Trace)


class Compiler:
    """Use it inside `workers` only: it runs the tree's templates and modules."""

    def __init__(self, tree: Tree, fleet: Fleet, *, reuse: bool = True) -> None:
        self.tree, self._fleet = tree, fleet
        self._salt = Compilers(tree.opts, tree.pillarenv, reuse)
        self._tops: Tops | None = None

    def pillar(self, minion: str, trace: Literal["files", "keys"] | None = None) -> Compiled:
        result = Compiled(*self._fleet.grains(minion))
        # A template may change its grains, which the minion would never learn of.
        self._last = self._salt.of(self._fleet.grains(minion)[0], {})
        with tracing(keys=trace == "keys") if trace else contextlib.nullcontext() as record:
            result.pillar, errors = Watcher(self.tree.opts).pillar(self._last)
        result.trace = record or result.trace
        self._file(errors, result)
        return result

    def highstate(self, minion: str, trace: Literal["files"] | None = None) -> Compiled:
        """Pillar, then the top file, which Salt does not read over a broken pillar."""
        result, tree, watcher = self.pillar(minion, trace), self.tree, Watcher(self.tree.opts)
        if result.errors or result.doubts:
            return result
        if not self._tops:
            roots, top = tree.roots("file_roots"), top_file(tree.opts)
            self._tops = Tops(tree.opts, roots, top, tree.pillarenv, self._salt.reuse)
        try:
            found, faults = self._tops.states(result.grains, result.pillar, watcher)
        except Exception as error:
            cause = failures.explain(error, "").cause
            found, faults = {}, [f"Salt cannot use this top file: {cause}"]
        pairs = ((env, name) for env in found for name in found[env] if isinstance(name, str))
        result.states = list(dict.fromkeys(pairs))
        for each in watcher.errors or [PillarError(fault, watcher.top_file) for fault in faults]:
            if call := _MINIONS_FUNCTION.match(each.cause):
                each.cause = f"the top file calls {call[1]}, which only the minion can answer"
            self._file([each], result, doubtful=bool(call))
        return result

    def unavailable(self) -> set[str]:
        """After a compile: the external pillars that Salt skipped, telling only its log."""
        entries = self.tree.opts.get("ext_pillar") or []
        names = {name for entry in entries if isinstance(entry, dict) for name in entry}
        return {name for name in names if name not in self._last.ext_pillars}

    def problem(self, file: str | None, line: int | None, message: str) -> Problem:
        return Problem(self.tree.short(file or ""), line or 0, self.tree.short(message))

    def _file(self, errors: list[PillarError], result: Compiled, *, doubtful: bool = False) -> None:
        for error in errors:
            cause = error.cause.replace(repr(result.grains["id"]), "<minion id>")
            may_be_grain = not result.has_grains and _MISSING_NAME.match(cause)
            found = result.doubts if doubtful or may_be_grain else result.errors
            if (problem := self.problem(error.file, error.line, cause)) not in found:
                found.append(problem)
