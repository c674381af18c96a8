"""What a tree gives one minion: its pillar and its states, or why it gives none."""

import contextlib
import copy
import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from saltern.pillar import PillarError
from saltern.pillar.tracing.trace import Trace, tracing
from saltern.review.compile import loaders
from saltern.review.compile.pillars import Pillars
from saltern.review.compile.tops import State, Tops
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import Tree

_MISSING_NAME = re.compile(r"UndefinedError|KeyError")
_MINIONS_FUNCTION = re.compile(r"UndefinedError: .*Loader object' has no attribute '([\w.]+)'")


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
class Outcome:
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

    def __init__(self, tree: Tree, fleet: Fleet) -> None:
        self.tree, self._fleet = tree, fleet
        self._pillars: dict[str, Pillars] = {}
        self._tops: Tops | None = None

    def pillar(self, minion: str, trace: Literal["files", "keys"] | None = None) -> Outcome:
        outcome = Outcome(*self._fleet.grains(minion))
        pillars = self._pillars_for(outcome.grains)
        with tracing(keys=trace == "keys") if trace else contextlib.nullcontext() as record:
            # A template may change its grains, which the minion would never learn of.
            outcome.pillar, errors = pillars.compile(self._fleet.grains(minion)[0])
        outcome.trace = record or outcome.trace
        self._file(errors, outcome)
        return outcome

    def highstate(self, minion: str, trace: Literal["files"] | None = None) -> Outcome:
        """Pillar, then the top file, which Salt does not read over a broken pillar."""
        outcome = self.pillar(minion, trace)
        if not outcome.errors and not outcome.doubts:
            self._tops = self._tops or Tops(self.tree, copy.deepcopy(outcome.grains))
            outcome.states, errors = self._tops.states(outcome.grains, outcome.pillar)
            for error in errors:
                if call := _MINIONS_FUNCTION.match(error.cause):
                    error.cause = f"the top file calls {call[1]}, which only the minion can answer"
                self._file([error], outcome, doubtful=bool(call))
        return outcome

    def unavailable(self) -> list[str]:
        """The configured external pillars that did not load."""
        return next(iter(self._pillars.values())).unavailable() if self._pillars else []

    def problem(self, file: str | None, line: int | None, message: str) -> Problem:
        return Problem(self.tree.short(file or ""), line or 0, self.tree.short(message))

    def _file(self, errors: list[PillarError], outcome: Outcome, *, doubtful: bool = False) -> None:
        for error in errors:
            cause = error.cause.replace(repr(outcome.grains["id"]), "<minion id>")
            may_be_grain = not outcome.has_grains and _MISSING_NAME.match(cause)
            found = outcome.doubts if doubtful or may_be_grain else outcome.errors
            if (problem := self.problem(error.file, error.line, cause)) not in found:
                found.append(problem)

    def _pillars_for(self, grains: dict[str, Any]) -> Pillars:
        system = loaders.system(grains)
        if system not in self._pillars:
            own = copy.deepcopy(grains)
            self._pillars[system] = Pillars(self.tree.opts, own, self.tree.pillarenv)
        return self._pillars[system]
