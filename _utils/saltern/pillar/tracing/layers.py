"""What tower's and stack's merges have in common."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from saltern.errors import suggestion
from saltern.pillar.errors import PillarError, key_name
from saltern.pillar.jinja import source_lines
from saltern.pillar.request import Request
from saltern.pillar.tracing.trace import Key

if TYPE_CHECKING:
    from saltern.pillar.references import References

MARKER = "__"
MERGE_LAST, MERGE_FIRST, REMOVE, OVERWRITE = "merge-last", "merge-first", "remove", "overwrite"
STRATEGIES = (MERGE_LAST, MERGE_FIRST, REMOVE, OVERWRITE)


@dataclass(slots=True)
class Origin:
    """Where a layer was written: the file, its text, the YAML it became, and the place in that."""

    file: str
    source: str = ""
    yaml: str | None = None
    prefix: Key = ()

    def line(self, key: Key = ()) -> int | None:
        return source_lines.of_key(self.source, self.yaml, (*self.prefix, *key))

    def error(self, cause: str, key: Key = ()) -> PillarError:
        return PillarError(cause, self.file, self.line(key))


def references_of(request: Request) -> "References | None":
    """The references of one compile, if they are on."""
    if not request.references:
        return None
    # Imports are most of a first compile's time, so load only what it needs.
    from saltern.pillar.references import References

    return References(request.pillar, request.grains, request.minion_id)


def watching(
    request: Request, dialect: str, target: dict[Any, Any], layer: dict[Any, Any], origin: Origin
) -> contextlib.AbstractContextManager[None]:
    """A block in which the layer is merged into the target, under the eyes of the trace if any."""
    if not request.trace:
        return contextlib.nullcontext()
    from saltern.pillar.tracing import origins

    return origins.watching(request.trace, dialect, target, layer, origin)


def merge_unmarked(target: dict[Any, Any], layer: dict[Any, Any]) -> None:
    """Merge a layer that holds no marker, as most do. The target takes over its containers."""
    for key, new in layer.items():
        if key in target:
            old = target[key]
            if isinstance(new, dict):
                if isinstance(old, dict):
                    merge_unmarked(old, new)
                    continue
            elif isinstance(new, list) and isinstance(old, list):
                new = old + new
        target[key] = new


def check_strategies(
    data: Any, error: Callable[[str, Key], PillarError], *, in_lists: bool, key: Key = ()
) -> None:
    """Refuse an unknown strategy, even where it has nothing to act on for this minion."""
    if isinstance(data, dict):
        _check(data, key, (*key, MARKER), error)
        children: Any = data.items()
    elif data and isinstance(data, list):
        if isinstance(data[0], dict):
            _check(data[0], key, (*key, 0), error)
        children = enumerate(data) if in_lists else ()
    else:
        return
    for name, child in children:
        if isinstance(child, (dict, list)):
            check_strategies(child, error, in_lists=in_lists, key=(*key, name))


def unknown_strategy(name: object, key: Key = ()) -> str:
    shown = repr(name[:40]) if isinstance(name, str) else f"of type {type(name).__name__}"
    return (
        f"unknown merge strategy {shown} for {key_name(key) or 'the top level'}; the valid names "
        f"are {', '.join(STRATEGIES)}.{suggestion(shown, STRATEGIES)}"
    )


def _check(
    mapping: dict[Any, Any], key: Key, place: Key, error: Callable[[str, Key], PillarError]
) -> None:
    if mapping.get(MARKER, MERGE_LAST) not in STRATEGIES:
        raise error(unknown_strategy(mapping[MARKER], key), place)
