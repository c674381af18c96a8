"""Building one of Salt's loaders, without listing the same folders and packages every time.

Only what follows from the disk is kept. A loader holds a minion's grains and pillar, so each is
still made afresh.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import salt.loader
import salt.loader.context
import salt.loader.lazy
import salt.utils.entrypoints

from saltern.compat.probes import mentions, probe
from saltern.compat.wrapping import wrap

# A folder that changed this recently may change again within one tick of its clock.
SETTLE_NS = 2 * 10**9
MOST_KEPT = 256

_kept: dict[Any, tuple[Any, Any]] = {}
_MAPPING = ("file_mapping", "suffix_map", "suffix_order")
_OPTIONS = ("cython_enable", "enable_zip_modules", "optimization_order")


@probe("loader folders", "every pillar compile lists Salt's module folders again")
def mapping_follows_from_folders() -> bool:
    refresh = salt.loader.lazy.LazyLoader._refresh_file_mapping
    inputs = ("module_dirs", "disabled", "static_modules", *_OPTIONS)
    return mentions(refresh, *_MAPPING, *inputs) and callable(
        salt.utils.entrypoints.iter_entry_points
    )


def install(is_wanted: Callable[[Any], bool]) -> None:
    def refresh_file_mapping(refresh: Any, loader: Any) -> None:
        if not is_wanted(loader.opts):
            return refresh(loader)

        def compute() -> list[Any]:
            refresh(loader)
            return [getattr(loader, name).copy() for name in _MAPPING]

        options = [loader.opts.get(name) for name in _OPTIONS]
        key = repr([loader.module_dirs, sorted(loader.disabled), loader.static_modules, options])
        for name, value in zip(_MAPPING, _remembered(key, loader.module_dirs, compute)):  # noqa: B905
            setattr(loader, name, value.copy())
        return None

    wrap(salt.loader.lazy.LazyLoader, "_refresh_file_mapping", refresh_file_mapping)
    wrap(salt.utils.entrypoints, "iter_entry_points", _entry_points)
    wrap(salt.loader, "matchers", _matchers)
    if options := sys.modules.get("salt.utils.optsdict"):
        # To learn whether there are any options, Salt 3008 would count them.
        options.OptsDict.__bool__ = lambda opts: "id" in opts or len(opts) > 0


def _matchers(build: Any, opts: Any, *args: Any, **kwargs: Any) -> Any:
    """For each target of a top file, a matcher of Salt 3006 builds the loader that it is in."""
    running = salt.loader.context.loader_ctxvar.get(None)
    is_same = running is not None and running.tag == "matchers" and not args and not kwargs
    if is_same and type(opts) is dict and opts == running.opts:
        return running
    return build(opts, *args, **kwargs)


def _entry_points(find: Any, group: str, name: str | None = None) -> list[Any]:
    """Installing or removing a package changes a folder of the import path."""
    return list(_remembered((group, name, *sys.path), sys.path, lambda: find(group, name)))


def _remembered(key: Any, folders: Iterable[str], compute: Callable[[], Any]) -> Any:
    changed = [_changed_at(folder) for folder in folders]
    if (known := _kept.get(key)) and known[0] == changed:
        return known[1]
    result = compute()
    if time.time_ns() - max(changed, default=0) > SETTLE_NS:
        if len(_kept) >= MOST_KEPT:
            _kept.clear()
        _kept[key] = changed, result
    return result


def _changed_at(folder: str) -> int:
    try:
        return os.stat(folder or ".").st_ctime_ns
    except OSError:
        return 0
