"""Pillar values: finding one, comparing two, and showing or hiding them."""

import ast
import contextlib
import marshal
import math
import re
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from saltern.pillar.tracing.trace import ABSENT, Key

HIDDEN = "<hidden>"
_NOT_TEXT = re.compile(r"True|False|None|[-\d][-+.\de]{0,40}")


def plain(value: Any) -> Any:
    """The value in what JSON can hold."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def hidden(value: Any) -> Any:
    """The keys of a mapping, and nothing else."""
    if isinstance(value, Mapping):
        return {str(key): hidden(item) for key, item in value.items()}
    return f"<hidden list of {len(value)}>" if isinstance(value, list) else HIDDEN


def shown(value: Any, unmask: bool) -> Any:
    return plain(value) if unmask else hidden(value)


def as_typed(key: Key) -> tuple[str, ...]:
    """A key as it is typed, where the port 80 and the text '80' are one."""
    return tuple(map(str, key))


def parse_key(text: str, data: Any) -> tuple[str, ...]:
    """Split `a:b`. A name that holds a colon, such as an IPv6 address, stays whole if it exists."""
    parts = text.split(":")
    for end in range(1, len(parts) + 1):
        name = ":".join(parts[:end])
        if (child := dig(data, (name,))) is not ABSENT:
            return (name, *parse_key(":".join(parts[end:]), child)) if parts[end:] else (name,)
    return tuple(parts)


def dig(data: Any, key: tuple[str, ...]) -> Any:
    """The value at the key, or ABSENT."""
    for name in key:
        if isinstance(data, Mapping):
            data = next((data[each] for each in _readings(name) if each in data), ABSENT)
        elif isinstance(data, list) and name.isdecimal() and int(name) < len(data):
            data = data[int(name)]
        else:
            return ABSENT
    return data


def _readings(name: str) -> Iterator[Any]:
    """The keys that are typed like this."""
    yield name
    for convert in (ast.literal_eval, date.fromisoformat):
        with contextlib.suppress(ValueError, SyntaxError):
            if _NOT_TEXT.fullmatch(name) and str(key := convert(name)) == name:
                yield key


def size(value: Any) -> int:
    """How many values there are in all the mappings and lists."""
    total = 0
    containers: list[Any] = [[value]]
    for items in containers:
        total += len(items)
        for item in items:
            if type(item) is not str and isinstance(item, (dict, list)):
                containers.append(item.values() if isinstance(item, dict) else item)
    return total - len(containers) + 1


def adds_to(pillar: Any, data: Any) -> bool:
    """Whether the data holds a value that the pillar does not."""
    if isinstance(data, dict):
        known = pillar if isinstance(pillar, dict) else {}
        return any(adds_to(known.get(name, ABSENT), item) for name, item in data.items())
    return data not in ([], pillar)


def leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Each value that is not a mapping with keys. A list is one value."""
    if isinstance(value, Mapping) and value:
        for name, item in value.items():
            yield from leaves(item, (*key, name))
    else:
        yield key, value


def differences(old: Any, new: Any, key: Key = ()) -> Iterator[tuple[Key, Any, Any]]:
    """Each leaf that differs, with both values. The order of keys does not count."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for name in {**old, **new}:
            before, after = old.get(name, ABSENT), new.get(name, ABSENT)
            if not _surely_same(before, after):
                yield from differences(before, after, (*key, name))
    elif old is ABSENT:
        yield from ((path, ABSENT, value) for path, value in leaves(new, key))
    elif new is ABSENT:
        yield from ((path, value, ABSENT) for path, value in leaves(old, key))
    elif not same(old, new):
        yield key, old, new


def _surely_same(old: Any, new: Any) -> bool:
    """Quick, and unlike `==` it tells 1, 1.0 and true apart. Version 2 has no back-references."""
    try:
        return marshal.dumps(old, 2) == marshal.dumps(new, 2)
    except ValueError:
        return repr(old) == repr(new)


def same(old: Any, new: Any) -> bool:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return old.keys() == new.keys() and all(same(old[name], new[name]) for name in old)
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(same, old, new))
    return repr(old) == repr(new)
