"""Which minions the master trusts with identities."""

import re
from collections.abc import Mapping
from typing import Any

from saltern.common.options import option
from saltern.errors import SalternError

DEFAULT_LIMIT = 5000
RUNNER, VOUCH = "identities.sync", "identities.vouch"

_PARENT = re.compile(r"\w[\w.-]{0,63}", re.ASCII)


def limits(setting: object) -> dict[str, int]:
    """Each trusted parent with the number of identities that it may have."""
    return {parent: own["limit"] for parent, own in _parents(setting).items()}


def _parents(setting: object) -> dict[str, dict[str, Any]]:
    """The setting is a list of ids, or maps each to nothing or to a `limit` and `minions`."""
    if isinstance(setting, str):
        setting = [setting]
    if isinstance(setting, list | tuple) and all(isinstance(one, str | int) for one in setting):
        setting = dict.fromkeys(setting)
    if not isinstance(setting, Mapping | None):
        raise SalternError("identity_parents must read like [vc1] or {vc1: {limit: 5000}}")
    return {_checked(parent): _bounds(parent, own) for parent, own in (setting or {}).items()}


def trusted(opts: Mapping[str, Any]) -> dict[str, int]:
    """The `limits` of a master's config."""
    return limits(option(opts, "identity_parents"))


def native_patterns(opts: Mapping[str, Any]) -> dict[str, list[str]]:
    """The globs for the ids of the native minions that each parent may vouch for."""
    parents = _parents(option(opts, "identity_parents"))
    return {parent: own.get("minions", []) for parent, own in parents.items()}


def master_options(setting: object) -> dict[str, Any]:
    """The master config that trusts these parents. Merge `peer_run` and `engines` with others."""
    parents = _parents(setting)
    if not parents:
        return {}
    allowed = {
        _exactly(parent): [_exactly(RUNNER), *([_exactly(VOUCH)] if "minions" in own else [])]
        for parent, own in parents.items()
    }
    return {
        "saltern.identity_parents": parents,
        "peer_run": allowed,
        "engines": [{"identity_keys": {}}],
    }


def _exactly(name: str) -> str:
    return f"^{re.escape(name)}$"


def _checked(parent: object) -> str:
    if not _PARENT.fullmatch(str(parent)):
        raise SalternError(
            f"identity_parents names {str(parent)[:80]!r}. Give each parent's exact id, "
            "of up to 64 letters, digits and '_.-'; a pattern will not do."
        )
    return str(parent)


def _bounds(parent: object, own: object) -> dict[str, Any]:
    own = {} if own is None else own
    if isinstance(own, Mapping) and set(own) <= {"limit", "minions"}:
        limit, given = own.get("limit", DEFAULT_LIMIT), own.get("minions") or []
        globs = list(given) if isinstance(given, list | tuple) else [given]
        if type(limit) is int and limit > 0 and all(isinstance(glob, str) for glob in globs):
            return {"limit": limit} | ({"minions": globs} if globs else {})
    raise SalternError(
        f"identity_parents:{parent} must be empty or read like "
        "{limit: 5000, minions: ['*.lab.example.org']}"
    )
