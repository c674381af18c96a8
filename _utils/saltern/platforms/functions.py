"""Declarations on execution and state functions."""

from collections.abc import Callable
from typing import Any, TypeVar

from saltern.compat import modules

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
    if not _is_everywhere(declared):
        modules.load_hook.require()

    def guard(function: Any) -> Any:
        return function if declared_by(function) else _guarded(function, declared)

    modules.decorate_on_load(guard)


def _checked(names: tuple[object, ...]) -> tuple[str, ...]:
    if not names or not all(isinstance(name, str) for name in names):
        raise DeclarationError('Give each platform as a string, as in ("linux", "esxi")')
    return normalize(names)


def _is_everywhere(declared: tuple[str, ...]) -> bool:
    return "any" in declared and BUILT_IN.issuperset(declared)


def _guarded(function: Function, declared: tuple[str, ...]) -> Function:
    def call(module: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        minion = Minion(module["__grains__"], module.get("__opts__"), module.get("__pillar__"))
        subject = modules.public_name(module, function)
        refusal = minion.refusal(subject, declared)
        if refusal is None:
            return function(*args, **kwargs)
        if not modules.holds_states(module):
            raise InvalidPlatform(refusal)
        if hook := _QUIET_HOOKS.get(subject.rpartition(".")[2]):
            return hook(*args, **kwargs)
        return refused_state(kwargs.get("name", args[0] if args else subject), refusal)

    guarded: Any = function if _is_everywhere(declared) else modules.wrap(function, call)
    guarded.__platforms__ = declared
    return guarded
