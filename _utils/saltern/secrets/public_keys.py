"""The public keys in a site's repository. Each secret is encrypted for all of them."""

from __future__ import annotations

import codecs
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from saltern.errors import SalternError
from saltern.secrets import openpgp

FOLDER = "public_keys"
_BLOCK = re.compile(r"-----BEGIN PGP PUBLIC KEY BLOCK-----.*?-----END ", re.DOTALL)


@dataclass(frozen=True)
class PublicKey:
    path: Path
    data: bytes
    ids: frozenset[bytes]


def read(place: Path) -> list[PublicKey]:
    """The key in a file, or those in a folder's `*.asc`."""
    return [_read(path) for path in ([place] if place.is_file() else sorted(place.glob("*.asc")))]


def left_out(keys: Iterable[PublicKey], recipients: Collection[bytes]) -> list[str]:
    """The file names of the keys that cannot read a message with these recipients."""
    return [key.path.name for key in keys if key.ids.isdisjoint(recipients)]


def _read(path: Path) -> PublicKey:
    try:
        saved = path.read_bytes()
        is_wide = saved.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = saved.decode("utf-16" if is_wide else "latin-1")
        if "PRIVATE KEY BLOCK" in text:
            raise SalternError(f"{path} holds a private key, which must never be in git")
        data = b"".join(map(openpgp.unarmored, _BLOCK.findall(text)))
        return PublicKey(path, data, openpgp.key_ids(data))
    except OSError as error:
        raise SalternError(f"{path}: {error.strerror}") from None
    except ValueError:
        cause = "does not hold exactly one public key, as `gpg --armor --export` prints it"
        raise SalternError(f"{path} {cause}") from None
