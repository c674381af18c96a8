"""Finds GPG messages that were meant to be decrypted and were not.

Salt 3006 passes on what it cannot decrypt, and every release passes on a message that is cut short.
"""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import salt.utils.data

from saltern.common.options import option
from saltern.errors import SalternError
from saltern.pillar.errors import PillarError, key_name
from saltern.pillar.sources import limits
from saltern.pillar.tracing.trace import Key, Quirk
from saltern.secrets import openpgp, public_keys

BEGIN = "BEGIN PGP MESSAGE"
# The renderers whose output is secrets.
DECRYPTORS = ("gpg", "nacl", "aws_kms", "pass")
UNREADABLE = "it is damaged, or not encrypted for this master's key"
MESSAGE = re.compile(r"-----BEGIN PGP MESSAGE-----.*?-----END PGP MESSAGE-----", re.DOTALL)

_START = re.compile(r"BEGINPGPMESSAGE-*([\w+/=]{0,80})")
_LAYOUT = re.compile(r"(?:Version|Comment): .*?(?=\n|\\n)|\\n|\s")
_SHEBANG = re.compile(r"^\s*#\s*!.*\bgpg\b", re.MULTILINE)


def messages(data: Any) -> set[str]:
    """What tells each message in the data from the others, however it is laid out."""
    return {start for _, text in places(data) for start in _START.findall(_LAYOUT.sub("", text))}


def places(data: Any, key: Key = ()) -> Iterator[tuple[Key, str]]:
    if isinstance(data, str):
        if BEGIN in data:
            yield key, data
    elif isinstance(data, (dict, list)) and len(key) <= limits.NESTING:
        for name, child in data.items() if isinstance(data, dict) else enumerate(data):
            yield from places(child, (*key, name))


def left(data: Any, expected: set[str]) -> list[Key]:
    """The keys that still hold one of the messages."""
    return [key for key, text in places(data) if messages(text) & expected] if expected else []


def undecrypted(key: Key, advice: str) -> PillarError:
    return PillarError(f"{key_name(key) or 'the file'} is still GPG ciphertext: {advice}")


def check_decrypted(data: Any, expected: set[str]) -> None:
    """For what the `gpg` renderer returned."""
    for key in left(data, expected):
        raise undecrypted(key, UNREADABLE)


def check_shebangs(data: Any, sources: Iterable[str], opts: Mapping[str, Any]) -> None:
    """For a file that no `gpg` has read, although it or one that it imports asks for that."""
    asking = [source for source in sources if BEGIN in source and _SHEBANG.search(source)]
    if asking and not (decrypted_keys(opts) or has_gpg_pillar(opts)):
        for key in left(data, messages(asking)):
            raise undecrypted(
                key,
                "a #!gpg line counts only as the first line of a file that tower or ordinary "
                "pillar loads. Elsewhere, use Salt's decrypt_pillar or its gpg ext_pillar",
            )


def forgotten(pillar: Any, opts: Mapping[str, Any]) -> Iterator[Quirk]:
    """Messages for a master that reach the minion as they are. It may have the key too."""
    folder = option(opts, "public_keys")
    keys = keys_in(folder) if folder else []
    for key, text in places(pillar) if keys else ():
        with contextlib.suppress(ValueError):
            readers = {one for found in MESSAGE.findall(text) for one in openpgp.recipients(found)}
            if any(each.ids & readers for each in keys):
                advice = "nothing decrypts it. Begin its file with #!yaml|gpg: see docs/secrets.md"
                yield Quirk("ciphertext", str(undecrypted(key, advice)), "", key=key)


@functools.lru_cache(maxsize=8)
def keys_in(folder: str) -> list[public_keys.PublicKey]:
    """Only the commands set `saltern.public_keys`, and the folder does not change under them."""
    try:
        return public_keys.read(Path(folder))
    except SalternError as error:
        raise PillarError(str(error)) from None


def decrypted_keys(opts: Mapping[str, Any]) -> list[list[str]]:
    """The keys that Salt decrypts at the end of the compile."""
    keys = opts.get("decrypt_pillar") or {}
    named = keys if isinstance(keys, Mapping) else salt.utils.data.repack_dictlist(keys)
    return [str(key).split(opts.get("decrypt_pillar_delimiter", ":")) for key in named]


def has_gpg_pillar(opts: Mapping[str, Any]) -> bool:
    return any(isinstance(one, Mapping) and "gpg" in one for one in opts.get("ext_pillar") or ())


def is_below(key: Key, parents: list[list[str]]) -> bool:
    return any(list(map(str, key[: len(parent)])) == parent for parent in parents)
