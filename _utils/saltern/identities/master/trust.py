"""Which minions the master trusts with identities."""

import re
from collections.abc import Mapping
from typing import Any

from saltern.common.options import option
from saltern.errors import SalternError

DEFAULT_LIMIT = 5000
RUNNER = "identities.sync"

_PARENT = re.compile(r"\w[\w.-]{0,63}", re.ASCII)


def limits(setting: object) -> dict[str, int]:
    """Each trusted parent with the number of identities that it may have.

    The setting is a list of ids, or a mapping from id to nothing or to `{limit: N}`.
    """
    if isinstance(setting, str):
        setting = [setting]
    if isinstance(setting, list | tuple) and all(isinstance(one, str | int) for one in setting):
        setting = dict.fromkeys(setting)
    if not isinstance(setting, Mapping | None):
        raise SalternError("identity_parents must read like [vc1] or {vc1: {limit: 5000}}")
    return {_checked(parent): _limit(parent, own) for parent, own in (setting or {}).items()}


def trusted(opts: Mapping[str, Any]) -> dict[str, int]:
    """The `limits` of a master's config."""
    return limits(option(opts, "identity_parents"))


def master_options(setting: object) -> dict[str, Any]:
    """The master config that trusts these parents. Merge `peer_run` and `engines` with others."""
    parents = limits(setting)
    if not parents:
        return {}
    return {
        "saltern.identity_parents": {parent: {"limit": limit} for parent, limit in parents.items()},
        "peer_run": {f"^{re.escape(parent)}$": [f"^{re.escape(RUNNER)}$"] for parent in parents},
        "engines": [{"identity_keys": {}}],
    }


def _checked(parent: object) -> str:
    if not _PARENT.fullmatch(str(parent)):
        raise SalternError(
            f"identity_parents names {str(parent)[:80]!r}. Give each parent's exact id, "
            "of up to 64 letters, digits and '_.-'; a pattern will not do."
        )
    return str(parent)


def _limit(parent: object, own: object) -> int:
    own = {} if own is None else own
    if isinstance(own, Mapping) and set(own) <= {"limit"}:
        limit = own.get("limit", DEFAULT_LIMIT)
        if type(limit) is int and limit > 0:
            return limit
    raise SalternError(f"identity_parents:{parent} must be empty or read like {{limit: 5000}}")
