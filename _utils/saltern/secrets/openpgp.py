"""What a message or a public key says of itself. Reading that takes neither gpg nor a private key.

The formats are those of RFC 4880.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterator

_SESSION_KEY, _PUBLIC_KEY, _PUBLIC_SUBKEY = 1, 6, 14
# A line ends in a line break or, between quotes, in what stands for one.
_BREAK = re.compile(r"\n|\\r\\n|\\n")


def unarmored(text: str) -> bytes:
    """The bytes between BEGIN and END, however they are indented. A ValueError if damaged."""
    lines = [line.strip(" \t\r#") for line in _BREAK.split(text)[1:-1]]
    body = [line for line in lines if line and ":" not in line]
    checksum = body.pop() if body and re.fullmatch(r"=\S{4}", body[-1]) else None
    data = base64.b64decode("".join(body), validate=True)
    if not data or checksum not in (None, _checksum(data)):
        raise ValueError("damaged")
    return data


def recipients(message: str) -> frozenset[bytes]:
    """The ids of the keys that can read the message."""
    found = set()
    for tag, body in _packets(unarmored(message)):
        if tag != _SESSION_KEY:
            break
        found.add(body[1:9])
    return frozenset(found)


def key_ids(key: bytes) -> frozenset[bytes]:
    """The ids of one public key and of its subkeys. A ValueError for anything else."""
    parts = [each for each in _packets(key) if each[0] in (_PUBLIC_KEY, _PUBLIC_SUBKEY)]
    if [tag for tag, _ in parts].count(_PUBLIC_KEY) != 1 or any(b[:1] != b"\4" for _, b in parts):
        raise ValueError("not one public key of version 4")
    hashed = (b"\x99" + len(body).to_bytes(2, "big") + body for _, body in parts)
    return frozenset(hashlib.sha1(each, usedforsecurity=False).digest()[-8:] for each in hashed)


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Only the encrypted text may have no length, and nothing after that is of use here."""
    while data:
        head, first, second = data[:3].ljust(3, b"\0")
        if not head & 0x40:
            tag, start = head >> 2 & 0x0F, 1 + (1 << (head & 3))
            length = int.from_bytes(data[1:start], "big")
        elif first < 192:
            tag, start, length = head & 0x3F, 2, first
        elif first < 224:
            tag, start, length = head & 0x3F, 3, ((first - 192) << 8) + second + 192
        else:
            tag, start, length = head & 0x3F, 6, int.from_bytes(data[2:6], "big")
        yield tag, data[start : start + length]
        data = data[start + length :]


def _checksum(data: bytes) -> str:
    crc = 0xB704CE
    for byte in data:
        crc ^= byte << 16
        for _ in range(8):
            crc = crc << 1 ^ (0x1864CFB if crc & 0x800000 else 0)
    return "=" + base64.b64encode(crc.to_bytes(3, "big")).decode()
