"""Saltern's own options in a Salt config."""

from collections.abc import Mapping
from typing import Any


def option(opts: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """Return `saltern.<name>`, written as that flat key or nested under `saltern:`."""
    value = opts.get(f"saltern.{name}")
    nested = opts.get("saltern")
    if value is None and isinstance(nested, Mapping):
        value = nested.get(name)
    return default if value is None else value


def unwrap(dunder: Any) -> Any:
    """Return the object behind one of the loader's proxies, such as `__opts__`."""
    return dunder.value() if hasattr(type(dunder), "value") else dunder
