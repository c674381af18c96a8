"""What a tree gives one minion: its pillar and its states, or why it gives none."""

import contextlib
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from saltern.compat.compiler.pillars import Compilers
from saltern.compat.compiler.tops import Tops
from saltern.pillar import PillarError
from saltern.pillar.jinja import failures
from saltern.pillar.tracing.trace import Trace, tracing
from saltern.review.compile import clock, salt_pillar
from saltern.review.compile.watcher import Watcher
from saltern.review.explaining import layers
from saltern.review.pillar_values import size
from saltern.review.problem import Problem
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import Tree, top_file
from saltern.review.verdict import Summary

_MISSING_NAME = re.compile(r"UndefinedError|KeyError")
_MINIONS_FUNCTION = re.compile(r"UndefinedError: .*Loader object' has no attribute '([\w.]+)'")

# An environment and an SLS name, as the top data spells them.
State = tuple[str, str]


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
    # Each source of pillar, and whether it added anything.
    sources: dict[str, bool] = field(default_factory=dict)
    tried: bool = True


class Compiler:
    """Use it inside `workers` only: it runs the tree's templates and modules."""

    def __init__(self, tree: Tree, fleet: Fleet, *, reuse: bool = True) -> None:
        self.tree, self._fleet = tree, fleet
        self._salt = Compilers(tree.opts, tree.pillarenv, reuse)
        self._tops: Tops | None = None
        self._clock = clock.Clock(tree.opts)
        self._settings = salt_pillar.defaults(tree)
        self._places: dict[tuple[Any, ...], list[Problem]] = {}

    def pillar(self, minion: str, trace: Literal["files", "keys"] | None = None) -> Compiled:
        result = Compiled(*self._fleet.grains(minion))
        if self._clock.is_spent:
            result.errors, result.tried = [Problem("", 0, clock.GAVE_UP)], False
            return result
        # A template may change its grains, which the minion would never learn of.
        self._last = self._salt.of(self._fleet.grains(minion)[0], {})
        with tracing(keys=trace == "keys") if trace else contextlib.nullcontext() as record:
            watcher = Watcher(self.tree.opts)
            result.pillar, errors = self._in_time(watcher, lambda: watcher.pillar(self._last))
        result.trace, result.sources = record or result.trace, watcher.sources
        self._file(errors, result)
        return result

    def highstate(self, minion: str, trace: Literal["files"] | None = None) -> Compiled:
        """Pillar, then the top file, which Salt does not read over a broken pillar."""
        return self.top(self.pillar(minion, trace))

    def top(self, result: Compiled) -> Compiled:
        tree, watcher = self.tree, Watcher(self.tree.opts)
        if result.errors or result.doubts:
            return result
        if not self._tops:
            roots, top = tree.roots("file_roots"), top_file(tree.opts)
            self._tops = Tops(tree.opts, roots, top, tree.pillarenv, self._salt.reuse)
        try:
            found, faults = self._in_time(
                watcher, functools.partial(self._tops.states, result.grains, result.pillar, watcher)
            )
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

    def summary(self, result: Compiled) -> Summary:
        return Summary(
            [*result.errors],
            self.bad_settings(result),
            None if result.errors or result.doubts else size(result.pillar),
            [name for name, gave in result.sources.items() if gave],
            [name for name, gave in result.sources.items() if not gave],
            salt_pillar.pending_options(result.pillar, self.tree.opts),
            result.tried,
        )

    def bad_settings(self, result: Compiled) -> list[Problem]:
        """Their places cost a slow compile, so minions with the same faults share the first's."""
        faults = tuple(salt_pillar.faults(result.pillar, self._settings) if self._settings else ())
        if faults and faults not in self._places:
            history = layers.History(self.pillar(result.grains["id"], trace="keys").trace)
            setters = [(layers.winner(history.of(key)), message) for key, message in faults]
            self._places[faults] = [
                self.problem(layer.file, layer.line, message) if layer else Problem("", 0, message)
                for layer, message in setters
            ]
        return self._places.get(faults, [])

    def unavailable(self) -> set[str]:
        """After a compile: the external pillars that Salt skipped, telling only its log."""
        entries = self.tree.opts.get("ext_pillar") or []
        names = {name for entry in entries if isinstance(entry, dict) for name in entry}
        return {name for name in names if name not in self._last.ext_pillars}

    def problem(self, file: str | None, line: int | None, message: str) -> Problem:
        return Problem(self.tree.short(file or ""), line or 0, self.tree.short(message))

    def _in_time(self, watcher: Watcher, step: Callable[[], tuple[Any, Any]]) -> tuple[Any, Any]:
        """`step` returns its data and its errors."""
        try:
            with self._clock.running():
                return step()
        except PillarError as error:
            # It may have been stopped in the middle of loading a module.
            self._salt = Compilers(self.tree.opts, self.tree.pillarenv, self._salt.reuse)
            self._tops = None
            watcher.errors = [error]
            return {}, watcher.errors

    def _file(self, errors: list[PillarError], result: Compiled, *, doubtful: bool = False) -> None:
        for error in errors:
            cause = error.cause.replace(repr(result.grains["id"]), "<minion id>")
            may_be_grain = not result.has_grains and _MISSING_NAME.match(cause)
            found = result.doubts if doubtful or may_be_grain else result.errors
            if (problem := self.problem(error.file, error.line, cause)) not in found:
                found.append(problem)
