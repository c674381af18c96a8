"""Tower's merge, quirks included. What is merged in is copied, and never changed."""

from typing import Any

from saltern.pillar.errors import PillarError, kind_of
from saltern.pillar.layers import (
    MARKER,
    MERGE_FIRST,
    MERGE_LAST,
    OVERWRITE,
    REMOVE,
    STRATEGIES,
    unknown_strategy,
)


def into(target: Any, layer: Any, strategy: str = MERGE_LAST) -> None:
    """Merge a mapping into a mapping, or a list into a list."""
    if isinstance(target, dict) and isinstance(layer, dict):
        _mappings(target, layer, _known(layer.get(MARKER, strategy)))
    elif isinstance(target, list) and isinstance(layer, list):
        if _is_marked(layer):
            strategy, layer = layer[0][MARKER], layer[1:]
        _lists(target, layer, _known(strategy))
    else:
        raise TypeError(f"cannot merge {kind_of(layer)} into {kind_of(target)}")


def _mappings(target: dict[Any, Any], layer: dict[Any, Any], strategy: str) -> None:
    if strategy == OVERWRITE:
        replacement = _unmarked(layer)
        target.clear()
        dict.update(target, replacement)
        return
    for key, new in list(layer.items()):
        if key == MARKER:
            continue
        if strategy == REMOVE:
            target.pop(key, None)
        elif key not in target:
            target[key] = _unmarked(new)
        elif any(isinstance(new, kind) and isinstance(target[key], kind) for kind in (dict, list)):
            into(target[key], new, strategy)
        elif strategy == MERGE_LAST:
            target[key] = _unmarked(new)


def _lists(target: list[Any], items: list[Any], strategy: str) -> None:
    if strategy == REMOVE:
        for item in list(items):
            if item in target:
                target.remove(item)
    elif strategy == OVERWRITE:
        target[:] = _unmarked(items)
    elif strategy == MERGE_FIRST:
        target[:0] = reversed(_unmarked(items))
    else:
        target += _unmarked(items)


def _known(strategy: Any) -> str:
    if strategy not in STRATEGIES:
        raise PillarError(unknown_strategy(strategy))
    return strategy


def _is_marked(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict) and list(items[0]) == [MARKER]


def _unmarked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unmarked(item) for key, item in value.items() if key != MARKER}
    if isinstance(value, list):
        return [_unmarked(item) for item in (value[1:] if _is_marked(value) else value)]
    return value
