"""The master's cached lists of each environment's files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import salt.fileserver.roots

from saltern.compat.probes import mentions, probe


@probe("file list cache", "a refresh loads the whole fileserver to clear that cache")
def cache_is_known() -> bool:
    return mentions(salt.fileserver.roots._file_lists, "cachedir", "file_lists", "roots", ".p")


def clear(opts: Mapping[str, Any]) -> None:
    if cache_is_known.failure:
        salt.fileserver.Fileserver(opts).clear_file_list_cache({"saltenv": None})
    for cached in Path(opts["cachedir"], "file_lists", "roots").glob("*.p"):
        cached.unlink(missing_ok=True)
