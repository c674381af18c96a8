"""What a master knows of its minions. Salt 3006 and 3008 keep it in different places."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import salt.cache
import salt.config
import salt.utils.minions
import salt.version

from saltern.compat.probes import probe

_HAS_BANKS = salt.version.__version_info__[0] >= 3008


@probe("minion cache", "the minions' cached grains cannot be read, and the deploy gate refuses")
def cache_is_known() -> bool:
    """Salt's own targeting finds a minion by the grains that we store for it."""
    with tempfile.TemporaryDirectory() as folder:
        opts = _bare_master(folder)
        _store(salt.cache.factory(opts), "probe", {"found": "yes"})
        found = salt.utils.minions.CkMinions(opts).check_minions("found:yes", "grain", greedy=False)
        return found["minions"] == ["probe"]


@probe("key folder", "the accepted minions are listed more slowly")
def keys_are_files() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        opts = _bare_master(folder)
        Path(folder, "minions").mkdir()
        Path(folder, "minions", "probe").write_text("key")
        return _key_files(opts) == _targeted(opts) == ["probe"]


def accepted(opts: Mapping[str, Any]) -> list[str]:
    """Salt 3008 takes over a second to list 10,000 key files."""
    if opts.get("keys.cache_driver") == "localfs_key" and not keys_are_files.failure:
        with contextlib.suppress(OSError):
            return _key_files(opts)
    return _targeted(opts)


def matching(opts: Mapping[str, Any], target: str) -> list[str]:
    """The accepted minions of a compound target, by the grains and pillar that the master has."""
    found = salt.utils.minions.CkMinions(opts).check_minions(target, "compound", greedy=False)
    return sorted({*found["minions"]} & {*accepted(opts)})


def master_cache(opts: Mapping[str, Any]) -> Any:
    """The back end that the option `cache` names, without the memory that may be in front of it."""
    return salt.cache.Cache(opts)


def grains_reader(opts: Mapping[str, Any]) -> Callable[[str], dict[str, Any] | None]:
    """A function from an id to the grains that it last sent, if the master has them."""
    if not opts.get("minion_data_cache"):
        return lambda _: None
    cache_is_known.require()
    cache = salt.cache.factory(opts)
    if _HAS_BANKS:
        return lambda minion_id: cache.fetch("grains", minion_id)
    return lambda minion_id: (cache.fetch(f"minions/{minion_id}", "data") or {}).get("grains")


def store_grains(opts: Mapping[str, Any], grains: Mapping[str, Mapping[str, Any]]) -> None:
    """Make ids targetable by grain, without waiting for their pillar to be compiled."""
    if opts.get("minion_data_cache") and not cache_is_known.failure:
        cache = salt.cache.factory(opts)
        for minion_id, own in grains.items():
            _store(cache, minion_id, {**own, "id": minion_id})


def forget(opts: Mapping[str, Any], ids: Collection[str]) -> None:
    """Drop the grains, pillar and mine of ids."""
    if not ids or cache_is_known.failure:
        return
    cache = salt.cache.factory(opts)
    if not _HAS_BANKS:
        for minion_id in ids:
            cache.flush(f"minions/{minion_id}")
        return
    for bank in ("grains", "pillar", "mine"):
        # The pillar of an environment is kept as "<id>:<environment>".
        for key in cache.list(bank):
            if key.partition(":")[0] in ids:
                cache.flush(bank, key)


def _bare_master(folder: str) -> dict[str, Any]:
    folders = dict.fromkeys(("cachedir", "pki_dir", "sock_dir", "extension_modules"), folder)
    return {**salt.config.DEFAULT_MASTER_OPTS, **folders, "__role": "master", "id": "probe_master"}


def _targeted(opts: Mapping[str, Any]) -> list[str]:
    return sorted(salt.utils.minions.CkMinions(opts).check_minions("*")["minions"])


def _key_files(opts: Mapping[str, Any]) -> list[str]:
    pki = opts["cluster_pki_dir"] if opts.get("cluster_id") else opts["pki_dir"]
    with os.scandir(Path(pki, "minions")) as entries:
        files = [each.name for each in entries if each.is_file(follow_symlinks=False)]
    return sorted(name for name in files if not name.startswith("."))


def _store(cache: Any, minion_id: str, grains: dict[str, Any]) -> None:
    if _HAS_BANKS:
        cache.store("grains", minion_id, grains)
    else:
        data = cache.fetch(f"minions/{minion_id}", "data") or {"pillar": {}}
        cache.store(f"minions/{minion_id}", "data", {**data, "grains": grains})
