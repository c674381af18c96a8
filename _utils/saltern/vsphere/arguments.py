"""Arguments as YAML and the command line deliver them, checked against their annotations."""

import re
import types
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from saltern.errors import SalternError, suggestion
from saltern.vsphere.jobs.changes import Effect, NeedsEarlierState

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_INT_LIMIT = 2**31


def check(value: Any, kind: Any, name: str) -> Any:
    """Return the value as the annotation's type. A message never shows text: it may be secret."""
    origin, options = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return None if value is None else check(value, options[0], name)
    if origin is Annotated:
        number, allowed = check(value, options[0], name), options[1]
        if number not in allowed:
            raise SalternError(f"{name} must be from {allowed[0]} to {allowed[-1]}")
        return number
    if origin is Literal:
        # Unquoted, YAML reads `on` and `off` as booleans.
        word = ("on" if value else "off") if isinstance(value, bool) else value
        if word not in options:
            choices = ", ".join(map(str, options))
            raise SalternError(f"{name} must be one of: {choices}.{suggestion(word, options)}")
        return word
    if origin is list:
        if isinstance(value, str):
            value = [item.strip() for item in value.split(",") if item.strip()]
        items = value if isinstance(value, list | tuple) else [value]
        return [check(item, options[0], f"each of {name}") for item in items]
    if origin is dict:
        if not isinstance(value, Mapping):
            raise SalternError(f"{name} must be a mapping")
        return {
            check(key, options[0], f"each key of {name}"): check(inner, options[1], f"{name}:{key}")
            for key, inner in value.items()
        }
    return _scalar(value, kind, name)


def _scalar(value: Any, kind: Any, name: str) -> Any:
    if kind is bool and not isinstance(value, bool):
        raise SalternError(f"{name} must be True or False")
    if kind is int:
        if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,10}", value):
            value = int(value)
        if type(value) is not int or not -1 <= value < _INT_LIMIT:
            raise SalternError(f"{name} must be a whole number, from 0 to {_INT_LIMIT - 1}")
    if kind is str:
        # A name such as 2024 arrives as a number. One such as 1.10 or `no` has lost its spelling.
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise SalternError(f"{name} must be text; put it in quotes")
        value = str(value)
    if isinstance(value, str) and _NOT_IN_XML.search(value):
        raise SalternError(f"{name} holds a control character, which vSphere cannot take")
    return value


def pick(known: Mapping[str, Any], name: str, lack: str, awaits: Effect | None = None) -> Any:
    """The entry of that name, or an error that begins with `lack` and suggests the nearest."""
    if name not in known:
        message = f"{lack} {name!r}.{suggestion(name, known)}"
        raise NeedsEarlierState(message, awaits) if awaits else SalternError(message)
    return known[name]


def fields(value: Any, kinds: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Check a mapping whose keys are all optional, and leave out those that are None."""
    given = check(value, dict[str, Any], name)
    for key in given.keys() - kinds.keys():
        known = ", ".join(kinds)
        raise SalternError(f"{name} has {key!r}; it takes: {known}.{suggestion(key, kinds)}")
    return {
        key: check(inner, kinds[key], f"{name}:{key}")
        for key, inner in given.items()
        if inner is not None
    }
