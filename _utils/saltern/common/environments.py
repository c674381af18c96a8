"""Environment names. Salt puts them into paths unchecked, and a minion chooses them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from saltern.errors import SalternError

PLACEHOLDER = "__env__"
MAX_LENGTH = 200

_PART = r"\w[\w.+@-]*"
_NAME = re.compile(rf"{_PART}(/{_PART})*")


def objection(name: str) -> str | None:
    """Why the name would not stay plain text in a path, a `salt://` URL and a top file."""
    if _NAME.fullmatch(name) and PLACEHOLDER not in name and len(name.encode()) <= MAX_LENGTH:
        return None
    return (
        f"{name[:MAX_LENGTH]!r} cannot be an environment: use up to {MAX_LENGTH} letters, "
        "digits and '_.+@-/', and start each part with a letter, a digit or '_'"
    )


def validate(name: object) -> str:
    """Return the name as text, or refuse it. Salt's command line turns `2024` into a number."""
    if reason := objection(str(name)):
        raise SalternError(reason)
    return str(name)


def of_pillar(opts: Mapping[str, Any]) -> str:
    """The validated environment of the pillar that is being compiled with these options."""
    return validate(opts.get("pillarenv") or "base")
