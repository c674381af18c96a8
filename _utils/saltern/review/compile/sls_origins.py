"""Origins for what keeps none itself: ordinary pillar, and other people's external pillars."""

import copy
import fnmatch
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import salt.utils.dictupdate

from saltern.pillar.jinja import source_lines
from saltern.pillar.tracing.trace import ABSENT, Action, Key, Touch, Trace
from saltern.review.sources import outline


@dataclass
class RenderedFile:
    """What the YAML renderer was given and, in a trace of keys, what came of it."""

    yaml: str | None = None
    data: dict[str, Any] = field(default_factory=dict)


def line_naming(file: str, name: str, after: str | None = None) -> int | None:
    """The line of the list item `name`: the first one below the key `after`, if that is there."""
    text = outline.read(file)
    start = re.search(rf"""^\s*['"]?{re.escape(after)}['"]?\s*:""", text, re.M) if after else None
    item = re.compile(rf"""(?:- +|[\[,] *)['"]?({re.escape(name)})['"]?\s*(?:[:,\]#]|$)""", re.M)
    found = item.search(text, start.end() if start else 0)
    return text.count("\n", 0, found.start(1)) + 1 if found else None


def included(
    declared: Any, sls: str, file: str, available: list[str]
) -> Iterator[tuple[str, str, Key]]:
    """Each SLS of an `include` list: its name, the name as written, and the key it goes below."""
    for entry in declared if isinstance(declared, list) else []:
        written, options = next(iter(entry.items())) if isinstance(entry, dict) else (entry, {})
        name = written = str(written)
        key = options.get("key") if isinstance(options, dict) else None
        found = fnmatch.filter(available, name.lstrip(".").replace("/", "."))
        if name.startswith("."):
            package = sls.split(".") if file.endswith("/init.sls") else sls.split(".")[:-1]
            name = ".".join([*package, name[1:]])
        for each in dict.fromkeys(found + fnmatch.filter(available, name) or [name]):
            yield each, written, tuple(str(key).split(":")) if key else ()


class Replay:
    """Merges layers as the master's options say, and records what each did."""

    def __init__(self, trace: Trace, opts: Mapping[str, Any], pillar: Mapping[str, Any]) -> None:
        self._trace, self._opts, self._pillar = trace, opts, copy.deepcopy(dict(pillar))
        self._strategy = opts.get("pillar_source_merging_strategy") or "smart"
        self._lists = bool(opts.get("pillar_merge_lists"))

    def file(self, path: str, file: RenderedFile, below: Key) -> None:
        layer = {key: value for key, value in file.data.items() if key != "include"}
        if layer:
            for name in reversed(below):
                layer = {name: layer}
            source = outline.read(path)
            self.layer(
                layer, path, lambda k: source_lines.of_key(source, file.yaml, k[len(below) :])
            )

    def layer(
        self, layer: Any, file: str, line: Callable[[Key], int | None] = lambda _: None
    ) -> None:
        before, renderer = self._pillar, self._opts.get("renderer", "yaml")
        self._pillar = salt.utils.dictupdate.merge(
            copy.deepcopy(before), copy.deepcopy(layer), self._strategy, renderer, self._lists
        )
        for key, action, old, new in self._effects(before, layer, self._pillar, ()):
            strategy = self._strategy + (", pillar_merge_lists" if action == "extend" else "")
            self._trace.touches.append(Touch(key, file, line(key), strategy, action, old, new))

    def _effects(
        self, before: Any, layer: Any, after: Any, key: Key
    ) -> Iterator[tuple[Key, Action, Any, Any]]:
        for name, written in layer.items():
            old, new = before.get(name, ABSENT), after[name]
            action: Action = "set" if old is ABSENT else "replace"
            if isinstance(old, dict) and isinstance(new, dict) and self._strategy != "overwrite":
                action = "merge"
            elif isinstance(old, list) and isinstance(written, list) and new != written:
                action = "extend"
            yield (*key, name), action, old, new
            if isinstance(written, dict) and isinstance(new, dict):
                below = old if isinstance(old, dict) else {}
                yield from self._effects(below, written, new, (*key, name))
