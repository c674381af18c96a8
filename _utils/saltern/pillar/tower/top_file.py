"""The shape of a top file. salt-tower reads one of the wrong shape as an empty pillar."""

import difflib
from typing import Any

from saltern.common import environments
from saltern.pillar.errors import kind_of
from saltern.pillar.layers import Origin

_SALTS_MATCHERS = ["glob", "pcre", "list", "compound", "nodegroup", "ipcidr", "data", "range"]
_SALTS_MATCHERS += ["grain", "grain_pcre", "pillar", "pillar_pcre", "pillar_exact"]
_SHAPE = "A tower top file has `base:`, and below it a list such as `- 'web*': [roles/web]`"


def sections(top: Any, file: Origin, wanted: str, *, per_branch: bool) -> dict[str, list[Any]]:
    """The items of each environment. `per_branch` lets `base` serve the one that is wanted."""
    if not isinstance(top, dict | None):
        raise file.error(f"the top file holds {kind_of(top)}. {_SHAPE}", (0,))
    found = {str(name): items or [] for name, items in (top or {}).items()}
    for name, items in (top or {}).items():
        if isinstance(name, float | bool) and str(name) != wanted:
            raise file.error("YAML changes the name of this environment: put it in quotes", (name,))
        if environments.objection(str(name)):
            raise file.error(f"{name!r} is no environment. {_SHAPE}", (name,))
        if not isinstance(items, list | None):
            raise file.error(f"{name} holds {kind_of(items)}. {_SHAPE}", (name,))
    if wanted in found or (per_branch and "base" in found):
        return found
    for name in found:
        is_base = (per_branch or wanted == "base") and _is_like(name.lower(), "base")
        if is_base or name.lower() == wanted.lower():
            meant = "base" if is_base else wanted
            raise file.error(f"there is no environment {meant!r}. Is {name!r} a slip?", (name,))
    return found


def is_salts_match(entry: Any) -> bool:
    """Whether the entry is the `- match: grain` of Salt's own top file."""
    return isinstance(entry, dict) and len(entry) == 1 and entry.get("match") in _SALTS_MATCHERS


def _is_like(name: str, other: str) -> bool:
    return abs(len(name) - len(other)) < 2 and bool(
        difflib.get_close_matches(name, [other], 1, 0.7)
    )
