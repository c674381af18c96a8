"""A `# platforms:` header for each SLS that has none, from the minions that get it."""

import codecs
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from saltern import platforms
from saltern.common import disk
from saltern.errors import SalternError
from saltern.platforms.rules import BUILT_IN, PROVIDED
from saltern.review.checking import state_checks
from saltern.review.compile import workers
from saltern.review.compile.compiler import Compiler
from saltern.review.report import wording
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.state_files import StateFiles
from saltern.review.sources.tree import Tree
from saltern.review.states.highstate import Renderer
from saltern.review.states.inputs.cases import Cases

# In these a line that starts with `#` is a comment.
_RENDERERS = {"yaml", "yamlex", "yamlet", "py", "pydsl", "pyobjects", "toml"}
# Jinja's `{%-` would eat the end of the header's line, and make the next line a comment.
_STRIPS = re.compile(r"\s*\{[%{#]-")
_SHIELD = "{# Keeps the next line off the header. #}"
WRITTEN = re.compile(rf"# platforms: \[.*\]\r?\n({re.escape(_SHIELD)}\r?\n)?".encode())
# An SLS that is read as text would carry the header along.
_AS_TEXT = re.compile(r"""(?:salt://|\{%[-+]?\s*(?:include|import_text)\s+['"])([\w./-]+\.sls)\b""")


class Kind(NamedTuple):
    platform: str
    family: str


class Proposal(NamedTuple):
    """Without `names`, no known minion gets the file."""

    file: Path
    names: tuple[str, ...]


def propose(tree: Tree, fleet: Fleet, states: Path) -> list[Proposal]:
    """For the files below `states`. An include counts whatever condition surrounds it."""
    files = StateFiles(tree.roots("file_roots")[tree.env])
    compiler, shared = Compiler(tree, fleet), Cases()

    def survey(batch: range) -> set[tuple[Kind, tuple[str, ...]]]:
        renderer = Renderer(tree, fleet, shared)
        return {_of_minion(compiler, renderer, fleet.ids[number]) for number in batch}

    cases = set().union(*workers.spread(survey, len(fleet.ids), "Compiled"))
    kinds = defaultdict(set)
    for kind, given in cases:
        for name in files.used(given):
            kinds[name].add(kind)
    fleet_kinds = {kind for kind, _ in cases}
    return [
        Proposal(Path(os.path.realpath(files.paths[name])), _names(kinds[name], fleet_kinds))
        for name in sorted(_undeclared(files, tree))
        # A formula's file, or a link to a file that has a proposal of its own, is elsewhere.
        if os.path.realpath(files.paths[name]) == os.path.join(states.resolve(), name)
    ]


def write(proposal: Proposal) -> None:
    text = proposal.file.read_bytes().decode()
    end = "\r\n" if "\r\n" in text else "\n"
    opening = re.match(f"{codecs.BOM_UTF8.decode()}?(#!.*\n?)?", text)
    assert opening
    shebang, rest = opening[1] or "", text[opening.end() :]
    header = f"# platforms: [{', '.join(proposal.names or ['any'])}]{end}"
    shield = _SHIELD + end if _STRIPS.match(rest) and (not shebang or "jinja" in shebang) else ""
    gap = end if shebang and not shebang.endswith("\n") else ""
    mode = proposal.file.stat().st_mode & 0o777
    disk.write_atomically(proposal.file, opening[0] + gap + header + shield + rest, mode)


def _of_minion(compiler: Compiler, renderer: Renderer, minion: str) -> tuple[Kind, tuple[str, ...]]:
    result = compiler.highstate(minion, trace="files")
    # A header that left this minion out would make it refuse its states.
    for problem in [*result.errors, *result.doubts, *([] if result.has_grains else ["no grains"])]:
        raise SalternError(wording.printable(f"the states of {minion} are not known: {problem}"))
    platform = platforms.Minion(result.grains, compiler.tree.opts, result.pillar).platform
    family = str(result.grains.get("os_family")).lower() if platform == "linux" else ""
    # Only a render shows an include that Jinja computes.
    rendered = renderer.highstate(result, joined=False).sls
    return Kind(platform, family), tuple(sls for _, sls in (*result.states, *rendered))


def _undeclared(files: StateFiles, tree: Tree) -> Iterator[str]:
    skipped = set(state_checks.top_files(files, tree.opts))
    for name in files.paths:
        if name.endswith((".sls", ".jinja")):
            skipped.update(_AS_TEXT.findall(files.source(name)))
    for name in set(files.sls.values()) - skipped:
        source = files.source(name)
        shebang = source.partition("\n")[0] if source[:2] == "#!" else tree.opts["renderer"]
        pipe = re.findall("[a-z]+", shebang)
        if source and not name.startswith("_") and _RENDERERS & set(pipe):
            try:
                yield from [] if platforms.parse_header(source) else [name]
            except platforms.HeaderError:  # `check` reports it.
                continue


def _names(kinds: Collection[Kind], fleet: Collection[Kind]) -> tuple[str, ...]:
    """Linux is narrowed to families only where the fleet has another that does not get the file."""
    names = {kind.platform for kind in kinds}
    families, every = ({k.family for k in each if k.family} for each in (kinds, fleet))
    if families and families < every and families <= BUILT_IN:
        names = names - {"linux"} | families
    return tuple(sorted(names)) if names <= BUILT_IN | PROVIDED else ("any",)
