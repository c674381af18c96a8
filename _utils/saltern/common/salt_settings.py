"""Whether pillar `salt` fits states/salt/defaults.yaml. A slip would otherwise do nothing."""

from collections.abc import Iterator, Mapping
from typing import Any

from saltern.errors import suggestion

# Below this key the administrator chooses the keys.
OPEN = "config"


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
