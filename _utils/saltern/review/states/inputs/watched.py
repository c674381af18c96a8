"""`grains`, `pillar` and `opts` for one render, which ask for each key as it is read."""

import functools
from collections.abc import Callable
from typing import Any

import salt.utils.yamldumper

from saltern.review.states.inputs.minion import MAPPING, unpack

_ABSENT = object()


def _on_all(method: Any) -> Any:
    @functools.wraps(method)
    def filled(self: "Watched", *args: Any, **kwargs: Any) -> Any:
        self._fill()
        others = (each.copy() if isinstance(each, Watched) else each for each in args)
        return method(self, *others, **kwargs)

    return filled


class Watched(dict[Any, Any]):
    """It is the render's own copy. Any other public name here would hide a key from Jinja."""

    __slots__ = ("_ask", "_is_whole", "_known", "_path")

    def __init__(self, ask: Callable[..., Any], *path: Any) -> None:
        # `json` takes a dictionary without entries for empty, and does not ask for them.
        super().__init__({_ABSENT: None})
        self._ask, self._path, self._is_whole = ask, path, False
        self._known: dict[Any, Any] = {}

    def get(self, key: Any, default: Any = None) -> Any:
        if self._is_whole:
            return super().get(key, default)
        if key not in self._known:
            if (answer := self._ask("value", *self._path, key)) is MAPPING:
                self._known[key] = Watched(self._ask, *self._path, key)
            elif answer is None:
                return default
            else:
                self._known[key] = unpack(answer)
        return self._known[key]

    def __getitem__(self, key: Any) -> Any:
        if (value := self.get(key, _ABSENT)) is _ABSENT:
            raise KeyError(key)
        return value

    def __contains__(self, key: Any) -> bool:
        return self.get(key, _ABSENT) is not _ABSENT

    def __bool__(self) -> bool:
        return (len(self._path) > 1 and not self._is_whole) or bool(len(self))

    def __setitem__(self, key: Any, value: Any) -> None:
        self.update({key: value})

    def update(self, *args: Any, **kwargs: Any) -> None:
        dict.update(self if self._is_whole else self._known, *args, **kwargs)

    def __reduce_ex__(self, _: Any) -> Any:
        return dict, (self.copy(),)

    def _fill(self) -> None:
        if not self._is_whole:
            data = unpack(self._ask("whole", *self._path))
            super().clear()
            super().update(data | self._known)
            self._is_whole = True

    items, keys, values, copy = map(_on_all, (dict.items, dict.keys, dict.values, dict.copy))
    pop, popitem, clear = map(_on_all, (dict.pop, dict.popitem, dict.clear))
    setdefault, __delitem__ = map(_on_all, (dict.setdefault, dict.__delitem__))
    __iter__, __reversed__ = map(_on_all, (dict.__iter__, dict.__reversed__))
    __len__, __repr__ = map(_on_all, (dict.__len__, dict.__repr__))
    __or__, __ror__ = map(_on_all, (dict.__or__, dict.__ror__))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, dict) and self.copy() == other

    def __ne__(self, other: object) -> bool:
        return not self == other


for _dumper in (salt.utils.yamldumper.SafeOrderedDumper, salt.utils.yamldumper.OrderedDumper):
    _dumper.add_representer(Watched, lambda dumper, data: dumper.represent_dict(data.copy()))
