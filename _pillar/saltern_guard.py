"""Gives a minion `_errors` in place of a pillar that is not whole. `salt.master` turns it on.

A spare of this file runs when the master's code is gone, so it does that check without the library.
"""

import os
from typing import Any

from salt.exceptions import SaltRenderError

try:
    from saltern.deploy.repair.guard import problems as _problems
except ImportError:
    # After a revert, the spare meets a library that has no guard.
    _problems = None  # type: ignore[assignment]


def ext_pillar(minion_id: str, pillar: dict[str, Any]) -> dict[str, Any]:
    """Fail if a source is not installed, the store is damaged, or the branch gets no pillar.

    .. code-block:: yaml

        ext_pillar:
          - saltern_guard: {}
    """
    try:
        if problem := _missing() or (_problems is not None and next(_problems(__opts__), None)):
            raise SaltRenderError(problem)
    except Exception:
        # Salt would hand out what it has gathered, beside the error.
        for gathered in pillar, globals().get("__pillar__") or {}:
            gathered.clear()
        raise
    return {}


def _missing() -> str | None:
    if not any(os.path.isdir(f"{folder}/_utils/saltern") for folder in __opts__["module_dirs"]):
        return "the master's code is missing: run salt-run saltern.refresh, which restores it"
    for name in (name for source in __opts__["ext_pillar"] for name in source):
        if f"{name}.ext_pillar" not in __ext_pillar__:
            return f"the ext_pillar {name!r} is in the master's config, but is not installed"
    return None
