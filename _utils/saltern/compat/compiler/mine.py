"""The mine, as the master would answer each minion."""

import functools
import types
from collections.abc import Callable, Mapping
from typing import Any

import salt.cache


def reader(opts: Mapping[str, Any]) -> Callable[[str, Any, Any, str], Any]:
    """A function from a minion's id, a target, mine functions and the target's type."""
    open_to_all: dict[str, Any] = {}
    cache = functools.cache(lambda: salt.cache.factory(opts))

    def read(minion: str, target: Any, functions: Any, kind: str) -> Any:
        import salt.daemons.masterapi  # It is slow to import, and few trees use the mine.

        if (key := repr([target, functions, kind])) in open_to_all:
            return open_to_all[key]
        is_restricted = bool(opts.get("mine_get"))

        def fetch(*where: str) -> Any:
            nonlocal is_restricted
            entries = cache().fetch(*where)
            is_restricted |= "allow_tgt" in str(entries)
            return entries

        master = types.SimpleNamespace(opts=opts, cache=types.SimpleNamespace(fetch=fetch))
        load = {"id": minion, "tgt": target, "fun": functions, "tgt_type": kind}
        found = salt.daemons.masterapi.RemoteFuncs._mine_get(master, load)
        return found if is_restricted else open_to_all.setdefault(key, found)

    return read
