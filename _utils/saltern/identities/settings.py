"""The hub's own keys in a provider's settings, and the providers that one minion runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import salt.utils.data

from saltern.compat.versions import plain
from saltern.errors import SalternError

# Where the formula finds a minion's providers.
PILLAR_KEY = "identity_providers"


@dataclass(frozen=True)
class HubSettings:
    # Seconds between discoveries.
    refresh_interval: float = 300
    # Seconds for which a sharp loss must last before it counts as confirmed.
    confirm_after: float = 3600
    # Jobs that run at once. Each is one process.
    max_jobs: float = 32
    # Identities that run stock modules at once. Each is one process.
    max_processes: float = 16
    # Seconds that one of those may take to connect, and for the whole job.
    connect_timeout: float = 30
    job_timeout: float = 900

    @classmethod
    def of(cls, block: Mapping[str, Any]) -> HubSettings:
        numbers = {one.name: block[one.name] for one in fields(cls) if one.name in block}
        for name, value in numbers.items():
            if type(value) not in (int, float) or not 1 <= value < 10**9:
                raise SalternError(f"proxy:{name} must be a number, 1 or more")
        return cls(**numbers)


HUB_KEYS = ("proxytype", "name", "pillar", *(one.name for one in fields(HubSettings)))


@dataclass(frozen=True, repr=False)
class Entry:
    """One provider of a parent: its `proxy:` block, or an `identities` entry in its `engines`."""

    block: Mapping[str, Any]
    # Those of all the parent's entries, and this one's place among them.
    names: tuple[str, ...]
    place: int

    @property
    def name(self) -> str:
        name = self.names[self.place]
        return f"{name}, entry {self.place + 1}" if self.is_repeat else name

    @property
    def is_repeat(self) -> bool:
        return self.names.index(self.names[self.place]) < self.place

    @property
    def is_alone(self) -> bool:
        return len(self.names) == 1


def entries(opts: Mapping[str, Any]) -> list[Entry]:
    """The providers of this minion or proxy."""
    engines = plain(opts.get("engines") or [])
    pairs = engines.items() if isinstance(engines, Mapping) else map(_pair, engines)
    blocks = [
        block
        for engine, block in pairs
        # Salt has taken `engine_module` out of an entry that goes by another name.
        if isinstance(block, Mapping) and (engine == "identities" or "proxytype" in block)
    ]
    if not blocks or opts.get("metaproxy") == "saltern_idle":
        blocks = [plain(opts.get("proxy") or {})]
    names = tuple(map(_name, blocks))
    return [Entry(block, names, place) for place, block in enumerate(blocks)]


def entry_of(opts: Mapping[str, Any], block: Mapping[str, Any]) -> Entry:
    """The entry for which Salt has started an engine with these settings."""
    known = (one for one in entries(opts) if one.block == plain(block))
    return next(known, Entry(block, (_name(block),), 0))


def resolved(block: Mapping[str, Any], pillar: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, together with those that `pillar: a:b` points at."""
    if "pillar" not in block:
        return dict(block)
    found = salt.utils.data.traverse_dict_and_list(pillar, str(block["pillar"]), None)
    if not isinstance(found, Mapping):
        raise SalternError(f"The parent's pillar has no settings at {block['pillar']}")
    return {**found, **block}


def _pair(engine: object) -> tuple[object, object]:
    return next(iter(engine.items()), ("", None)) if isinstance(engine, Mapping) else (engine, None)


def _name(block: Mapping[str, Any]) -> str:
    key = str(block.get("pillar", "")).rpartition(":")[2]
    return str(block.get("name") or key or block.get("proxytype") or "identities")
