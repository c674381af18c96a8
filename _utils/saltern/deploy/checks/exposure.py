"""Pillar and history that lie where minions can download them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from saltern.common.environments import PLACEHOLDER
from saltern.deploy.site import BASE


def exposed(opts: Mapping[str, Any], more: Iterable[Path | str] = ()) -> list[str]:
    """Say which pillar sources, among the configured ones and `more`, are inside a file root."""
    roots = {_real(root) for roots in opts["file_roots"].values() for root in roots}
    sources = [root for roots in opts["pillar_roots"].values() for root in roots]
    sources += [*_paths_in(opts["ext_pillar"]), *map(str, more)]
    sources += [str(root / ".git") for root in roots]
    return [
        f"every minion can download {source}, secrets included: it lies in the file root {root}"
        for source in dict.fromkeys(sources)
        if (root := next(filter(_real(source).is_relative_to, roots), None))
        and _real(source).exists()
    ]


def _real(path: str) -> Path:
    return Path(os.path.realpath(path.replace(PLACEHOLDER, BASE)))


def _paths_in(config: Any) -> Iterator[str]:
    if isinstance(config, str) and os.path.isabs(config):
        yield config
    elif isinstance(config, (list, dict)):
        for item in config.values() if isinstance(config, dict) else config:
            yield from _paths_in(item)
