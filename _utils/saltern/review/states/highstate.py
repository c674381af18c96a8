"""A minion's whole highstate: its SLS files joined as Salt joins them, and all that is wrong."""

import functools
import marshal
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from saltern.compat.compiler import states as salts
from saltern.errors import SalternError, suggestion
from saltern.pillar.jinja import failures
from saltern.pillar.sources.cache import Cache
from saltern.review.checking import state_checks
from saltern.review.checking.findings import ERRORS, Finding
from saltern.review.compile.compiler import Compiled
from saltern.review.problem import Problem
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import Tree
from saltern.review.states import chunks, managed, possible
from saltern.review.states import sls as sls_files
from saltern.review.states.chunks import Chunk, Link
from saltern.review.states.form import Flaw
from saltern.review.states.inputs.cases import Cases
from saltern.review.states.inputs.master import Master
from saltern.review.states.inputs.minion import Minion
from saltern.review.states.managed import Copy, Effects
from saltern.review.states.names import Names
from saltern.review.states.requisites import Requisites
from saltern.review.states.sls import Name, Sls, is_glob
from saltern.review.states.unknown import Unknown

# From this release, an `sls:` requisite also means what that SLS includes, and needs a state.
_INCLUDES_COUNT = 3008
# A whole highstate has the time of so many renders.
_DEADLINES = 5


@dataclass
class Highstate:
    """`sls` is in the order in which Salt reads them, each with the chain that included it."""

    minion: Minion
    sls: dict[Name, Sls] = field(default_factory=dict)
    included_from: dict[Name, tuple[Name, ...]] = field(default_factory=dict)
    # The same, in the order in which their states run.
    finished: list[Sls] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    effects: list[Effects] = field(default_factory=list)
    faults: list[Finding] = field(default_factory=list)
    unknown: list[Unknown] = field(default_factory=list)

    @functools.cached_property
    def names(self) -> Names:
        return Names(self.minion)

    @property
    def is_whole(self) -> bool:
        """Whether every SLS exists and renders, or is unknown."""
        return all(each.file and not each.faults for each in self.finished)

    @property
    def has_errors(self) -> bool:
        return any(kind in ERRORS for kind, _ in self.faults)

    def findings(self, unmask: bool = False) -> list[Finding]:
        """The faults, in words that hold no pillar value."""
        found = (
            Finding(kind, problem._replace(message=self.names.in_text(problem.message, unmask)))
            for kind, problem in dict.fromkeys(self.faults)
        )
        return list(dict.fromkeys(found))

    def questions(self) -> Iterator[tuple[Name, Any]]:
        """Each SLS with the questions that it asked, and again with those of each of its states."""
        yield from ((name, sls.asked) for name, sls in self.sls.items())
        yield from ((c.sls, own.asked) for c, own in zip(self.chunks, self.effects, strict=True))

    def might_hold(self, module: str, target: str) -> bool:
        """Whether an unknown SLS might have what a requisite names."""
        files = self.minion.master.files
        return any(
            possible.of(files.states(env), sls).might_hold(module, target)
            or (module == "sls" and (env, target) in self.included_from[env, sls])
            for (env, sls), each in self.sls.items()
            if each.unknown
        )

    def contents(self, file: str | Copy) -> str:
        return file if isinstance(file, str) else self.minion.master.files.contents(*file)

    def requisites(self) -> Requisites:
        counts = self.minion["release",] >= _INCLUDES_COUNT
        chains = self.included_from.items()
        within = {name: [sls for _, sls in (name, *chain * counts)] for name, chain in chains}
        return Requisites(self.chunks, within)

    def high(self) -> dict[str, Any]:
        """A copy of its high data, before any `extend`."""
        states = {name: body for each in self.sls.values() for name, body in each.high.items()}
        states["__extend__"] = [more for each in self.sls.values() for more in each.extends]
        states["__exclude__"] = [more for each in self.sls.values() for more in each.excludes]
        return marshal.loads(marshal.dumps(states, 2))

    def place(self, name: Name, flaw: Flaw) -> Finding:
        """What an `extend` added is found in the file that added it."""
        own = self.sls[name]
        candidates = (own, *(each for each in self.sls.values() if each.extends))
        return next((each for each in candidates if each.line(*flaw.words)), own).finding(flaw)


def uncompiled(error: Exception) -> Finding:
    cause = f"Salt cannot compile these states: {failures.explain(error, '').cause}"
    return Finding("malformed", Problem("", 0, cause))


