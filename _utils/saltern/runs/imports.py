"""A template that is imported without context runs once in a state run, where nothing can tell.

Its first import is watched. It is kept if it called only functions that read or reshape data,
changed nothing, and exported plain data. A later import that would read the same gets a copy.
"""

from __future__ import annotations

import contextlib
import copy
import datetime
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import jinja2.runtime
import salt.utils.jinja
from jinja2.utils import missing

from saltern.compat.runs.jinja import modules_data
from saltern.runs import templates

_FUNCTIONS = {
    *("config.get", "config.option", "defaults.deepcopy", "defaults.merge", "defaults.update"),
    *("grains.filter_by", "grains.get", "grains.item", "pillar.filter_by", "pillar.get"),
    *("slsutil.merge", "slsutil.merge_all", "slsutil.update", "log.debug"),
}
_MINIONS_DATA = ("grains", "pillar", "opts", "salt")
_CONSTRUCTORS = ("dict", "namespace", "odict", "range")
# Salt sets these anew for each template that it loads.
_PLACE = ("tpldir", "tpldot", "tplfile")
_FIXED = (*_CONSTRUCTORS, *_PLACE)
# Their methods only work on the data. `import_yaml` calls two of the last one's.
_OWNERS = (Mapping, list, tuple, str, salt.utils.jinja.SerializerExtension)
_SCALARS = (str, bytes, int, float, type(None), datetime.date)


@dataclass
class _Watched:
    is_repeatable: bool = True
    asks_config: bool = False
    # Whether it exports a list or a mapping that is part of the minion's data.
    shares_data: bool = False
    # Which of the minion's data it read, its other variables, and the templates that it loaded.
    data: set[str] = field(default_factory=set)
    variables: dict[str, Any] = field(default_factory=dict)
    loaded: list[str] = field(default_factory=list)
    module: Any = None


@dataclass
class _Snapshot:
    """A copy of some of the minion's data, and the lists and mappings in the original."""

    data: Any
    containers: dict[int, Any]
    # `config.get` looks such a value up elsewhere, where it can change.
    has_sdb: bool


