"""Environment names. Salt puts them into paths unchecked, and a minion chooses them."""

import re
from collections.abc import Mapping
from typing import Any

from saltern.errors import SalternError

PLACEHOLDER = "__env__"
MAX_LENGTH = 200

_PART = r"\w[\w.+@-]*"
_NAME = re.compile(rf"{_PART}(/{_PART})*")


def is_valid(name: object) -> bool:
    """Whether the name stays plain text in a path, a `salt://` URL and a top file."""
    return (
        isinstance(name, str)
        and len(name.encode(errors="replace")) <= MAX_LENGTH
        and PLACEHOLDER not in name
        and _NAME.fullmatch(name) is not None
    )


def validate(name: object) -> str:
    """Return the name as text, or refuse it. Salt's command line turns `2024` into a number."""
    text = str(name)
    if not is_valid(text):
        raise SalternError(
            f"{text[:MAX_LENGTH]!r} cannot be an environment: use up to {MAX_LENGTH} letters, "
            "digits and '_.+@-/', and start each part with a letter, a digit or '_'"
        )
    return text


def of_pillar(opts: Mapping[str, Any]) -> str:
    """The validated environment of the pillar that is being compiled with these options."""
    return validate(opts.get("pillarenv") or "base")
