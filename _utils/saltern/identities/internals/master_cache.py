"""What the master remembers of a minion, and where."""

from collections.abc import Collection, Mapping
from typing import Any

import salt.cache

from saltern.identities.internals.versions import MODERN


def store_grains(opts: Mapping[str, Any], grains: Mapping[str, Mapping[str, Any]]) -> None:
    """Make ids targetable by grain, without waiting for their pillar to be compiled."""
    if not opts.get("minion_data_cache"):
        return
    cache = salt.cache.factory(opts)
    for minion_id, own in grains.items():
        stored = {**own, "id": minion_id}
        if MODERN:
            cache.store("grains", minion_id, stored)
        else:
            data = cache.fetch(f"minions/{minion_id}", "data") or {"pillar": {}}
            cache.store(f"minions/{minion_id}", "data", {**data, "grains": stored})


def forget(opts: Mapping[str, Any], ids: Collection[str]) -> None:
    """Drop the grains, pillar and mine of ids."""
    if not ids:
        return
    cache = salt.cache.factory(opts)
    if not MODERN:
        for minion_id in ids:
            cache.flush(f"minions/{minion_id}")
        return
    for bank in ("grains", "pillar", "mine"):
        # The pillar of an environment is kept as "<id>:<environment>".
        for key in cache.list(bank):
            if key.partition(":")[0] in ids:
                cache.flush(bank, key)
