"""`yamlet` as one of Salt's renderers: in states, in ordinary pillar, anywhere but in tower."""

from __future__ import annotations

import io
import os
from collections import OrderedDict
from typing import Any

import salt.template

from saltern.pillar.errors import PillarError
from saltern.pillar.guards import claims, paths
from saltern.pillar.sources import files, limits
from saltern.pillar.tower import renderers
from saltern.pillar.tracing.trace import Key
from saltern.pillar.yaml.line_parser import Tag


def yamlet(source: str, path: str | None, loader: Any, context: dict[str, Any] | None) -> Any:
    """Parse the YAML, rendering each `!include` with Salt's renderers."""

    def evaluate(tag: Tag, _: Key) -> Any:
        try:
            name, default, added = renderers.tag_arguments(tag)
            if claimed := claims.current():
                claims.refuse_steering(name, claimed.file.used)
                if paths.ends_in_the_id(name, claimed.file, "", claimed.minion_id):
                    raise PillarError("the minion id cannot supply a file's extension")
            file = renderers.tag_file(name, path)
        except PillarError as error:
            raise error.at(path) from None
        if tag.name == "!read":
            return files.read_bytes(file)
        depth = (context or {}).get("_include_depth", 0) + 1
        if depth > limits.INCLUDE_DEPTH:
            raise PillarError(f"!include of {name} is circular, or nested too deeply", path)
        place = {"tmplpath": file, "tmpldir": os.path.dirname(file), "_include_depth": depth}
        variables = {**(context or {}), **added, **place}
        data = salt.template.compile_template(file, loader, default, None, None, context=variables)
        return data.read() if isinstance(data, io.IOBase) else data

    return _ordered(renderers.yamlet(source, path, evaluate))


def _ordered(data: Any) -> Any:
    """With the type of mapping that Salt's own `yaml` renderer returns."""
    if isinstance(data, dict):
        return OrderedDict((key, _ordered(value)) for key, value in data.items())
    return [_ordered(item) for item in data] if isinstance(data, list) else data
