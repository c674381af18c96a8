"""How Salt's loader runs, names and keeps the functions of execution and state modules."""

import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

import salt.loader

from saltern.compat.probes import mentions, probe


@probe("module load hook", "a module that calls declare() for some platforms does not load")
def load_hook() -> bool:
    return mentions(salt.loader.LazyLoader._load_module, "__load__")


@probe("loaded functions", "saltern.platforms cannot list functions")
def listing() -> bool:
    return mentions(salt.loader.LazyLoader._load_module, "_dict", "file_mapping", "mod_type_check")


def decorate_on_load(decorator: Callable[[Any], Any]) -> None:
    """Decorate each public function of the module that called the caller, once it has them."""
    module = sys._getframe(2).f_globals

    # Salt asks a module for these optional attributes once it has run it and before it collects
    # its functions. Its `__init__` hook would be lost to the module's own.
    def on_load(attribute: str) -> Any:
        if attribute in ("__virtual_aliases__", "__load__") and module.pop("__getattr__", None):
            for name, value in list(module.items()):
                is_own = inspect.isfunction(value) and value.__module__ == module["__name__"]
                if is_own and not name.startswith("_"):
                    module[name] = decorator(value)
        raise AttributeError(f"module {module['__name__']!r} has no attribute {attribute!r}")

    module["__getattr__"] = on_load


def wrap(function: Callable[..., Any], call: Callable[..., Any]) -> Callable[..., Any]:
    """A function like this one, which runs `call(its module's globals, args, kwargs)`."""
    module = inspect.unwrap(function).__globals__

    def relay(*args: Any, **kwargs: Any) -> Any:
        return call(module, args, kwargs)

    # Salt puts `__env__` and `__low__` into the globals of the function that it calls,
    # so the wrapper must have the module's globals and not this file's.
    wrapper = types.FunctionType(relay.__code__, module, closure=relay.__closure__)
    return functools.update_wrapper(wrapper, function)


def public_name(module: dict[str, Any], function: Callable[..., Any]) -> str:
    name = module.get("__func_alias__", {}).get(function.__name__, function.__name__)
    return f"{module.get('__virtualname__', module['__name__'].rpartition('.')[2])}.{name}"


def holds_states(module: dict[str, Any]) -> bool:
    return module["__name__"].rpartition(".")[0].endswith(".states")


def foreign_functions(loader: Any) -> dict[str, Any]:
    """Load only the files that are not Salt's: iterating over a loader loads them all."""
    listing.require()
    for name, (path, *_) in list(loader.file_mapping.items()):
        if name not in loader.loaded_files and loader.mod_type_check(path) == "ext":
            loader._load_module(name)
    return {name: one for name, one in loader._dict.items() if ".ext." in one.__module__}
