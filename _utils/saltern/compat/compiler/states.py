"""The steps of Salt's state compiler that need no minion, and its functions that need no loader."""

import collections
import contextlib
import functools
import importlib.util
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import salt.fileserver
import salt.loader
import salt.state
import salt.utils.templates

from saltern.compat.probes import probe
from saltern.compat.versions import MODERN

Data = dict[str, Any]

# The arguments that Salt reads itself, and gives to no state function.
KEYWORDS = frozenset(getattr(salt.state, "STATE_INTERNAL_KEYWORDS", ()))
_NOT_USE = ["require_in", "watch_in", "onfail_in", "onchanges_in", "prereq_in", "prereq"]


@probe("state compiler", "render, diff, check and the deploy gate refuse to work")
def compiles_in_steps() -> bool:
    high = {"a": "test.nop", "b": {"test.nop": [{"require_in": ["a"]}]}}
    declare(high, "base", "x")
    first, second = sorted(low_chunks(high, [["a", "b"]], {}, bool), key=lambda low: low["order"])
    return (
        second["__id__"] == "b"
        and first["require"] == [{"test": "b"}]
        and "require" in KEYWORDS
        and sls_variables("x/init.sls", "x")["tpldir"] == "x"
        and any(folder.endswith("states") for folder in module_folders("states"))
    )


class _State(salt.state.State):
    """Salt's compiler, without the loaders and the pillar that it would build."""

    def __init__(self, watchable: Callable[[str], bool] = bool, **opts: Any) -> None:
        self.opts = {"grains": {}, "state_auto_order": True, **opts}
        self.states = type("States", (), {"__contains__": lambda _, name: watchable(name)})()
        self.functions = self._trusted_functions = {"config.option": lambda _: False}
        self._processed_sls_files: set[str] = set()
        self.state_con: Data = {}
        self.iorder = 10000

    def __del__(self) -> None:
        """It holds nothing to release."""


def declare(data: Data, env: str, sls: str) -> tuple[list[Data], list[Any]]:
    """Turn what an SLS rendered to into high data, and take out its `extend` and `exclude`."""
    theirs = salt.state.BaseHighState
    for step in (theirs._handle_extend, theirs._handle_exclude, theirs._handle_state_decls):
        step(None, data, sls, env, [])
    found = data.pop("__extend__", []), data.pop("__exclude__", [])
    for name in [name for name in data if name.startswith("__")]:
        del data[name]
    return found


def extend(high: Data, name: str, body: Data) -> bool:
    """Apply one `extend`, and say whether it found its state."""
    high["__extend__"] = [{name: body}]
    return not _plain().reconcile_extend(high)[1]


def use_and_exclude(high: Data) -> None:
    _plain().requisite_in(high)
    _plain().apply_exclude(high)


@functools.cache
def _plain() -> _State:
    return _State(disabled_requisites=_NOT_USE)


def low_chunks(
    high: Data,
    files: Sequence[Sequence[str]],
    included_from: Mapping[str, Sequence[str]],
    exists: Callable[[str], bool],
    **opts: Any,
) -> list[Data]:
    """What `state.show_lowstate` gives. `files` has the IDs of each SLS, in the order of the run.

    `included_from` has the chain of includes for each ID, and `exists` knows the state functions.
    """
    state = _State(exists, **opts)
    for ids in files:
        salt.state.BaseHighState._handle_iorder(state, {name: high[name] for name in ids})
    for name, chain in included_from.items() if MODERN else ():
        high[name] |= {"__sls_included_from__": list(chain)} if chain else {}
    for step in (state.reconcile_extend, state.requisite_in, state.apply_exclude):
        step(high)
    chunks = state.compile_high_data(high)
    return chunks[0] if MODERN else chunks


def sls_variables(file: str, sls: str) -> Data:
    """`sls`, `tpldir` and their relatives."""
    return {"sls": sls, **salt.utils.templates.generate_sls_context(f"/{file}", sls)}


def ordered(data: Any) -> Any:
    """As the YAML renderer gives it. Some serializers sort a plain dictionary, and not this."""
    if isinstance(data, dict):
        return collections.OrderedDict((key, ordered(item)) for key, item in data.items())
    return [ordered(item) for item in data] if isinstance(data, list) else data


def is_ignored(opts: Data, name: str) -> bool:
    return bool(salt.fileserver.is_file_ignored(opts, name))


def module_folders(kind: str) -> list[str]:
    """Where Salt and its installed extensions keep their `states`, `modules` or `renderers`."""
    bare = {"extension_modules": "", "cython_enable": False}
    tag = {"modules": "module", "renderers": "render"}.get(kind, kind)
    return [folder for folder in salt.loader._module_dirs(bare, kind, tag) if folder != kind]


@contextlib.contextmanager
def unmasked() -> Iterator[None]:
    """A block in which `pillar.get` gives real values, as it does in a template."""
    masking = getattr(sys.modules.get("salt.utils.secret"), "mask_pillar", None)
    token = masking and masking.set(False)
    try:
        yield
    finally:
        if masking:
            masking.reset(token)


def call(function: str, dunders: Data, args: Any, kwargs: Data) -> Any:
    """Call one of Salt's execution functions, in a copy of its module that has these dunders."""
    name, _, own = function.partition(".")
    module = vars(_module(name))
    module.update(dunders)
    return module["list_" if own == "list" else own](*args, **kwargs)


@functools.cache
def _module(name: str) -> types.ModuleType:
    spec: Any = importlib.util.find_spec(f"salt.modules.{name}")
    module = types.ModuleType(f"saltern_review_{name}")
    sys.modules[module.__name__] = module
    exec(spec.loader.get_code(spec.name), vars(module))
    return module
