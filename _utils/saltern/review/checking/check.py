"""Is it safe to merge: compile every minion, then read the tree for what no compile shows."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from saltern import platforms
from saltern.common.options import option
from saltern.pillar import reclass
from saltern.pillar.tracing.trace import Quirk
from saltern.review.checking import deploy_checks, findings, state_checks, targets, typed_yaml
from saltern.review.checking.deploy_checks import Proposal
from saltern.review.checking.findings import ERRORS, Finding
from saltern.review.compile import workers
from saltern.review.compile.compiler import Compiled, Compiler
from saltern.review.sources import outline, state_files
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.outline import UNKNOWN
from saltern.review.sources.state_files import StateFiles
from saltern.review.sources.tree import Tree
from saltern.review.states import unknown
from saltern.review.states.highstate import Renderer
from saltern.review.states.unknown import Unknown

_EXCUSE = re.compile(r"#\s*saltern:\s*ignore\b")
_ALSO_RENDERED = ("no-file", "no-state", "bad-header")
_TOPS = ("top", "config")
_DATA = (".sls", ".yml", ".yaml")


@dataclass
class _Seen:
    """What the compiles showed. A set of minions is a number with one bit for each."""

    found: dict[Finding, int] = field(default_factory=lambda: defaultdict(int))
    unknown: dict[Unknown, int] = field(default_factory=lambda: defaultdict(int))
    loaded: set[str] = field(default_factory=set)
    # Each top file and config, and which of the two it is.
    tops: dict[str, str] = field(default_factory=dict)
    site_platforms: set[str] = field(default_factory=set)
    without_grains: int = 0

    def add(self, other: "_Seen") -> None:
        for finding, minions in other.found.items():
            self.found[finding] |= minions
        for each, minions in other.unknown.items():
            self.unknown[each] |= minions
        self.loaded |= other.loaded
        self.tops |= other.tops
        self.site_platforms |= other.site_platforms
        self.without_grains |= other.without_grains


def check(
    tree: Tree,
    fleet: Fleet,
    ignore: Collection[str] = (),
    *,
    strict: bool = False,
    proposal: Proposal | None = None,
) -> dict[str, Any]:
    """The findings, each with the minions that it concerns. `strict` fails on warnings too."""
    findings.require_ignorable(ignore)
    states = {env: StateFiles(roots) for env, roots in tree.roots("file_roots").items()}
    seen = _Seen()
    for batch in workers.spread(_Inspector(tree, fleet, states), len(fleet.ids), "Checked"):
        seen.add(batch)
    found = defaultdict(int, seen.found)
    places = {finding.problem[:2] for finding in found if finding.problem.line}
    for kind, (file, line, message) in _read(tree, fleet, states, seen):
        is_repeat = kind in _ALSO_RENDERED and (tree.short(file), line) in places
        # A formula's style is its authors' business.
        is_theirs = kind in ("no-header", "quirk") and tree.short(file).startswith("formulas/")
        if not (is_repeat or is_theirs) and (kind in ERRORS or not _is_excused(file, line)):
            found[findings.at(kind, tree.short(file), line, message)] |= 0
    found |= _deploy_findings(proposal or Proposal(), fleet, seen)
    listed = [
        {"kind": kind, **problem.facts(), "minions": fleet.named(found[Finding(kind, problem)])}
        for kind, problem in sorted(found)
    ]
    return {
        "report": "check",
        "env": tree.env,
        "minions": len(fleet.ids),
        **findings.tally(listed, ignore, strict),
        "unknown": unknown.listed(seen.unknown, fleet),
        "without_grains": fleet.named(seen.without_grains),
        "not_compared_with_base": proposal and proposal.note,
    }


def _deploy_findings(proposal: Proposal, fleet: Fleet, seen: _Seen) -> dict[Finding, int]:
    """The deploy's objections, but for the minions whose fault the compiles have shown already."""
    numbers = {minion: number for number, minion in enumerate(fleet.ids)}
    shown: dict[str, int] = defaultdict(int)
    for finding, members in seen.found.items():
        shown[finding.kind] |= members
        shown["states"] |= members if finding.kind in ERRORS else 0
    found = {}
    for kind, problem, minions in deploy_checks.objections(proposal, fleet):
        others = sum(1 << numbers[minion] for minion in minions) & ~shown[kind]
        if others or not minions:
            found[Finding(kind if kind == "wipe-out" else "no-deploy", problem)] = others
    return found


