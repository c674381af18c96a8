"""Putting a function of ours around one of Salt's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Have `owner.name(...)` call `wrapper(original, ...)` in this process.

    It takes the place of an earlier wrapper, as after a sync has brought a new library.
    """
    current = getattr(owner, name)
    original = getattr(current, "saltern_original", current)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    wrapped.saltern_original = original  # type: ignore[attr-defined]
    setattr(owner, name, wrapped)
