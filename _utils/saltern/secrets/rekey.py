"""Encrypt the messages in files again, for other keys, and change nothing around them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from saltern.common import disk
from saltern.errors import SalternError
from saltern.secrets import gnupg, openpgp, public_keys
from saltern.secrets.public_keys import PublicKey

# Also as a program may have folded it, which then has to be refused.
_START = re.compile(r"-----BEGIN[\s\\]+PGP[\s\\]+MESSAGE")
_MESSAGE = re.compile(
    r"-----BEGIN PGP MESSAGE-----[^-]*(?:-(?!----)[^-]*)*-----END PGP MESSAGE-----"
)


def rekey(files: Iterable[Path], home: Path, keys: Sequence[PublicKey]) -> dict[Path, int]:
    """How many messages changed in each file. Unless all of them can move, none does."""
    moved: dict[str, list[str]] = {}

    def again(message: str) -> list[str] | None:
        readers = openpgp.recipients(message)
        if len(readers) == len(keys) and not public_keys.left_out(keys, readers):
            return None
        if message not in moved:
            moved[message] = gnupg.encrypt(gnupg.decrypt(home, openpgp.unarmored(message)), keys)
        return moved[message]

    faults: list[str] = []
    drafts = {path: _rewritten(path, again, faults) for path in files}
    if faults:
        raise SalternError("\n  ".join(["nothing is changed, because of these messages:", *faults]))
    changed = {path: count for path, (_, count) in drafts.items() if count}
    for path in changed:
        disk.write_atomically(path, drafts[path][0], path.stat().st_mode & 0o777)
    return changed


def _rewritten(
    path: Path, again: Callable[[str], list[str] | None], faults: list[str]
) -> tuple[bytes, int]:
    # This reading gives back every byte, whatever the file's own encoding is.
    text, pieces, done = path.read_bytes().decode("latin-1"), [], 0
    for start in _START.finditer(text):
        try:
            if not (found := _MESSAGE.match(text, start.start())):
                raise ValueError
            if lines := again(found[0]):
                pieces += [text[done : found.start()], _laid_out(lines, found[0])]
                done = found.end()
        except (ValueError, SalternError) as error:
            cause = error if isinstance(error, SalternError) else "it is damaged, or folded"
            line = text.count("\n", 0, start.start()) + 1
            faults.append(f"{path}:{line}: {cause}")
    count = len(pieces) // 2
    return "".join([*pieces, text[done:]]).encode("latin-1") if count else b"", count


def _laid_out(lines: list[str], old: str) -> str:
    """With the old message's own line breaks and indentation, or its `\\n`."""
    before_end = old.rpartition("-----END")[0]
    between = before_end[len(before_end.rstrip(" \t\r\n#")) :]
    if not between:
        return r"\n".join(lines)
    # The second line is empty, and gets no indentation.
    return re.sub(r"[ \t]+(?=\r?\n)", "", between.join(lines))
