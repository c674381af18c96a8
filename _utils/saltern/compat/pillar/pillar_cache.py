"""The compiled pillars that a master keeps with `pillar_cache: true`."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import salt.cache
import salt.pillar

from saltern.compat.probes import mentions, probe
from saltern.compat.versions import MODERN
from saltern.compat.wrapping import wrap


@probe("pillar cache", "with pillar_cache on, a refresh fails to clear the old pillar")
def cache_is_known() -> bool:
    theirs = salt.pillar.PillarCache
    if MODERN:
        return mentions(theirs.clear_pillar, "pillar") and mentions(theirs.pillar_key.fget, ":")
    return mentions(theirs._minion_cache_path, "cachedir", "pillar_cache") and mentions(
        theirs.fetch_pillar, "pillarenv", "saltenv"
    )


def keep_branches_apart() -> None:
    """Before 3008, a pillar that `saltenv` alone has chosen is cached as if it were base's."""

    def init(stock: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        stock(self, *args, **kwargs)
        if self.pillarenv is None and self.opts.get("pillarenv_from_saltenv"):
            self.pillarenv = self.saltenv

    if not MODERN:
        cache_is_known.require()
        wrap(salt.pillar.PillarCache, "__init__", init)


def clear(opts: Mapping[str, Any], envs: Collection[str]) -> None:
    """Forget these environments' pillars. With base go all, since base's code compiled them."""
    cache_is_known.require()
    if not MODERN:
        # One file holds all the environments of a minion.
        for file in Path(opts["cachedir"], "pillar_cache").glob("*"):
            file.unlink(missing_ok=True)
        return
    cache = salt.cache.factory(opts, driver=opts["pillar.cache_driver"])
    for key in cache.list("pillar"):
        if "base" in envs or key.rpartition(":")[2] in envs:
            cache.flush("pillar", key)
