"""`text`, `filter` and the tags of `yamlet`, for tower and for the renderers of those names."""

from __future__ import annotations

import copy
import fnmatch
import os
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from salt.exceptions import TemplateError

from saltern.pillar.errors import MissingIncludeError, PillarError, kind_of
from saltern.pillar.lookup import traverse
from saltern.pillar.sources import files, limits
from saltern.pillar.tracing.trace import Key
from saltern.pillar.yaml import documents, parsing
from saltern.pillar.yaml.line_parser import Tag

DEFAULT_PIPE = "jinja|yamlet"


class FilterArgumentError(PillarError, TemplateError):
    """The shebang gives `filter` an argument that it cannot use."""


def text(source: str, arguments: str | None = None, key: str | None = None) -> Any:
    """The text without its shebang. Arguments: `strip`, and `key=a:b` to nest it."""
    if source.startswith("#!"):
        source = source.partition("\n")[2]
    for argument in (arguments or "").split():
        name, _, value = argument.partition("=")
        if name == "strip":
            source = source.strip()
        elif name == "key":
            key = value
    return _nested(source, key)


def choose(
    choices: Any, arguments: str | None, grains: Mapping[str, Any], pillar: Mapping[str, Any]
) -> Any:
    """`filter`: the entry of the first key that matches a grain or a pillar value."""
    if not isinstance(choices, dict):
        raise TypeError(f"filter needs a mapping, not {kind_of(choices)}")
    data, path, options = grains, "id", {}
    for argument in shlex.split(arguments or ""):
        name, _, value = argument.partition("=")
        if name not in ("grain", "pillar", "default", "key"):
            raise FilterArgumentError(
                f"Unknown option {name!r}: filter takes grain, pillar, default and key"
            )
        if not value:
            raise FilterArgumentError(f"filter's option {name!r} needs a value")
        if name in ("grain", "pillar"):
            data, path = grains if name == "grain" else pillar, value
        options[name] = value
    found = traverse(data, path, options.get("default"))
    if not found and not isinstance(found, (int, float)):
        return {}
    fitting = (entry for key, entry in choices.items() if fnmatch.fnmatch(str(found), str(key)))
    return _nested(next(fitting, {}), options.get("key"))


def yamlet(
    source: str, path: str | None, evaluate: Callable[[Tag, Key], Any], *, rendered: bool = False
) -> Any:
    """Parse YAML, and put what `evaluate` gives in the place of each tag."""
    if not documents.has_tags(source):
        return documents.parse(source, path, rendered=rendered)
    # An alias of a tag repeats its value, which may be random, and does not evaluate it again.
    evaluated: dict[int, tuple[Any, int, int]] = {}
    values = size = 0

    def expand(data: Any, key: Key) -> Any:
        nonlocal values, size
        if isinstance(data, Tag):
            first = id(data) not in evaluated
            if first:
                result = evaluate(Tag(data.name, expand(data.value, key)), key)
                evaluated[id(data)] = (result, *_weigh(result, limits.NESTING - len(key)))
            result, more_values, more_size = evaluated[id(data)]
            values, size = values + more_values, size + more_size
            if values > limits.VALUES or size > limits.EXPANDED_SIZE:
                raise parsing.too_large(path)
            return result if first else parsing.copy(result)
        if isinstance(data, dict):
            return {expand(name, key): expand(item, (*key, name)) for name, item in data.items()}
        if isinstance(data, list):
            return [expand(item, (*key, index)) for index, item in enumerate(data)]
        # `!!set` and `!!pairs` are mutable too, and the parsed document is shared.
        return copy.deepcopy(data) if isinstance(data, (set, tuple)) else data

    return expand(documents.parse_with_tags(source, path), ())


def tag_arguments(tag: Tag) -> tuple[str, str, dict[str, Any]]:
    """The path, the default renderers and the added context of an `!include` or a `!read`."""
    if tag.name == "!optional":
        raise PillarError("!optional belongs in the top file")
    given = dict(tag.value) if isinstance(tag.value, dict) else {"source": tag.value}
    source, default = given.pop("source", None), given.pop("default", DEFAULT_PIPE)
    context = given.pop("context", None) or {}
    if given or not (isinstance(source, str) and isinstance(context, dict)):
        raise PillarError("!include takes a path, or a mapping of source, default and context")
    return source, default, context


def tag_file(name: str, path: str | None) -> str:
    """The file that a tag in the file at `path` names."""
    file = os.path.join(os.path.dirname(path or ""), name)
    if not files.is_file(file):
        raise MissingIncludeError(f"the file {file} does not exist")
    return os.path.realpath(file)


def _weigh(data: Any, depth: int) -> tuple[int, int]:
    """How many values the data has, and how many characters."""
    if not isinstance(data, (dict, list)):
        return 1, len(data) if isinstance(data, (str, bytes)) else 0
    if depth < 0:
        raise PillarError(f"the data is nested deeper than {limits.NESTING} levels")
    parts = [
        _weigh(item, depth - 1) for item in (data.values() if isinstance(data, dict) else data)
    ]
    return 1 + sum(values for values, _ in parts), sum(size for _, size in parts)


def _nested(value: Any, key: str | None) -> Any:
    for name in reversed(key.split(":")) if key else ():
        value = {name: value}
    return value
