"""The common part of YAML, read a line at a time.

What a template renders differs between minions in a few lines only. So each distinct line is
analysed once, and a document is assembled from what is known of its lines. This module knows
indentation and plain words. Any other value it hands to Salt's loader, and on anything that it
does not understand, errors included, it gives up, so that Salt's loader reads the whole text.
"""

import marshal
import re
from typing import Any, NamedTuple

from salt.utils.yaml import SaltYamlSafeLoader

from saltern.pillar.errors import PillarError
from saltern.pillar.sources.cache import Cache
from saltern.pillar.yaml import parsing


class NotSimpleError(Exception):
    """The text needs a full YAML parser."""


class Tag(NamedTuple):
    """One of tower's tags, such as `!include`, with its argument. It is evaluated later."""

    name: str
    value: Any


TAGS = ("!include", "!read", "!optional")

# What a line's value is: ready, to be unmarshalled, on the deeper lines, or a block of text.
_READY, _FROZEN, _NESTED, _TEXT = range(4)
_NO_KEY = object()
# Level, level of a mapping that starts after a dash, key, kind of value, value. A mapping's level
# is twice its indentation and a list's is one more, as a list may be indented like its key.
_Line = tuple[int, int, Any, int, Any]
_BLANK: _Line = (-1, 0, _NO_KEY, _READY, None)

_QUOTED = r"""'(?:[^']|'')*'|"(?:[^"\\]|\\.)*\""""
_PLAIN = r"""(?:[^-?:,\[\]{}#&*!|>'"%@` ]|-(?=[^ ]))(?:[^ :]|:(?=[^ ])| +(?=[^ #:]))*"""
_LINE = re.compile(
    rf"( *)(-(?: +|$))?(?:({_QUOTED}|{_PLAIN}):(?: +|$))?"
    rf"(?:(?:({'|'.join(TAGS)}) +)?({_QUOTED}|{_PLAIN})|([|>][-+]?)|([\[{{][^&]*))?"
    r"(?:(?<![^ ])#.*| +#.*| *)"
)
_DECIMAL = re.compile(r"[1-9][0-9]{0,17}")
_RESOLVERS = SaltYamlSafeLoader.yaml_implicit_resolvers
_LONGEST_LINE = 1000
_DEEPEST = 40

_remembered_lines = 30_000

# Not a Cache: this lookup happens for every line, and must be a bare dictionary's.
_lines: dict[str, _Line] = {}
_values: Cache[bytes] = Cache(2)


def parse(text: str) -> Any:
    """Return new data equal to what Salt's loader gives, or raise NotSimpleError."""
    root: dict[Any, Any] = {None: None}
    container: Any = root
    level, key, kind = -1, None, _NESTED
    outer: list[tuple[int, Any]] = []
    block: list[str] = []
    known, lines = _lines.get, text.split("\n")
    _make_room(len(lines))
    for line in lines:
        if kind == _TEXT:
            if not line[: level // 2 + 1].strip(" "):
                block.append(line)
                continue
            container[key], kind = _text_block(block, level, "\n"), _READY
        at, inner, name, new_kind, value = known(line) or _analyse(line)
        if at != level:
            if at < level:
                if at < 0:
                    continue
                while at < level:
                    level, container = outer.pop()
                if at != level:
                    raise NotSimpleError
            elif kind == _NESTED and len(outer) < _DEEPEST:
                outer.append((level, container))
                container[key] = container = [] if at & 1 else {}
                level = at
            else:
                raise NotSimpleError
        elif at < 0:
            continue
        kind, key = new_kind, name
        if kind == _FROZEN:
            value = marshal.loads(value)
        elif kind == _TEXT:
            block = [value]
        if not at & 1:
            if key in container:
                raise NotSimpleError
            container[key] = value
        elif inner:
            outer.append((level, container))
            container.append({key: value})
            level, container = inner, container[-1]
        else:
            container.append(value)
            key = -1
    if kind == _TEXT:
        container[key] = _text_block(block, level, "")
    return root[None]


def _make_room(count: int) -> None:
    """Forget the known lines once they are many more than the longest document has."""
    global _remembered_lines
    _remembered_lines = max(_remembered_lines, 2 * count)
    if len(_lines) > _remembered_lines:
        _lines.clear()


def _analyse(line: str) -> _Line:
    match = _LINE.fullmatch(line) if len(line) < _LONGEST_LINE and line.isprintable() else None
    if match is None or line.startswith(("---", "...")):
        raise NotSimpleError
    indent, dash, key, tag, scalar, header, flow = match.groups()
    if not (dash or key):
        if scalar or header or flow:
            raise NotSimpleError
        found = _BLANK
    else:
        kind: int = _READY
        value: Any = None
        if tag:
            value = Tag(tag, _scalar(scalar) if scalar[0] in "'\"" else scalar)
        elif flow or (scalar and "${" in scalar):
            # References are told apart by identity, so each document needs a string of its own.
            kind, value = _FROZEN, _frozen(flow or scalar)
        elif scalar:
            value = _scalar(scalar)
        else:
            kind, value = _TEXT if header else _NESTED, header
        found = (
            2 * len(indent) + bool(dash),
            2 * len(indent + dash) if dash and key else 0,
            _key(key) if key else _NO_KEY,
            kind,
            value,
        )
    if len(line) < 160:
        _lines[line] = found
    return found


def _key(source: str) -> Any:
    if source[-1] == ":":
        raise NotSimpleError
    return _scalar(source)


def _scalar(source: str) -> Any:
    first = source[0]
    if first in "'\"":
        if "\\" not in source and source.count(first) == 2:
            return source[1:-1]
    elif _DECIMAL.fullmatch(source):
        return int(source)
    elif not any(pattern.match(source) for _, pattern in _RESOLVERS.get(first, ())):
        return source
    return marshal.loads(_frozen(source))


def _frozen(source: str) -> bytes:
    if source.count("[") + source.count("{") > _DEEPEST:
        raise NotSimpleError
    return _load(f"k: {source}")


def _text_block(lines: list[str], level: int, end: str) -> str:
    return marshal.loads(_load(" " * (level // 2) + "k: " + "\n".join(lines) + end))


def _load(document: str) -> bytes:
    """The marshalled value of a document's only key, `k`."""
    frozen = _values.get(document)
    if frozen is None:
        # YAML has more line breaks than the one that the text was split at.
        if re.search("[\r\x85\u2028\u2029]", document):
            raise NotSimpleError
        try:
            frozen = marshal.dumps(parsing.load(document, None, SaltYamlSafeLoader)["k"])
        except PillarError:
            raise NotSimpleError from None
        _values.put(document, frozen, len(document) + len(frozen))
    return frozen
