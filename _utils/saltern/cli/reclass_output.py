"""The text that PyYAML and `json` would print, written faster for a whole inventory.

Nodes share most of their data with each other, so a shared mapping or list is formatted once.
"""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

_Dumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_RESOLVER: Any = yaml.resolver.Resolver()
# Text that YAML can leave unquoted, unless it looks like another type.
_PLAIN = re.compile(r"[\w/](?:[\w./@+=,()-]|:(?=[\w/])| (?=[\w/]))*", re.ASCII)
# PyYAML folds text at a space past this column.
_WIDTH = 80
# The outer levels are written piece by piece, so that the whole text is never in memory.
_STREAMED = 2


class _NoAliases(_Dumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def render(data: dict[str, Any], output: str, *, pretty: bool) -> Iterator[str]:
    """The data as `yaml` or `json`, in pieces."""
    if output == "json" and pretty:
        yield from _Json().stream(data, 0)
    elif output == "json":
        yield json.dumps(data, separators=(",", ":"), default=str)
    elif pretty and data:
        yield from _Yaml().stream(data, 0)
    else:
        yield yaml.dump(data, default_flow_style=True, Dumper=_NoAliases)


class _Formatter:
    """Remembers the text of a container from the second time that it meets it."""

    def __init__(self) -> None:
        self._met: set[int] = set()
        self._texts: dict[tuple[int, int], str] = {}

    def block(self, data: Any, indent: int) -> str:
        identity = id(data)
        if identity not in self._met:
            self._met.add(identity)
            return self.format(data, indent)
        text = self._texts.get((identity, indent))
        if text is None:
            text = self._texts[identity, indent] = self.format(data, indent)
        return text

    def format(self, data: Any, indent: int) -> str:
        raise NotImplementedError


class _Yaml(_Formatter):
    def stream(self, data: dict[str, Any], indent: int) -> Iterator[str]:
        for key in sorted(data):
            value = data[key]
            if indent < 2 * (_STREAMED - 1) and value and isinstance(value, dict) and _key(key):
                yield f"{' ' * indent}{_key(key)}:\n"
                yield from self.stream(value, indent + 2)
            else:
                yield self._entry(key, value, indent)

    def format(self, data: Any, indent: int) -> str:
        if isinstance(data, list):
            return "".join([self._item(item, indent) for item in data])
        try:
            keys = sorted(data)
        except TypeError:
            keys = list(data)
        return "".join([self._entry(key, data[key], indent) for key in keys])

    def _entry(self, key: Any, value: Any, indent: int) -> str:
        if not isinstance(value, (dict, list)):
            return _scalar_entry(key, value, indent)
        if not (name := _key(key)):
            return _by_pyyaml({key: value}, indent // 2)
        if not value:
            return f"{' ' * indent}{name}: {value}\n"
        below = indent if isinstance(value, list) else indent + 2
        return f"{' ' * indent}{name}:\n{self.block(value, below)}"

    def _item(self, item: Any, indent: int) -> str:
        if not isinstance(item, (dict, list)):
            return _scalar_item(item, indent)
        text = self.block(item, indent + 2)[indent + 2 :] if item else f"{item}\n"
        return f"{' ' * indent}- {text}"


class _Json(_Formatter):
    def stream(self, data: Any, indent: int) -> Iterator[str]:
        if indent >= 2 * _STREAMED or not data or not isinstance(data, dict):
            yield self._value(data, indent)
            return
        for index, (key, value) in enumerate(data.items()):
            yield f"{',' if index else '{'}\n{' ' * (indent + 2)}{_json_key(key)}: "
            yield from self.stream(value, indent + 2)
        yield f"\n{' ' * indent}}}"

    def format(self, data: Any, indent: int) -> str:
        margin, below = "\n" + " " * indent, indent + 2
        if isinstance(data, list):
            items, (left, right) = [self._value(item, below) for item in data], ("[", "]")
        else:
            items = [f"{_json_key(key)}: {self._value(item, below)}" for key, item in data.items()]
            left, right = "{", "}"
        return f"{left}{margin}  {f',{margin}  '.join(items)}{margin}{right}"

    def _value(self, value: Any, indent: int) -> str:
        if isinstance(value, (dict, list)):
            return self.block(value, indent) if value else str(value)
        return _json_scalar(value)


_remember = functools.lru_cache(maxsize=2**16, typed=True)


@_remember
def _json_scalar(value: Any) -> str:
    return json.dumps(str(value) if isinstance(value, bytes) else value)


@_remember
def _json_key(key: Any) -> str:
    text = _json_scalar(key)
    return text if text.startswith('"') else f'"{text}"'


@_remember
def _key(key: Any) -> str | None:
    return _simple(key, 0) if len(str(key)) <= _WIDTH else None


@_remember
def _scalar_entry(key: Any, value: Any, indent: int) -> str:
    name = _key(key)
    text = name and _simple(value, indent + len(name) + 2)
    return f"{' ' * indent}{name}: {text}\n" if text else _by_pyyaml({key: value}, indent // 2)


@_remember
def _scalar_item(item: Any, indent: int) -> str:
    text = _simple(item, indent + 2)
    return f"{' ' * indent}- {text}\n" if text else _by_pyyaml([item], indent // 2 + 1)


def _simple(value: Any, column: int) -> str | None:
    """The YAML of a common scalar, or None if it takes PyYAML's judgement."""
    if value is None or isinstance(value, int):
        return json.dumps(value)
    if not isinstance(value, str) or not _PLAIN.fullmatch(value):
        return None
    if " " in value and column + len(value) >= _WIDTH:
        return None
    is_text = _RESOLVER.resolve(yaml.ScalarNode, value, (True, False)).endswith(":str")
    return value if is_text else f"'{value}'"


def _by_pyyaml(data: Any, depth: int) -> str:
    """Have PyYAML write the data at its real depth, since that decides where long text folds."""
    for _ in range(depth):
        data = {"_": data}
    return yaml.dump(data, default_flow_style=False, Dumper=_NoAliases).split("\n", depth)[-1]
