"""Declarations on execution and state functions."""

import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .rules import (
    BUILT_IN,
    DeclarationError,
    InvalidPlatform,
    Minion,
    declared_by,
    normalize,
    refused_state,
)

Function = TypeVar("Function", bound=Callable[..., Any])

# Salt calls these around a state, and reads something other than a state's return from them.
_QUIET_HOOKS: dict[str, Callable[..., Any]] = {
    "mod_init": lambda *_, **__: False,
    "mod_aggregate": lambda low, *_, **__: low,
}


def platforms(*names: str) -> Callable[[Function], Function]:
    """Declare where one function runs. It wins over the module's `declare`."""
    declared = _checked(names)
    return lambda function: _guarded(function, declared)


def declare(*names: str) -> None:
    """Declare where every function of the calling module runs."""
    declared = _checked(names)
    module = sys._getframe(1).f_globals

    # The functions do not exist yet. Salt asks a module for these optional attributes once it has
    # run it and before it collects them. Its `__init__` hook would be lost to the module's own.
    def guard_on_load(attribute: str) -> Any:
        if attribute in ("__virtual_aliases__", "__load__") and module.pop("__getattr__", None):
            for name, value in list(module.items()):
                if _is_exported(name, value, module) and declared_by(value) is None:
                    module[name] = _guarded(value, declared)
        raise AttributeError(f"module {module['__name__']!r} has no attribute {attribute!r}")

    module["__getattr__"] = guard_on_load


def _checked(names: tuple[object, ...]) -> tuple[str, ...]:
    if not names or not all(isinstance(name, str) for name in names):
        raise DeclarationError('Give each platform as a string, as in ("linux", "esxi")')
    return normalize(names)


def _is_exported(name: str, value: object, module: dict[str, Any]) -> bool:
    if name.startswith("_") or not inspect.isfunction(value):
        return False
    return value.__module__ == module["__name__"]


def _guarded(function: Function, declared: tuple[str, ...]) -> Function:
    if "any" in declared and BUILT_IN.issuperset(declared):
        function.__platforms__ = declared  # type: ignore[attr-defined]
        return function
    module = inspect.unwrap(function).__globals__

    def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        minion = Minion(module["__grains__"], module.get("__opts__"), module.get("__pillar__"))
        loader, _, file_name = module["__name__"].rpartition(".")
        name = module.get("__func_alias__", {}).get(function.__name__, function.__name__)
        subject = f"{module.get('__virtualname__', file_name)}.{name}"
        refusal = minion.refusal(subject, declared)
        if refusal is None:
            return function(*args, **kwargs)
        if not loader.endswith(".states"):
            raise InvalidPlatform(refusal)
        if name in _QUIET_HOOKS:
            return _QUIET_HOOKS[name](*args, **kwargs)
        return refused_state(kwargs.get("name", args[0] if args else subject), refusal)

    def relay(*args: Any, **kwargs: Any) -> Any:
        return call(args, kwargs)

    # Salt puts `__env__` and `__low__` into the globals of the function that it calls,
    # so the wrapper must have the module's globals and not this file's.
    wrapper = types.FunctionType(relay.__code__, module, closure=relay.__closure__)
    functools.update_wrapper(wrapper, function)
    wrapper.__platforms__ = declared  # type: ignore[attr-defined]
    return cast(Function, wrapper)
