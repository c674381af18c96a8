"""One SLS, rendered for one case."""

import fnmatch
import functools
import marshal
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from saltern import platforms
from saltern.compat.compiler import states as salts
from saltern.pillar import PillarError
from saltern.pillar.jinja import source_lines
from saltern.review.checking.findings import Finding
from saltern.review.problem import Problem
from saltern.review.sources import outline
from saltern.review.states import chunks, form
from saltern.review.states.chunks import Chunk
from saltern.review.states.form import Flaw
from saltern.review.states.inputs.cases import Reading
from saltern.review.states.templates import environment, rendering
from saltern.review.states.templates.functions import Functions
from saltern.review.states.unknown import Unknowable, Unknown

# An environment and an SLS name.
Name = tuple[str, str]


@dataclass(eq=False)
class Sls:
    """It is shared between minions, and never changed. Without a `file`, there is no such SLS."""

    env: str
    name: str
    file: str = ""
    source: str = ""
    output: str = ""
    # Each SLS that it includes, with the words that ask for it.
    includes: dict[Name, str] = field(default_factory=dict)
    high: dict[str, Any] = field(default_factory=dict)
    extends: list[dict[str, Any]] = field(default_factory=list)
    excludes: list[Any] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    faults: list[Finding] = field(default_factory=list)
    unknown: Unknown | None = None
    # Whether it changes states that are defined elsewhere, or takes their arguments.
    reaches_out: bool = False
    size: int = 0
    asked: tuple[Any, ...] = ()

    @functools.cached_property
    def shape(self) -> bytes:
        """All of it that matters to the requisites and IDs of a highstate."""
        own = self.env, self.name, bool(self.file), bool(self.unknown), [*self.includes]
        return marshal.dumps([own, [*self.high], shape_of(self.chunks)], 2)

    def line(self, *words: Any) -> int | None:
        """The line of the last word, if each is found below the one before it."""
        extensions = [
            item for each in self._outline if each.text == "extend" for item in each.below
        ]
        items = self._outline + extensions
        for word in words:
            if not (found := [item for item in items if item.text == str(word)]):
                return None
            items = [below for item in found for below in item.walk()]
        return source_lines.of_line(self.source, self.output, found[0].line) if words else 1

    def finding(self, flaw: Flaw) -> Finding:
        starts = (flaw.words[:end] for end in range(len(flaw.words), -1, -1))
        line = next(filter(None, (self.line(*words) for words in starts)))
        return Finding(flaw.kind, Problem(self.file, line, flaw.message))

    @functools.cached_property
    def _outline(self) -> list[outline.Item]:
        return outline.of_yaml(self.output)


def shape_of(found: list[Chunk]) -> list[Any]:
    return [(each.key, each.name, [*map(tuple, each.links)]) for each in found]


def render(reading: Reading, env: str, name: str) -> Sls:
    sls = Sls(env, name)
    stop = rendering.attempt(reading, functools.partial(_fill, sls))
    if stop:
        problem = stop.problem if stop.problem.file else stop.problem._replace(file=sls.file)
        sls = Sls(env, name, sls.file or problem.file or name, sls.source)
        if stop.is_unknown:
            sls.unknown = Unknown(name, None, problem.message, problem.file, problem.line)
            sls.faults = list(_syntax_faults(reading, env, name))
        else:
            sls.faults = [Finding("no-render", problem)]
    sls.size = 12 * len(sls.output) + 1000 * len(sls.chunks) + 500
    return sls


def _syntax_faults(reading: Reading, env: str, sls: str) -> Iterator[Finding]:
    """Jinja that does not parse fails whatever the minion would answer."""
    for name in sorted(reading.master.files.states(env).used([sls], nearby=False)):
        if name.endswith((".sls", ".jinja")):
            stop = rendering.attempt(reading, functools.partial(environment.parse, env, name))
            yield from [Finding("no-render", stop.problem)] if stop and not stop.is_unknown else []


def _fill(sls: Sls, functions: Functions) -> None:
    reading, stem = functions.reading, sls.name.replace(".", "/")
    tree = reading.master.files.tree
    for name in (f"{stem}.sls", f"{stem}/init.sls"):
        if (source := reading.ask("source", sls.env, name)) is not False:
            break
    else:
        return
    sls.file = tree.short(reading.master.files.path(sls.env, name) or "")
    if source is True:
        raise PillarError("the file is not UTF-8 text")
    sls.source = source
    if not (data := _refusal(reading, sls)):
        variables = salts.sls_variables(name, sls.name) | {"tplpath": Unknowable("tplpath")}
        pipe = tree.opts["renderer"]
        data, sls.output = rendering.pipe(functions, source, sls.env, name, pipe, variables)
    if flaws := list(form.flaws(data)):
        sls.faults += map(sls.finding, flaws)
        return
    for entry in data.pop("include", []):
        env, written = entry.popitem() if isinstance(entry, dict) else (sls.env, entry)
        pattern = written.lstrip(".")
        if dots := len(written) - len(pattern):
            pattern = ".".join([*name.split("/")[:-dots], pattern])
        sls.includes |= {(env, each): written for each in _matching(functions, env, pattern)}
    sls.extends, sls.excludes = salts.declare(data, sls.env, sls.name)
    sls.high = data
    sls.chunks = [chunk for each in data.items() for chunk in chunks.of_state(*each)]
    uses = any(link.how.startswith("use") for chunk in sls.chunks for link in chunk.links)
    sls.reaches_out = bool(sls.extends or sls.excludes or uses)


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


def _matching(functions: Functions, env: str, pattern: str) -> list[str]:
    """The SLS names that a glob stands for, or else the name itself."""
    return (is_glob(pattern) and fnmatch.filter(functions.list_states(env), pattern)) or [pattern]


def _refusal(reading: Reading, sls: Sls) -> dict[str, Any] | None:
    """The state that stands in for an SLS that is for other platforms."""
    try:
        header = platforms.parse_header(sls.source)
        if reading.ask("runs", declared := header and header.platforms):
            return None
    except (platforms.HeaderError, PillarError) as error:
        problem = Problem(sls.file, getattr(error, "line", None) or 1, error.cause)
        sls.faults.append(Finding("bad-header", problem))
        return None
    message, status = reading.ask("refusal", sls.name, declared)
    arguments = [{"name": sls.name}, {"comment": message}, {"status": status}]
    return {f"{status}:{sls.env}:{sls.name}": {"saltern.refused": arguments}}
