"""`yamlet` as one of Salt's renderers: in states, in ordinary pillar, anywhere but in tower."""

import contextvars
import io
import os
from collections import OrderedDict
from typing import Any

import salt.template

from saltern.pillar.errors import PillarError
from saltern.pillar.sources import files, limits
from saltern.pillar.tower import renderers
from saltern.pillar.tracing.trace import Key
from saltern.pillar.yaml.line_parser import Tag

_including: contextvars.ContextVar[tuple[str, ...]] = contextvars.ContextVar("chain", default=())


def yamlet(source: str, path: str | None, loader: Any, context: dict[str, Any] | None) -> Any:
    """Parse the YAML, rendering each `!include` with Salt's renderers."""

    def evaluate(tag: Tag, _: Key) -> Any:
        try:
            name, default, added = renderers.tag_arguments(tag)
            file = renderers.tag_file(name, path)
        except PillarError as error:
            raise error.at(path) from None
        if tag.name == "!read":
            return files.read_bytes(file)
        chain = (*_including.get(), file)
        if len(chain) > limits.INCLUDE_DEPTH:
            raise PillarError(f"!include of {name} is circular, or nested too deeply", path)
        variables = {**(context or {}), **added, "tmplpath": file, "tmpldir": os.path.dirname(file)}
        token = _including.set(chain)
        try:
            data = salt.template.compile_template(
                file, loader, default, None, None, context=variables
            )
        finally:
            _including.reset(token)
        return data.read() if isinstance(data, io.IOBase) else data

    return _ordered(renderers.yamlet(source, path, evaluate))


def _ordered(data: Any) -> Any:
    """With the type of mapping that Salt's own `yaml` renderer returns."""
    if isinstance(data, dict):
        return OrderedDict((key, _ordered(value)) for key, value in data.items())
    return [_ordered(item) for item in data] if isinstance(data, list) else data
