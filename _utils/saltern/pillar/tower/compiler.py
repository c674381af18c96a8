"""Walks the top files, finds and loads what they name, and merges it in order."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from saltern.common import environments
from saltern.pillar import layers
from saltern.pillar.errors import MissingFileError, PillarError, kind_of
from saltern.pillar.guards import paths, time_limit
from saltern.pillar.layers import MARKER, MERGE_LAST, Origin
from saltern.pillar.references import References
from saltern.pillar.request import Request
from saltern.pillar.sources import earlier_pillars, files, limits, slips
from saltern.pillar.tower import matchers, merge, top_file
from saltern.pillar.tower.api import Tower
from saltern.pillar.tower.rendering import Renderer, TowerFile
from saltern.pillar.tracing import origins
from saltern.pillar.tracing.trace import Key, Miss, Quirk
from saltern.pillar.yaml import parsing
from saltern.pillar.yaml.line_parser import Tag

log = logging.getLogger(__name__)


def compile(request: Request, tops: Sequence[Any]) -> dict[str, Any]:
    """The incoming pillar with the top files applied. What they remove leaves `request.pillar`."""
    if not tops or not all(isinstance(top, str) for top in tops):
        raise PillarError("the ext_pillar tower takes the path of a top file, or a list of paths")
    leftovers = earlier_pillars.forget_previous_compile(request)
    compiler = _Compiler(request)
    with time_limit.of(request.opts):
        for top in tops:
            compiler.run(top)
        result = dict(compiler.tower)
        if compiler.references:
            compiler.references.resolve(result, None, request.trace)
    if earlier_pillars.is_own_output(result, request.pillar):
        result = parsing.copy(request.pillar)
    earlier_pillars.drop_repeats(result, request.pillar, leftovers)
    earlier_pillars.make_room(request, result)
    # The compiler and the tower refer to each other; do not leave the data to the collector.
    compiler.tower.clear()
    return result


class _Compiler:
    def __init__(self, request: Request) -> None:
        self.request, self.trace = request, request.trace
        self.references = References.of(request)
        self.binds_around_references = self.references is not None
        environment = str(request.opts.get("pillarenv") or "base")
        self.tower = Tower(parsing.copy(request.pillar), request.minion_id, environment, self)
        self.renderer = Renderer(request, self.tower, self.references)
        self._loaded: set[str] = set()
        self._depth = 0
        self._every_sls = request.opts.get("salt_tower.include_directory_mode") == "all-sls"

    def run(self, top: str) -> None:
        path = self.request.resolve(top)
        source = files.read(path)
        if source is None:
            raise PillarError("the tower top file does not exist", path)
        sls = TowerFile(path, source, base=os.path.dirname(path), why="top")
        with self.request.loading(path, "top"):
            section, items = self._section(sls, per_branch=environments.PLACEHOLDER in top)
            for index, item in enumerate(items):
                if isinstance(item, dict):
                    for target, entries in item.items():
                        self._match(sls, (section, index, target), entries)
                else:
                    self._entry(sls, (section, index), item, None)
        if self.request.opts.get("salt_tower.enable_inventory"):
            self.tower.pop("inventory", None)

    def _section(self, sls: TowerFile, *, per_branch: bool) -> tuple[str, list[Any]]:
        top, name = self.renderer.render(sls), self.tower.env
        sections = top_file.sections(top, sls, name, per_branch=per_branch)
        if per_branch and name not in sections:
            name = "base"
        if name in sections:
            return name, sections[name]
        problem = f"it has no list for the environment {name!r}"
        log.warning("The tower top file %s gives nothing: %s", sls.file, problem)
        self._quirk("empty-top", f"the top file gives nothing: {problem}", sls)
        return name, []

    def _match(self, sls: TowerFile, key: Key, entries: Any) -> None:
        target = key[-1]
        if not isinstance(entries, list):
            raise sls.error(f"the entries of a matcher must be a list, not {kind_of(entries)}", key)
        if entries and top_file.is_salts_match(entries[0]):
            raise sls.error(
                "tower has no `match:`. Write a compound matcher, as in G@os:Debian", key
            )
        try:
            matched = matchers.matches(target, self.request, self.tower)
            if matched:
                sls.pasted.refuse_matcher(target)
                if target not in sls.source and self.request.claims.holds_list_at(target):
                    raise PillarError("a grain that is a mapping stands in the place of an entry")
        except PillarError as error:
            raise error.at(sls.file, sls.line(key)) from None
        except Exception as error:
            raise sls.error(f"the matcher {target!r} failed: {type(error).__name__}", key) from None
        if matched:
            for index, entry in enumerate(entries):
                self._entry(sls, (*key, index), entry, target)
        elif matched is None and "N@" in str(target):
            # Salt drops a nodegroup that is unknown or empty, which one may be for a while.
            log.error("%s: %r is not a valid matcher", sls.file, target)
            self._quirk("invalid-matcher", f"{target!r} is invalid, so never matches", sls, key)
        elif matched is None:
            hint = "" if isinstance(target, str) else ": put it in quotes"
            raise sls.error(f"the matcher {target!r} is invalid{hint}", key)

    def _entry(self, sls: TowerFile, key: Key, entry: Any, target: str | None) -> None:
        if isinstance(entry, dict):
            origin = Origin(sls.file, sls.source, sls.yaml, key, sls.pasted)
            if "include" in entry:
                self._quirk("inline-include", "in inline data, include is a plain key", sls, key)
            if self.references:
                self.references.watch(entry, sls.file, origin.line)
            self._merge(entry, origin, simple=sls.simple and "!optional" not in sls.source)
        elif isinstance(entry, (str, Tag)):
            optional = isinstance(entry, Tag)
            name = entry.value if isinstance(entry, Tag) else entry
            why = ("entry", name) if target is None else ("matcher", target)
            self._load(name, sls.base, None, sls, key, why, optional=optional)
        else:
            raise sls.error(f"an entry must be a path or a mapping, not {kind_of(entry)}", key)

    def _load(
        self,
        name: str,
        base: str | None,
        cwd: str | None,
        sls: TowerFile,
        key: Key,
        why: tuple[str, str],
        *,
        optional: bool = False,
    ) -> None:
        """Load what a name stands for. `sls` and `key` are where the name is written."""
        try:
            found = self._find(name, base, cwd, sls)
        except PillarError as error:
            raise error.at(sls.file, sls.line(key)) from None
        if not found:
            folder = _folder(name, base, cwd)
            if not optional and (cause := slips.near_miss(name, folder, sls.source)):
                raise sls.error(cause, key)
            if self.trace:
                dynamic = "{" in name or name not in sls.source
                line = sls.line(key) if self.trace.keys or not (dynamic or optional) else None
                file = os.path.normpath(sls.file)
                self.trace.misses.append(Miss(name, file, line, optional, dynamic))
            if not optional and self.request.opts.get("salt_tower.raise_on_missing_files"):
                raise MissingFileError(f"File not found: {name}", sls.file, sls.line(key))
        for path, source in found:
            normal = os.path.normpath(path)
            if normal in self._loaded:
                log.warning("%s is skipped: it is already loaded", normal)
                self._quirk("loaded-twice", f"{normal} is already loaded, so skipped", sls, key)
                continue
            self._loaded.add(normal)
            line = sls.line(key) if self.trace and self.trace.keys else None
            with self.request.loading(normal, *why, line):
                self._load_file(TowerFile(path, source, base=base))

    def _find(
        self, name: str, base: str | None, cwd: str | None, sls: TowerFile
    ) -> list[tuple[str, str]]:
        """The path and the text of each file that a name stands for."""
        folder = _folder(name, base, cwd)
        if "{" in name or "}" in name:
            paths.refuse_ambiguous(name, sls.pasted, sls.source)
            with self.request.claims.following(sls.pasted):
                name = self.tower.format(name)
        pattern, path = self.renderer.confine(name, folder, sls), os.path.join(folder, name)
        is_anothers = self.renderer.is_anothers(name, sls)
        is_glob = files.has_wildcard(name) and not is_anothers
        if is_glob and (found := _existing(files.glob(folder, pattern))):
            return found
        if self._every_sls and (found := _existing(files.glob(path, "*.sls"))):
            return found
        for candidate in (path, f"{path}.sls", f"{path}/init.sls")[is_anothers:]:
            if (source := files.read(candidate)) is not None:
                return [(candidate, source)]
        return []

    def _load_file(self, sls: TowerFile) -> None:
        data = self.renderer.render(sls)
        if not isinstance(data, dict):
            # A `#!text` file has no YAML, and is text on purpose.
            if sls.yaml is not None:
                slips.refuse_keys_as_text(data, sls.source, sls.file)
            if data is not None:
                log.warning("%s is skipped: it does not hold a mapping", sls.file)
                self._quirk("not-a-mapping", "the file is skipped", sls)
            return
        if "include" in data:
            self._include(data.pop("include"), sls)
        if self.references and (not sls.simple or "${" in (sls.yaml or "")):
            self.references.watch(data, sls.file, sls.line)
        self._merge(data, sls, simple=sls.simple)

    def _include(self, names: Any, sls: TowerFile) -> None:
        self._depth += 1
        if self._depth > limits.INCLUDE_DEPTH:
            raise sls.error(f"includes are over {limits.INCLUDE_DEPTH} deep", ("include",))
        for index, name in enumerate(names if isinstance(names, list) else [names]):
            key = ("include", index)
            if not isinstance(name, str):
                raise sls.error(f"an include must be a path, not {kind_of(name)}", key)
            self._load(name, sls.base, os.path.dirname(sls.file), sls, key, ("include", name))
        self._depth -= 1

    def _merge(self, data: dict[Any, Any], origin: Origin, *, simple: bool) -> None:
        if simple and not (self.trace and self.trace.keys):
            layers.merge_unmarked(self.tower, data)
            return
        layers.check_strategies(data, origin, in_lists=True)
        with origins.watching(self.trace, "tower", self.tower, data, origin):
            merge.into(self.tower, data)

    def _quirk(self, kind: str, message: str, sls: TowerFile, key: Key = ()) -> None:
        if self.trace:
            file = os.path.normpath(sls.file)
            self.trace.quirks.append(Quirk(kind, message, file, sls.line(key)))

    def update(self, data: Any, strategy: str | None) -> None:
        if not isinstance(data, dict):
            raise TypeError(f"cannot merge {kind_of(data)} into the pillar")
        file = self.renderer.open[-1].file
        data = parsing.copy(data)
        if self.references:
            self.references.watch(data, file)
        if strategy is None:
            as_if = {key: _overwriting(value) for key, value in data.items()}
            with origins.watching(self.trace, "tower", self.tower, as_if, Origin(file)):
                dict.update(self.tower, data)
            return
        if strategy != MERGE_LAST:
            data.setdefault(MARKER, strategy)
        self._merge(data, Origin(file, pasted=self.request.claims.file), simple=False)

    def with_literal_claims(self, text: str) -> str:
        """The text for late binding, in which a claim's braces are no fields."""
        claims = self.request.claims
        braced = [c for c in claims.within(text) | claims.file.used if "{" in c or "}" in c]
        for claim in sorted(braced, key=len, reverse=True):
            text = text.replace(claim.strip(), claim.strip().replace("{", "{{").replace("}", "}}"))
        return text

    def bound(self, value: Any) -> Any:
        return self.request.claims.printed(value)

    def lookup(self, name: str, base: str | None, cwd: str | None) -> list[str]:
        return [path for path, _ in self._find(name, base, cwd, self.renderer.open[-1])]

    def load_for_template(
        self, name: str, base: str | None, cwd: str | None, optional: bool
    ) -> None:
        sls = self.renderer.open[-1]
        self._load(name, base, cwd, sls, (), ("include", name), optional=optional)


def _folder(name: str, base: str | None, cwd: str | None) -> str:
    return (cwd if cwd and name.startswith(("./", "../")) else base) or "."


def _existing(candidates: list[str]) -> list[tuple[str, str]]:
    return [(path, source) for path in candidates if (source := files.read(path)) is not None]


def _overwriting(value: Any) -> Any:
    if isinstance(value, dict):
        return {**value, MARKER: layers.OVERWRITE}
    return [{MARKER: layers.OVERWRITE}, *value] if isinstance(value, list) else value