class Renderer:
    """Use it inside `workers` only. Renderers with the same `cases` share their work."""

    def __init__(self, tree: Tree, fleet: Fleet, cases: Cases | None = None) -> None:
        salts.compiles_in_steps.require()
        self.master, self.cases = Master(tree, fleet), cases or Cases()
        self._linked: Cache[list[tuple[Name, Flaw]]] = Cache(16)
        self._absent = functools.cache(self._no_such)
        self._place = functools.lru_cache(4096)(Sls.finding)

    def highstate(
        self, compiled: Compiled, names: Iterable[Name] | None = None, *, joined: bool = True
    ) -> Highstate:
        """The states of the top data, or else of these SLS. Unless `joined`, each is by itself."""
        try:
            with self.master.deadline(times=_DEADLINES):
                run = self.read(compiled, names)
                if not joined:
                    return self._examine(run)
                if any(each.reaches_out for each in run.finished):
                    self._extend(run)
                self._find_conflicts(run)
                if run.is_whole:
                    self._link(run)
                return self._examine(run)
        except Exception as error:
            # A claim can shape a minion's states, and must not end the run for the others.
            if type(error) is SalternError:
                raise
            return Highstate(Minion(self.master, compiled), faults=[uncompiled(error)])

    def read(self, compiled: Compiled, names: Iterable[Name] | None) -> Highstate:
        """The first step alone, which renders no managed file."""
        run = Highstate(Minion(self.master, compiled))
        for name in self.assigned(compiled, names):
            if not self._read(run, name, ()).file:
                problem = self._absent(*name)
                unplaced = Problem("", 0, problem.message)
                run.faults.append(Finding("no-state", problem if names is None else unplaced))
        for each in run.finished:
            run.chunks += each.chunks
            run.faults += each.faults
            run.unknown += [each.unknown] if each.unknown else []
        return run

    def assigned(self, compiled: Compiled, names: Iterable[Name] | None = None) -> list[Name]:
        """The SLS of the top data, or else these, with each glob spelt out."""
        return [
            (env, name)
            for env, pattern in (compiled.states if names is None else names)
            for name in (is_glob(pattern) and self.master.files.states(env).names(pattern))
            or [pattern]
        ]

    def _examine(self, run: Highstate) -> Highstate:
        gathered = [c.low.get("filename") for c in run.chunks if c.function == "file.accumulated"]
        get, minion = self.cases.get, run.minion
        run.effects = [
            get(minion, managed.examine, c.frozen, c.name in gathered) for c in run.chunks
        ]
        for chunk, effects in zip(run.chunks, run.effects, strict=True):
            if effects.flaws or effects.stops:
                self._report(run, chunk, effects)
        return run

    def _read(self, run: Highstate, name: Name, chain: tuple[Name, ...]) -> Sls:
        if name not in run.sls:
            sls = run.sls[name] = self.cases.get(run.minion, sls_files.render, *name)
            run.included_from[name] = chain
            for other, written in sls.includes.items():
                if not self._read(run, other, (name, *chain)).file:
                    flaw = Flaw(("include", written), self._absent(*other).message, "no-state")
                    run.faults.append(self._place(sls, flaw))
            run.finished.append(sls)
        return run.sls[name]

    def _no_such(self, env: str, sls: str) -> Problem:
        """At the place in the top file, for an SLS that is assigned there."""
        files = self.master.files.states(env)
        file, line = state_checks.top_entry(files, self.master.opts, sls)
        return Problem(self.master.files.tree.short(file), line, state_checks.no_such(files, sls))

    def _report(self, run: Highstate, chunk: Chunk, effects: Effects) -> None:
        run.faults += [run.place(chunk.sls, flaw) for flaw in effects.flaws]
        for path, (problem, is_unknown) in effects.stops.items():
            if not problem.file:
                problem = self._place(
                    run.sls[chunk.sls], Flaw((chunk.id,), problem.message)
                ).problem
            if is_unknown:
                run.unknown.append(Unknown(chunk.sls[1], path, problem.message, *problem[:2]))
            else:
                run.faults.append(Finding("bad-template", problem))

    def _extend(self, run: Highstate) -> None:
        """Apply `extend`, `use` and `exclude`."""
        high = run.high()
        for extension in high.pop("__extend__"):
            for name, body in extension.items():
                module = next((key for key in body if not key.startswith("__")), None)
                if not module or salts.extend(high, name, body) or not run.is_whole:
                    continue
                if not run.might_hold(module, name):
                    message = f"extend names `{module}: {name}`, which is not in the highstate."
                    flaw = Flaw(("extend", name), message + suggestion(name, high), "bad-requisite")
                    run.faults.append(self._place(run.sls[body["__env__"], body["__sls__"]], flaw))
        salts.use_and_exclude(high)
        same = {n for each in run.finished for n, body in each.high.items() if high.get(n) == body}
        run.chunks = [chunk for chunk in run.chunks if chunk.id in same]
        run.chunks += [
            c for name in high if name not in same for c in chunks.of_state(name, high[name])
        ]

    def _find_conflicts(self, run: Highstate) -> None:
        ids = [name for each in run.finished for name in each.high]
        owners: dict[str, Sls] = {}
        for sls in run.finished if len(ids) > len(set(ids)) else ():
            for name in sls.high:
                if (first := owners.setdefault(name, sls)) is not sls:
                    message = f"the ID {name!r} is also in {first.file}:{first.line(name) or 1}"
                    run.faults.append(self._place(sls, Flaw((name,), message, "conflict")))

    def _link(self, run: Highstate) -> None:
        shape: tuple[Any, ...] = run.minion["release",], *(each.shape for each in run.sls.values())
        if any(each.reaches_out for each in run.finished):
            shape += (marshal.dumps(sls_files.shape_of(run.chunks), 2),)
        if (flaws := self._linked.get(shape)) is None:
            flaws = list(run.requisites().flaws(functools.partial(self._is_excused, run)))
            self._linked.put(shape, flaws, 200 * len(run.chunks))
        run.faults += [run.place(*each) for each in flaws]

    def _is_excused(self, run: Highstate, link: Link) -> bool:
        if link.module == "sls":
            is_rendered = any(name == link.target for _, name in run.sls)
            if is_rendered if run.minion["release",] < _INCLUDES_COUNT else is_glob(link.target):
                return True
        # Salt follows these before it takes out what is excluded.
        if link.how.endswith("_in") and any(each.excludes for each in run.finished):
            return True
        return run.might_hold(link.module, link.target)
