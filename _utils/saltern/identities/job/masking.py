"""Keeps logins out of what a job prints, returns and logs."""

import json
import logging
import re
import urllib.parse
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

MASK = "**********"
_SECRET_NAME = re.compile(
    r"(?i)(pass(w(or)?d|phrase)?|secret|token|community|(access|api|auth|private|secret)_?key)s?$"
)
# A shorter secret may be a part of some word, and is masked only where it stands alone.
_DISTINCT = 10


def masked(value: Any, name: object = "") -> Any:
    """Options as a parent may print them: its provider's login is among them."""
    if isinstance(value, Mapping):
        return {key: masked(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item, name) for item in value]
    return MASK if value and _SECRET_NAME.search(str(name)) else value


def secrets_in(value: Any, name: object = "") -> Iterator[str]:
    """The texts that `masked` would hide."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from secrets_in(item, key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item, name)
    elif type(value) in (str, int) and value and _SECRET_NAME.search(str(name)):
        yield str(value)


class Mask:
    """Replaces some secrets in any data. Stock modules quote them in errors and in logs."""

    def __init__(self) -> None:
        self._pattern: re.Pattern[str] | None = None

    def cover(self, secrets: Iterable[str]) -> None:
        """From now on mask these, in this process's log too."""
        spellings = {spelling for one in secrets if one for spelling in _spellings(one)}
        choices = [
            re.escape(one) if len(one) >= _DISTINCT else rf"(?<!\w){re.escape(one)}(?!\w)"
            for one in sorted(spellings, key=len, reverse=True)
        ]
        self._pattern = re.compile("|".join(choices)) if choices else None
        for handler in logging.root.handlers:
            vars(handler)["format"] = lambda record, plain=handler.format: self(plain(record))

    def __call__(self, value: Any) -> Any:
        if self._pattern is None:
            return value
        if isinstance(value, str):
            return self._pattern.sub(MASK, value)
        if isinstance(value, bytes):
            return self(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if isinstance(value, Mapping):
            # A short secret that is also a key, such as "name", must not break a return's form.
            return {
                key if len(str(key)) < _DISTINCT else self(key): self(item)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple | set):
            return (tuple if isinstance(value, tuple) else list)(map(self, value))
        return value


def _spellings(secret: str) -> tuple[str, ...]:
    return secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], urllib.parse.quote(secret, safe="")