class _Inspector:
    def __init__(self, tree: Tree, fleet: Fleet, states: dict[str, StateFiles]) -> None:
        self._tree, self._fleet, self._states = tree, fleet, states
        self._compiler, self._renderer = Compiler(tree, fleet), Renderer(tree, fleet)
        self._read: set[str] = set()
        self._header = functools.cache(state_checks.header_of)
        self._place = functools.cache(
            lambda files, sls: state_checks.top_entry(files, tree.opts, sls)
        )
        self._inventories = tuple(
            f"{os.path.realpath(folder)}/" for folder in reclass.folders(tree.opts, tree.env)
        )

    def __call__(self, batch: range) -> _Seen:
        seen = _Seen()
        for number in batch:
            result = self._compiler.highstate(self._fleet.ids[number], trace="files")
            for finding in self._findings(result):
                seen.found[finding] |= 1 << number
            if not (result.errors or result.doubts):
                run = self._renderer.highstate(result)
                for finding in run.findings():
                    seen.found[finding] |= 1 << number
                for each in run.unknown:
                    seen.unknown[run.names.of_unknown(each)] |= 1 << number
            seen.loaded |= result.trace.files()
            seen.tops |= {top.file: top.why for top in result.trace.loads if top.why in _TOPS}
            if isinstance(own := option(result.pillar, "platforms"), dict):
                seen.site_platforms.update(str(name).lower() for name in own)
            seen.site_platforms.add(platforms.Minion(result.grains).platform)
            seen.without_grains |= (not result.has_grains) << number
        for path in seen.loaded - self._read:
            is_reclass = bool(self._inventories) and os.path.realpath(path).startswith(
                self._inventories
            )
            for finding in self._quirks(typed_yaml.quirks(path, reclass=is_reclass)):
                seen.found[finding] |= 0
        self._read |= seen.loaded
        for name in self._compiler.unavailable():
            seen.found[findings.at("no-source", "", 0, f"ext_pillar {name!r}")] |= 0
        return seen

    def _findings(self, result: Compiled) -> Iterator[Finding]:
        problem = self._compiler.problem
        yield from (Finding("broken", error) for error in result.errors)
        yield from (Finding("unknown", doubt) for doubt in result.doubts)
        yield from (Finding("bad-setting", each) for each in self._compiler.bad_settings(result))
        failed = {error[:2] for error in result.errors}
        for miss in result.trace.misses:
            if not (miss.optional or miss.dynamic or _is_excused(miss.file, miss.line)):
                found = problem(miss.file, miss.line, f"{miss.name!r} matches no file")
                yield from [Finding("no-file", found)] if found[:2] not in failed else []
        yield from self._quirks(result.trace.quirks)
        minion = platforms.Minion(result.grains, self._tree.opts, result.pillar)
        for env, sls in result.states:
            files = self._states.get(env) or self._states.setdefault(env, StateFiles([]))
            for name in files.find(sls) if result.has_grains else ():
                if message := _refusal(minion, name, self._header(files, name)):
                    yield Finding("refused", problem(*self._place(files, sls), message))

    def _quirks(self, quirks: Iterable[Quirk]) -> Iterator[Finding]:
        for quirk in quirks:
            if not _is_excused(quirk.file, quirk.line):
                problem = self._compiler.problem(quirk.file, quirk.line, quirk.message)
                yield Finding("quirk", problem)


