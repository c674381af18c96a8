"""The `pillarenv` grain, by which a push to a branch finds the minions that are pinned to it."""

from __future__ import annotations

import importlib


def pillarenv() -> dict[str, str]:
    """The pillar environment in the minion's config. A minion that follows base has no such grain.

    CLI Example:

    .. code-block:: bash

        salt -G pillarenv:staging test.ping
    """
    env = __opts__.get("pillarenv") or (
        __opts__.get("pillarenv_from_saltenv") and __opts__.get("saltenv")
    )
    return {"pillarenv": str(env)} if env and env != "base" else {}


def cached_by_branch() -> dict[str, str]:
    """No grain: this has a master cache each branch's pillar apart. Its runners load grains first.

    .. code-block:: yaml

        pillar_cache: true
    """
    if __opts__.get("pillar_cache") and __opts__.get("__role") != "minion":
        importlib.import_module("saltern.compat.pillar.pillar_cache").keep_branches_apart()
    return {}
