"""PillarStack: each config lists files, and each file is Jinja, then YAML."""

import functools
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jinja2
import salt.utils.jinja

from saltern.common import environments
from saltern.compat.jinja import lend_filters, printing_line
from saltern.pillar import layers
from saltern.pillar.errors import PillarError
from saltern.pillar.guards import ciphertext, paths, time_limit
from saltern.pillar.jinja import source_lines
from saltern.pillar.jinja.templates import Scope, is_plain
from saltern.pillar.layers import Origin
from saltern.pillar.lookup import traverse
from saltern.pillar.references import References
from saltern.pillar.request import Request
from saltern.pillar.sources import earlier_pillars, files, limits, slips
from saltern.pillar.stacks import stack_merge as merge
from saltern.pillar.tracing import origins, trace
from saltern.pillar.tracing.trace import Miss, Quirk

log = logging.getLogger(__name__)


def compile(
    request: Request, configs: Sequence[Any] = (), selectors: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The stack of the configs, followed by those that the selectors choose."""
    if not (configs or selectors):
        raise PillarError("the ext_pillar stack takes a config's path, a list of them or selectors")
    chosen = choose(request, configs, selectors or {})
    return run(request, [_resolve(request, config) for config in chosen])


def environment(request: Request) -> str:
    """What `__env__` means to stack and gitstack, which unlike tower fall back on `saltenv`."""
    name = request.opts.get("pillarenv") or request.opts.get("saltenv") or "base"
    return environments.validate(name)


def choose(request: Request, configs: Sequence[Any], selectors: Mapping[str, Any]) -> list[str]:
    """The paths, as configured, of the configs that apply to this minion."""
    earlier_pillars.forget_previous_compile(request)
    chosen = list(configs)
    sources = {"pillar": request.pillar, "grains": request.grains, "opts": request.opts}
    for selector, choices in selectors.items():
        kind, _, key = selector.partition(":")
        if kind not in sources or not key or not isinstance(choices, Mapping):
            raise PillarError(
                f"the stack selector {selector!r} must be pillar:KEY, grains:KEY or opts:KEY, "
                "with a mapping from values to configs"
            )
        if environments.PLACEHOLDER in choices:
            choices = {
                environment(request) if value == environments.PLACEHOLDER else value: config
                for value, config in choices.items()
            }
        found = traverse(sources[kind], key)
        wanted = found if isinstance(found, list) else [found]
        for value, config in choices.items():
            if value in wanted:
                chosen += config if isinstance(config, list) else [config]
    if not all(isinstance(config, str) for config in chosen):
        raise PillarError("a stack config must be a path")
    return chosen


def run(request: Request, configs: Iterable[str]) -> dict[str, Any]:
    """Process config files in order, into one stack."""
    stack = _Stack(request)
    with time_limit.of(request.opts):
        for config in configs:
            stack.add_config(config)
        if stack.references:
            stack.references.resolve(stack.data, request.pillar, request.trace)
    return stack.data


def _resolve(request: Request, config: str) -> str:
    if environments.PLACEHOLDER not in config:
        return config
    return request.resolve(config, environment(request))


class _Empty(jinja2.Undefined):
    """An undefined value. It prints as nothing, as in Salt's stack, and tells the trace so."""

    def __str__(self) -> str:
        record = trace.current()
        if record and record.loading_now:
            message = f"{self._undefined_name!r} is undefined, and renders as nothing"
            record.quirks.append(Quirk("undefined", message, record.loading_now, printing_line()))
        return ""


@functools.cache
def _jinja() -> jinja2.Environment:
    extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols", salt.utils.jinja.SerializerExtension]
    environment = jinja2.Environment(extensions=extensions, undefined=_Empty)
    lend_filters(environment)
    return environment


class _Stack:
    def __init__(self, request: Request) -> None:
        self.request, self.trace = request, request.trace
        self.data: dict[str, Any] = {}
        self.count = 0
        self.loaded: set[str] = set()
        self.references = References.of(request)

    def add_config(self, config: str) -> None:
        request, folder = self.request, os.path.dirname(config) or "."
        source = files.read(config)
        if source is None:
            raise PillarError("the stack config does not exist", config)
        variables = {
            "__opts__": request.opts,
            "__salt__": request.salt,
            "__grains__": request.grains,
            "__stack__": {"traverse": traverse, "cfg_path": config},
            "minion_id": request.minion_id,
            "pillar": request.pillar,
            "pillarenv": request.opts.get("pillarenv"),
        }
        scope = Scope(_jinja(), variables, [folder], request)
        with request.loading(config, "config"):
            origin = Origin(config, source)
            with request.claims.following(origin.pasted):
                origin.yaml = scope.render(source, config, {"stack": self.data})
            sources = [source, *scope.imported]
            for entry in _entries(origin):
                try:
                    paths.confine(entry, folder, folder, sources, request.claims)
                    pattern = paths.pattern(entry, origin.pasted, source)
                    if paths.ends_in_the_id(entry, origin.pasted, source, str(request.minion_id)):
                        continue
                except PillarError as error:
                    raise error.at(config, _line(origin, entry)) from None
                self._add_entry(entry, pattern, scope, origin)

    def _add_entry(self, entry: str, pattern: str, scope: Scope, config: Origin) -> None:
        before, folder = self.count, os.path.dirname(config.file) or "."
        for path in files.glob(folder, pattern):
            source = files.read(path)
            if source is None:
                continue
            if self.count >= limits.FILES:
                raise PillarError(f"more than {limits.FILES:,} files are loaded", config.file)
            line = None
            if self.trace:
                path = os.path.normpath(path)
                line = _line(config, entry) if self.trace.keys or path in self.loaded else None
                if path in self.loaded:
                    message = f"{path} is loaded again, so its lists are appended again"
                    self.trace.quirks.append(Quirk("loaded-twice", message, config.file, line))
            with self.request.loading(path, "entry", entry, line):
                self._add_file(path, source, scope)
            self.loaded.add(path)
            self.count += 1
        if self.count > before:
            return
        if cause := slips.near_miss(entry, folder, config.source):
            raise PillarError(cause, config.file, _line(config, entry))
        if self.trace:
            dynamic = entry not in config.source
            line = _line(config, entry) if self.trace.keys or not dynamic else None
            self.trace.misses.append(Miss(entry, config.file, line, False, dynamic))

    def _add_file(self, path: str, source: str, scope: Scope) -> None:
        plain, origin = is_plain(source), Origin(path, source)
        if plain:
            # As Jinja would. It shows in a text block at the end of the file.
            text = source.removesuffix("\n")
        else:
            with self.request.claims.following(origin.pasted):
                text = scope.render(source, path, {"stack": self.data, "ymlpath": path})
            origin.check_pasted(text, "yaml")
        origin.yaml = text
        layer = origin.parse(rendered=not plain)
        try:
            if ciphertext.BEGIN in text:
                ciphertext.check_shebangs(layer, [source, *scope.imported], self.request.opts)
        except PillarError as error:
            raise error.at(path, 1) from None
        if not isinstance(layer, dict):
            slips.refuse_keys_as_text(layer, source, path)
            if layer is not None:
                log.warning("%s is skipped: it does not hold a mapping", path)
                if self.trace:
                    self.trace.quirks.append(Quirk("not-a-mapping", "the file is skipped", path))
            return
        if self.references and "${" in text:
            self.references.watch(layer, path, origin.line)
        marked = layers.MARKER in text
        if not marked and not (self.trace and self.trace.keys):
            layers.merge_unmarked(self.data, layer)
            return
        layers.check_strategies(layer, origin, in_lists=False)
        with origins.watching(self.trace, "stack", self.data, layer, origin):
            merge.mappings(self.data, layer)


def _entries(config: Origin) -> list[str]:
    """A config is a YAML list, or else one entry a line."""
    text = config.yaml or ""
    for claim in config.pasted.printed:
        if len(claim.strip().splitlines()) > 1 or claim.splitlines()[:1] == [""]:
            raise PillarError("a grain with a line break would add an entry", config.file)
    entries = [entry for line in text.splitlines() if (entry := line.strip()) and entry[0] != "#"]
    if entries and entries[0].startswith(("-", "[", "%", "!", "&")):
        config.check_pasted(text, "yaml")
        try:
            listed = config.parse(rendered=True)
        except PillarError:
            # Read as lines, a broken list would match no file and give an empty pillar.
            if entries[0].startswith("- "):
                raise
            return entries
        if isinstance(listed, list):
            for index, entry in enumerate(listed):
                if not isinstance(entry, str):
                    raise config.error("an entry must be a path", (index,))
            return [entry for entry in listed if entry.strip()]
    return [entry for entry in entries if entry != "---"]


def _line(config: Origin, entry: str) -> int | None:
    text = config.yaml or ""
    for number, line in enumerate(text.split("\n"), 1):
        if entry in line and not line.lstrip().startswith("#"):
            return source_lines.of_line(config.source, text, number)
    return None
