"""Pillar values: finding one, comparing two, and showing or hiding them."""

import marshal
import math
from collections.abc import Iterator, Mapping
from typing import Any

from saltern.pillar.tracing.trace import ABSENT, Key

HIDDEN = "<hidden>"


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
        if isinstance(data, Mapping) and name in data:
            data = data[name]
        elif isinstance(data, Mapping | list):
            items = data.items() if isinstance(data, Mapping) else enumerate(data)
            data = next((item for other, item in items if str(other) == name), ABSENT)
        else:
            return ABSENT
    return data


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
