"""PillarStack's merge, quirks included. Both sides belong to the caller and are used up."""

from typing import Any

from saltern.pillar.layers import MARKER, MERGE_FIRST, MERGE_LAST, OVERWRITE, REMOVE


def mappings(target: dict[Any, Any], layer: dict[Any, Any]) -> dict[Any, Any]:
    """Merge the layer into the target, and return the target."""
    strategy = layer.pop(MARKER, MERGE_LAST)
    if strategy == OVERWRITE:
        target.clear()
    for key, new in layer.items():
        if strategy == REMOVE:
            target.pop(key, None)
        elif key not in target:
            target[key] = _unmarked(new)
        elif strategy == MERGE_FIRST:
            target[key] = _values(_unmarked(new), target[key])
        else:
            target[key] = _values(target[key], new)
    return target


def _values(weaker: Any, stronger: Any) -> Any:
    if isinstance(weaker, dict) and isinstance(stronger, dict):
        # A template may have put the same mapping elsewhere, where an overwrite must not reach.
        return mappings({} if stronger.get(MARKER) == OVERWRITE else weaker, stronger)
    if isinstance(weaker, list) and isinstance(stronger, list):
        return _lists(weaker, stronger)
    return _unmarked(stronger)


def _lists(old: list[Any], new: list[Any]) -> list[Any]:
    strategy = new.pop(0)[MARKER] if _is_marked(new) else MERGE_LAST
    if strategy == OVERWRITE:
        return new
    if strategy == REMOVE:
        return [item for item in old if item not in new]
    return new + old if strategy == MERGE_FIRST else old + new


def _is_marked(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict) and MARKER in items[0]


def _unmarked(value: Any) -> Any:
    """Drop the markers, but not from inside the items of a list."""
    if isinstance(value, dict):
        return {key: _unmarked(item) for key, item in value.items() if key != MARKER}
    if isinstance(value, list) and _is_marked(value):
        return value[1:]
    return value
