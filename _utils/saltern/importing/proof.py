"""Whether each minion gets from the site what it got from the old master."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import salt.config

from saltern import release
from saltern.deploy.site import BASE
from saltern.importing.estate import Estate
from saltern.importing.options import MACHINE
from saltern.pillar.errors import key_name
from saltern.pillar.tracing.trace import ABSENT
from saltern.review import pillar_values
from saltern.review.compile import workers
from saltern.review.compile.compiler import Compiled, Compiler
from saltern.review.sources import tree
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import Tree

DIFFERENT = "Differences:"
UNPROVEN = "Could not be compared, since it fails on the old master too:"


@dataclass
class Proof:
    """The minions behind each line, by its heading. A line holds no value."""

    found: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))


def old_tree(estate: Estate, fleet: Fleet, space: Path) -> Tree:
    """The old master, with a cache of its own. Its modules win over Saltern's."""
    # Its folders are only read.
    sys.dont_write_bytecode = True
    own = {name: value for name, value in estate.options.items() if not MACHINE.fullmatch(name)}
    own |= {"id": "saltern", "root_dir": str(space / "old"), "enable_fqdns_grains": False}
    opts = salt.config.apply_master_config(
        {**fleet.options, **own, "gpg_decrypt_must_succeed": False}
    )
    roots = map(Path, reversed(estate.options["file_roots"][BASE]))
    return tree.mount({**opts}, space, code=[release.TREE, *roots])


def prove(old: Tree, new: Tree, fleet: Fleet) -> Proof:
    sides = [Compiler(side, fleet) for side in (old, new)]

    def compare(batch: range) -> list[tuple[tuple[str, str], str]]:
        minions = [fleet.ids[number] for number in batch]
        return [(line, m) for m in minions for line in _compare(*(s.highstate(m) for s in sides))]

    proof = Proof()
    for batch in workers.spread(compare, len(fleet.ids), "Compared"):
        for line, minion in batch:
            proof.found[line].append(minion)
    return proof


def _compare(old: Compiled, new: Compiled) -> Iterator[tuple[str, str]]:
    if failures := old.errors + old.doubts:
        yield from ((UNPROVEN, str(problem)) for problem in failures)
    elif failures := new.errors + new.doubts:
        yield from ((DIFFERENT, f"no longer compiles: {problem}") for problem in failures)
    else:
        yield from ((DIFFERENT, line) for line in _pillar(old.pillar, new.pillar))
        if old.states != new.states:
            yield DIFFERENT, "the top file gives other states"


def _pillar(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    if "salt" not in old:
        # Saltern's own settings, and the options that have become pillar.
        new = {key: value for key, value in new.items() if key != "salt"}
    for key, before, after in pillar_values.differences(old, new):
        change = "added" if before is ABSENT else "removed" if after is ABSENT else "changed"
        yield f"pillar {key_name(key)} is {change}"
