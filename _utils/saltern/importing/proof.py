"""Whether each minion gets from the site what it got from the old master."""

import functools
import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import salt.config

from saltern import release
from saltern.deploy.site import BASE
from saltern.importing import headers
from saltern.importing.estate import Estate
from saltern.importing.options import MACHINE
from saltern.pillar.errors import key_name
from saltern.pillar.tracing.trace import ABSENT
from saltern.review import pillar_values
from saltern.review.checking import findings
from saltern.review.compile import workers
from saltern.review.compile.compiler import Compiler
from saltern.review.diffing import state_changes
from saltern.review.sources import tree
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.state_files import StateFiles
from saltern.review.sources.tree import Tree
from saltern.review.states.highstate import Highstate, Renderer

DIFFERENT = "Differences:"
UNPROVEN = "Not proven, since this fails with the old folders and these grains too:"
UNRENDERED = "These SLS ask the minion, so the text of their files was compared instead:"

_OURS = ("salt.minion", "salt.master")
_MINIONS_MODULE = re.compile(r"_(?!pillar/|runners/|tops/)[a-z]+/.*\.py")

# A heading and a line below it, which holds no value.
Line = tuple[str, str]


def old_tree(estate: Estate, fleet: Fleet, space: Path) -> Tree:
    """The old master, with a cache of its own. Its modules win over Saltern's."""
    # Its folders are only read.
    sys.dont_write_bytecode = True
    own = {name: value for name, value in estate.options.items() if not MACHINE.fullmatch(name)}
    own |= {"id": "saltern", "root_dir": str(space / "old"), "enable_fqdns_grains": False}
    # As in a clone, a secret is compared by its encrypted text.
    own["saltern.public_keys"] = str(space / "keys")
    opts = salt.config.apply_master_config(
        {**fleet.options, **own, "gpg_decrypt_must_succeed": False}
    )
    roots = map(Path, reversed(estate.options["file_roots"][BASE]))
    return tree.mount({**opts}, space, code=[release.TREE, *roots])


def prove(old: Tree, new: Tree, fleet: Fleet) -> dict[Line, list[str]]:
    """Each thing to say, with the minions that it concerns."""
    found = defaultdict(list)
    for batch in workers.spread(_Comparison(old, new, fleet), len(fleet.ids), "Compared"):
        for line, minion in batch:
            found[line].append(minion)
    return found


class _Comparison:
    def __init__(self, old: Tree, new: Tree, fleet: Fleet) -> None:
        self._trees, self._fleet = (old, new), fleet
        self._compilers = [Compiler(side, fleet) for side in self._trees]
        self._files = [StateFiles(side.roots("file_roots")[BASE]) for side in self._trees]
        self._is_same_text = functools.cache(self._compare_text)
        self._modules = [
            f"the module {name} is missing or changed"
            for name in self._files[0].paths
            if _MINIONS_MODULE.fullmatch(name) and not self._is_same_text(name)
        ]

    @functools.cached_property
    def _renderers(self) -> list[Renderer]:
        return [Renderer(side, self._fleet) for side in self._trees]

    def __call__(self, batch: range) -> list[tuple[Line, str]]:
        minions = [self._fleet.ids[number] for number in batch]
        return [(line, minion) for minion in minions for line in set(self._of_minion(minion))]

    def _of_minion(self, minion: str) -> Iterator[Line]:
        old, new = (compiler.highstate(minion, trace="files") for compiler in self._compilers)
        if failures := old.errors + old.doubts:
            yield from ((UNPROVEN, str(problem)) for problem in failures)
        elif failures := new.errors + new.doubts:
            yield from ((DIFFERENT, f"no longer compiles: {problem}") for problem in failures)
        else:
            yield from ((DIFFERENT, line) for line in _pillar(old.pillar, new.pillar))
            yield from ((DIFFERENT, line) for line in self._modules)
            theirs = [each for each in new.states if each in old.states or each[1] not in _OURS]
            before, after = self._renderers
            yield from self._of_states(before.highstate(old), after.highstate(new, theirs))

    def _of_states(self, old: Highstate, new: Highstate) -> Iterator[Line]:
        before, after = (
            [each for each in run.findings() if each.kind in findings.ERRORS] for run in (old, new)
        )
        yield from ((UNPROVEN, str(f.problem)) for f in before if findings.stops_highstate(f.kind))
        # A message may name a file, and the files have moved.
        for kind in {each.kind for each in after}:
            was, now = ([f.problem for f in side if f.kind == kind] for side in (before, after))
            if len(now) > len(was):
                known = {problem.message for problem in was}
                yield from ((DIFFERENT, f"new error: {p}") for p in now if p.message not in known)
        yield from ((DIFFERENT, line) for line in _states(old, new))
        unrendered = {each.sls for run in (old, new) for each in run.unknown}
        yield from ((UNRENDERED, sls) for sls in unrendered)
        for name in self._files[0].used(unrendered) | self._files[1].used(unrendered):
            if not self._is_same_text(name):
                yield (
                    DIFFERENT,
                    f"salt://{name} is changed, and an SLS that asks the minion uses it",
                )

    def _compare_text(self, name: str) -> bool:
        paths = [files.paths.get(name, "") for files in self._files]
        if not all(map(os.path.isfile, paths)):
            return not any(map(os.path.isfile, paths))
        old, new = (Path(path).read_bytes() for path in paths)
        return old == new or (name.endswith(".sls") and headers.WRITTEN.sub(b"", new, 1) == old)


def _states(old: Highstate, new: Highstate) -> Iterator[str]:
    before, after = ([sls for _, sls in run.sls] for run in (old, new))
    yield from (f"the SLS {sls} is removed" for sls in before if sls not in after)
    yield from (f"the SLS {sls} is added" for sls in after if sls not in before)
    for group, entry in state_changes.between(old, new, unmask=False):
        facts = json.loads(entry)
        if group == "files":
            yield f"the file {facts['path']} is {facts['change']}"
        elif group == "states":
            where = f" in {', '.join(facts['arguments'])}" if "arguments" in facts else ""
            yield f"the state {facts['id']} ({facts['function']}) is {facts['change']}{where}"
    orders = [[chunk.key for chunk in run.chunks] for run in (old, new)]
    if orders[0] != orders[1] and set(orders[0]) == set(orders[1]):
        yield "the states run in another order"


def _pillar(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    if "salt" not in old:
        # Saltern's own settings, and the options that have become pillar.
        new = {key: value for key, value in new.items() if key != "salt"}
    for key, before, after in pillar_values.differences(old, new):
        change = "added" if before is ABSENT else "removed" if after is ABSENT else "changed"
        yield f"pillar {key_name(key)} is {change}"
