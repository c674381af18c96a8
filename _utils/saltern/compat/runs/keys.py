"""Salt 3008 parses and checks a private key for each connection. Salt 3006 keeps the result."""

from __future__ import annotations

import functools
import inspect

import salt.crypt

from saltern.compat.probes import probe
from saltern.compat.wrapping import wrap


@probe("private keys", "a minion parses its key for each connection")
def is_read_in_one_place() -> bool:
    parse = getattr(salt.crypt.PrivateKey, "from_str", None)
    return parse is None or inspect.ismethod(parse)


def install() -> None:
    if hasattr(salt.crypt.PrivateKey, "from_str"):
        remembered = functools.lru_cache(maxsize=4)(lambda parse, *a, **k: parse(*a, **k))
        wrap(salt.crypt.PrivateKey, "from_str", remembered)
