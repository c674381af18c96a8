"""One minion of the hub, and what it may know."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import salt.config

from saltern.compat import versions

# Salt's own options that hold secrets, work or data of the parent. No other option, such as a
# returner's password, reaches an identity in the first place.
_PARENTS_OWN = (
    *("beacons", "engines", "ext_pillar", "gitfs_", "git_pillar_", "http_", "mine_functions"),
    *("pass_to_ext_pillars", "proxy", "schedule", "ssl", "start_event_grains", "winrepo_"),
)
_ALSO_SHARED = (
    *("__cli", "__role", "master_ip", "master_uri"),
    *("saltern.module_platforms", "saltern.platforms", "saltern.state_platforms"),
    "saltern.undeclared",
)
# A run in the hub goes to the master for all it needs, and leaves the machine alone.
_FIXED = {
    "file_client": "remote",
    "minion_data_cache": False,
    "minion_pillar_cache": False,
    "pillar_cache": False,
    "providers": {},
    "snapper_states": False,
}


@dataclass(eq=False)
class Identity:
    id: str
    # None for the parent.
    handle: str | None
    grains: dict[str, Any]
    # None until it is compiled, and again when the grains change.
    pillar: dict[str, Any] | None = None
    removed: bool = False

    @property
    def is_parent(self) -> bool:
        return self.handle is None


def grains_of(minion_id: str, parent: str, provided: Mapping[str, Any]) -> dict[str, Any]:
    """A provider's grains, with those that Salt's own code expects of any minion."""
    return {
        **dict.fromkeys(("kernel", "os", "os_family"), "proxy"),
        "saltversion": versions.VERSION,
        "saltversioninfo": list(versions.VERSION_INFO),
        **provided,
        "id": minion_id,
        "identity_parent": parent,
    }


def parents_options(opts: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a parent that the hub answers for."""
    # Salt takes `test: None` for test mode.
    return {**opts, **_FIXED, "test": bool(opts.get("test"))}


def shared_options(opts: Mapping[str, Any]) -> dict[str, Any]:
    """The options of an identity, but for its id, grains and pillar."""
    nested = opts.get("saltern") if isinstance(opts.get("saltern"), Mapping) else {}
    given = {**{f"saltern.{name}": value for name, value in (nested or {}).items()}, **opts}
    defaults = salt.config.DEFAULT_MINION_OPTS
    shared = {
        name: default if name.startswith(_PARENTS_OWN) else given.get(name, default)
        for name, default in defaults.items()
    }
    shared.update((name, given[name]) for name in _ALSO_SHARED if name in given)
    return {
        **parents_options(shared),
        "grains": grains_of("", opts["id"], {}),
        "pillar": {},
        "autoload_dynamic_modules": False,
        # A state run leaves files there, which a minion beside the hub would take for its own.
        "cachedir": os.path.join(opts["cachedir"], "identities"),
    }
