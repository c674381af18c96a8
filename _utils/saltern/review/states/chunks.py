"""One state function with its arguments, which Salt calls a low chunk."""

import marshal
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

REQUISITE = re.compile(r"(require|watch|onchanges|onfail|prereq|use|listen)(_in|_any|_all)?")

# A chunk's ID, its module, and its name if the state has several.
Key = tuple[str, str, str | None]


class Link(NamedTuple):
    """One entry of a requisite. `module` is `id` if the entry names none, and may be `sls`."""

    how: str
    module: str
    target: Any
    is_bare: bool = False


class Chunk:
    """It never changes. `frozen` is equal for chunks with the same data."""

    def __init__(self, low: dict[str, Any], is_one_of_many: bool = False) -> None:
        self.low, self.id, self.module = low, low["__id__"], low["state"]
        self.name, self.function = str(low["name"]), f"{low['state']}.{low.get('fun')}"
        self.sls: tuple[str, str] = low["__env__"], low["__sls__"]
        self.key: Key = self.id, self.module, self.name if is_one_of_many else None
        self.links = tuple(_links(low))
        self.frozen = marshal.dumps(low, 2)


def of_state(state_id: str, body: dict[str, Any]) -> list[Chunk]:
    """The chunks of one ID of high data."""
    found = []
    for module, arguments in body.items():
        if module.startswith("__"):
            continue
        low = {"name": state_id}
        for argument in arguments:
            low |= argument if isinstance(argument, dict) else {}
            low |= {"fun": argument} if isinstance(argument, str) else {}
        low |= {"state": module, "__id__": state_id}
        low |= {key: body[key] for key in ("__sls__", "__env__")}
        low["name"] = low["name"] if isinstance(low["name"], str) else state_id
        names: Any = low.pop("names", None)
        found += [Chunk(low | _named(each), True) for each in names or ()] or [Chunk(low)]
    return found


def _named(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        return {"name": entry}
    name, arguments = next(iter(entry.items()))
    return {"name": name} | {key: value for each in arguments for key, value in each.items()}


def _links(low: dict[str, Any]) -> Iterator[Link]:
    for how, entries in low.items():
        if isinstance(entries, list | dict) and REQUISITE.fullmatch(str(how)):
            for entry in [entries] if isinstance(entries, dict) else entries:
                if not isinstance(entry, dict):
                    yield Link(how, "id", str(entry), is_bare=True)
                    continue
                for module, target in entry.items():
                    yield from [Link(how, str(module), str(target))] if target is not None else []