def _refusal(minion: platforms.Minion, name: str, declared: tuple[str, ...] | None) -> str | None:
    try:
        refusal = minion.refusal(name, declared) if declared else None
    except platforms.DeclarationError:  # The check of the headers reports it.
        return None
    return refusal and refusal.removeprefix(f"{platforms.STATUS}: ")


def _is_excused(file: str, line: int | None) -> bool:
    lines = outline.read(file).split("\n")
    return any(_EXCUSE.search(text) for text in lines[(line or 1) - 1 : line or 1])


def _read(
    tree: Tree, fleet: Fleet, states: dict[str, StateFiles], seen: _Seen
) -> Iterator[Finding]:
    """The findings that belong to files and not to minions."""
    opts = tree.opts
    for env, files in states.items():
        if tree.pillarenv in (None, env):
            if tree.knows_every_state:
                yield from state_checks.missing_names(files, env, opts)
            yield from state_checks.headers(files, opts, seen.site_platforms)
            yield from state_checks.requisites(files, opts)
            yield from state_checks.typed(files)
    yield from targets.in_config(opts)
    tops = [top for top, why in seen.tops.items() if why == "top"]
    tops += [f.paths[top] for f in states.values() for top in state_checks.top_files(f, opts)]
    yield from targets.for_nobody(tops, opts, fleet.ids)
    ordinary_tops = set()
    for env, roots in tree.roots("pillar_roots").items():
        files = StateFiles(roots)
        for top in state_checks.top_files(files, opts):
            ordinary_tops.add(files.paths[top])
            for entry in state_checks.top_entries(files.outline(top), env):
                if not files.find(entry.text) and files.paths[top] in seen.tops:
                    message = state_checks.no_such(files, entry.text)
                    yield findings.at("no-file", files.paths[top], entry.line, message)
    for top, why in seen.tops.items():
        yield from targets.in_templates(top)
        if why == "top":
            yield from targets.in_top(top, opts)
            yield from _tower_names(top) if top not in ordinary_tops else ()
    # A compile that stopped early did not load all that it would have.
    if fleet.complete and fleet.ids and not any(f.kind == "broken" for f in seen.found):
        folders = [os.path.dirname(top) for top in seen.tops.keys() - ordinary_tops]
        yield from _unused(tree, [*folders, *reclass.folders(opts, tree.env)], seen.loaded)


def _tower_names(top: str) -> Iterator[Finding]:
    """The plain names below a matcher, which count although no known minion matches it."""
    for target, _ in targets.of_top(outline.parse(outline.read(top))):
        for entry in target.below:
            is_plain = not set(entry.text) & {UNKNOWN, *"{*?["} and entry.tag.endswith(":str")
            path = os.path.join(os.path.dirname(top), entry.text)
            if is_plain and not (os.path.exists(path) or os.path.exists(f"{path}.sls")):
                yield findings.at("no-file", top, entry.line, f"{entry.text!r} matches no file")


def _unused(tree: Tree, folders: Iterable[str], loaded: set[str]) -> Iterator[Finding]:
    roots = tree.roots("pillar_roots")
    own = [root for env in roots if tree.pillarenv in (None, env) for root in roots[env]]
    sources: dict[str, tuple[str, ...]] = {os.path.realpath(root): (".sls",) for root in own}
    sources |= {os.path.realpath(folder): _DATA for folder in folders}
    served = [os.path.realpath(r) for each in tree.roots("file_roots").values() for r in each]
    real_folder = functools.cache(os.path.realpath)

    def real(path: str) -> str:
        if os.path.islink(path):
            return os.path.realpath(path)
        return os.path.join(real_folder(os.path.dirname(path)), os.path.basename(path))

    used = set(map(real, loaded))
    for folder, suffixes in sources.items():
        states = tuple(f"{root}/" for root in served if root.startswith(f"{folder}/"))
        for path in state_files.walk(folder):
            is_data = path.endswith(suffixes) and not path.startswith(states)
            if is_data and real(path) not in used:
                yield findings.at("unused", path, None, "")