class Imports:
    """What the templates of one run have exported."""

    def __init__(self) -> None:
        self._kept: dict[Any, _Watched] = {}
        self._under_way: _Watched | None = None
        self._snapshots: dict[str, _Snapshot] = {}

    def module(self, run_it: Callable[[], Any], template: Any) -> Any:
        environment = template.environment
        if self._under_way:
            module = run_it()
            # The importing SLS could get at this same object, and change it.
            is_fixed = (jinja2.runtime.Macro, *_SCALARS)
            self._under_way.is_repeatable &= all(isinstance(v, is_fixed) for v in _exports(module))
            return module
        place = [environment.globals.get(name) for name in _PLACE]
        key = template.root_render_func.__code__, template.filename, *place
        known = self._kept.get(key)
        if known and not known.is_repeatable:
            return run_it()
        if known and self._would_repeat(known, environment):
            for name in known.loaded:
                environment.get_template(name)
            return self._copy(known.module, known)
        return self._watch(key, run_it, environment)

    def _would_repeat(self, known: _Watched, environment: Any) -> bool:
        given = environment.globals
        return (
            not _cached(environment) & {*known.loaded}
            and all(given.get(name, missing) == value for name, value in known.variables.items())
            and all(self._is_unchanged(name, environment, known.shares_data) for name in known.data)
        )

    def _is_unchanged(self, name: str, environment: Any, same_objects: bool = False) -> bool:
        """Compare the data with its snapshot. If they differ, forget the imports that read it."""
        given = environment.globals.get(name, {})
        live = modules_data(given) if name == "salt" else [given or {}]
        # Not key by key: Salt 3008 would then copy the data, and hide a template's later changes.
        data = [dict(each.items()) for each in live]
        if (old := self._snapshots.get(name)) and data == old.data:
            # Salt 3006 gives each template a copy of the grains.
            parts = (part for each in data for part in each.values())
            inner = (part for part in parts if isinstance(part, (Mapping, list)))
            if not same_objects or all(id(part) in old.containers for part in inner):
                return True
        self._kept = {key: kept for key, kept in self._kept.items() if name not in kept.data}
        containers = {id(each): each for each in _containers(live)}
        self._snapshots[name] = _Snapshot(copy.deepcopy(data), containers, "sdb://" in repr(data))
        return False

    def _copy(self, module: Any, watched: _Watched) -> Any:
        shared = [self._snapshots[name].containers for name in watched.data]
        return copy.deepcopy(module, {key: each[key] for each in shared for key in each})

    def _watch(self, key: Any, run_it: Callable[[], Any], environment: Any) -> Any:
        watched, before = _Watched(), _cached(environment)

        def on_read(name: str, value: Any) -> None:
            if name in _FIXED or environment.globals.get(name, missing) is not value:
                return
            if name not in _MINIONS_DATA:
                watched.variables[name] = value
                watched.is_repeatable &= value is missing or isinstance(value, _SCALARS)
            elif name not in watched.data:
                self._is_unchanged(name, environment, same_objects=True)
                watched.data.add(name)

        self._under_way = watched
        try:
            filters = templates.noting_filters(environment)
            with _watching(environment, watched, on_read), filters as impure_filters:
                module = run_it()
        finally:
            self._under_way = None
        watched.is_repeatable &= (
            not impure_filters
            and not before & {*watched.loaded}
            and all(map(_is_plain, _exports(module)))
            and all(self._is_unchanged(name, environment) for name in watched.data)
            and not (watched.asks_config and any(one.has_sdb for one in self._snapshots.values()))
        )
        if watched.is_repeatable:
            watched.module = self._copy(module, watched)
            exported = {id(each) for each in _containers(_exports(module))}
            snapshots = (self._snapshots[name] for name in watched.data)
            watched.shares_data = any(exported & one.containers.keys() for one in snapshots)
        self._kept[key] = watched
        return module


@contextlib.contextmanager
def _watching(
    environment: Any, watched: _Watched, on_read: Callable[[str, Any], None]
) -> Iterator[None]:
    call, get_template = environment.call, environment.get_template

    class Context(jinja2.runtime.Context):
        def resolve_or_missing(self, key: str) -> Any:
            on_read(key, value := super().resolve_or_missing(key))
            return value

    def watched_call(context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        name = getattr(function, "name", None)
        if name in ("config.get", "config.option"):
            watched.asks_config = True
            on_read("opts", environment.globals.get("opts"))
        watched.is_repeatable &= (
            isinstance(function, (jinja2.runtime.Macro, jinja2.runtime.LoopContext))
            or isinstance(getattr(function, "__self__", None), _OWNERS)
            or any(function is environment.globals.get(each) for each in _CONSTRUCTORS)
            or name in _FUNCTIONS
        )
        return call(context, function, *args, **kwargs)

    def watched_get_template(name: str, *args: Any) -> Any:
        template = get_template(name, *args)
        watched.loaded.append(name)
        return template

    def unwatched(*args: Any) -> Any:
        watched.is_repeatable = False
        return jinja2.Environment.select_template(environment, *args)

    hooks = {"context_class": Context, "call": watched_call, "get_template": watched_get_template}
    hooks["select_template"] = unwatched
    vars(environment).update(hooks)
    try:
        yield
    finally:
        for name in hooks:
            del vars(environment)[name]


def _cached(environment: Any) -> set[str]:
    return {name for _, name in environment.cache.keys()}  # noqa: SIM118


def _exports(module: Any) -> list[Any]:
    return [value for name, value in vars(module).items() if not name.startswith("_")]


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_plain, value.values()))
    return (
        all(map(_is_plain, value))
        if isinstance(value, (list, tuple))
        else isinstance(value, _SCALARS)
    )


def _containers(value: Any) -> Iterator[Any]:
    """An export may share these with the pillar, and its copies must then do so too."""
    if isinstance(value, (Mapping, list)):
        yield value
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _containers(item)
