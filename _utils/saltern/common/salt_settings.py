"""Whether pillar `salt` fits states/salt/defaults.yaml. A slip would otherwise do nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from saltern.errors import suggestion

# Below this key the administrator chooses the keys.
OPEN = "config"
# These may be more than their defaults show.
_LISTS = ("fingerprint", "identity_parents", "tags")
_MAPPINGS = ("identity_parents",)


def problems(
    given: Any, known: Mapping[str, Any], where: str = "salt", path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each faulty key's path, and a message that holds no value."""
    name = ":".join([where, *path])
    if given is not None and not isinstance(given, Mapping):
        yield path, f"{name} must be a mapping"
    elif OPEN not in path:
        for key, value in (given or {}).items():
            if key not in known:
                hint = f" Salt's own options go under {name}:{OPEN}." if OPEN in known else ""
                text = f"{name}:{key} is not a setting.{suggestion(key, known)}{hint}"
                yield (*path, str(key)), text
            elif isinstance(known[key], Mapping):
                yield from problems(value, known[key], where, (*path, key))
            elif wanted := _unfit(key, value, known[key]):
                yield (*path, key), f"{name}:{key} must be {wanted}"


def _unfit(key: str, value: Any, default: Any) -> str | None:
    """What the value should be, if it is something else. Most types follow from the default."""
    if key == "version":
        fits = not isinstance(value, float) and re.fullmatch(r"\d{4}(\.\d+(-\d+)?)?", str(value))
        return None if fits else "in quotes, and like '3008' or '3008.4'"
    if isinstance(default, bool):
        return None if value in (True, False) else "true or false, without quotes"
    if value is None or (value is False and default is None):
        return None
    if key == "port":
        return None if str(value).isdecimal() and int(value) < 2**16 else "a port number"
    if key in _MAPPINGS and isinstance(value, Mapping):
        return None
    may_be_list = isinstance(default, list) or key in _LISTS
    items = value if may_be_list and isinstance(value, list) else [value]
    if any(isinstance(item, (bool, list, Mapping)) for item in items):
        return "text, or a list of texts" if may_be_list else "text"
    if any(isinstance(item, float) for item in items):
        return "in quotes: YAML reads 1.10 as 1.1"
    return None
