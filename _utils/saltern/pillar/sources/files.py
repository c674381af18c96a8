"""Reading files and folders. Every call asks the disk whether what it remembers still holds."""

from __future__ import annotations

import bisect
import errno
import fnmatch
import io
import json
import os
import re
import stat
import time
from typing import NamedTuple

from saltern.pillar.errors import PillarError
from saltern.pillar.sources import limits
from saltern.pillar.sources.cache import Cache

# File times are coarse: a second edit in the same tick would leave the same stamp. So nothing
# is remembered of a file that changed this recently.
SETTLE_NS = 2 * 10**9

_WILDCARD = re.compile(r"[*?\[]")
_ABSENT = {errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG}

Stamp = tuple[int, int, int, int, int]


class Listing(NamedTuple):
    """The sorted names in a folder. Links are apart: their targets change without the folder."""

    files: tuple[str, ...]
    folders: tuple[str, ...]
    links: tuple[str, ...]


_texts: Cache[tuple[Stamp, str]] = Cache(12)
_listings: Cache[tuple[Stamp, Listing]] = Cache(8)


def status(path: str) -> os.stat_result | None:
    """What is at the path, or None. A path that cannot be examined is an error, not absent."""
    try:
        return os.stat(path)
    except ValueError:  # No file has a NUL in its name.
        return None
    except OSError as error:
        if error.errno in _ABSENT:
            return None
        raise _unreadable(path, error) from None


def is_file(path: str) -> bool:
    found = status(path)
    return found is not None and stat.S_ISREG(found.st_mode)


def is_folder(path: str) -> bool:
    found = status(path)
    return found is not None and stat.S_ISDIR(found.st_mode)


def stamp(found: os.stat_result) -> Stamp:
    return found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino, found.st_dev


def settled_stamp(path: str) -> Stamp | None:
    """What changes when the path does; None if it is absent, or too fresh to tell."""
    found = status(path)
    return stamp(found) if found and _is_settled(found) else None


def read(path: str) -> str | None:
    """The file's text without a BOM and with plain newlines, or None if no file is there."""
    found = status(path)
    if found is None or not stat.S_ISREG(found.st_mode):
        return None
    known, now = _texts.get(path), stamp(found)
    if known is not None and known[0] == now:
        return known[1]
    settled = _is_settled(found)
    text = _decode(read_bytes(path), path)
    if settled:
        _texts.put(path, (now, text), len(text) + len(path) + 300)
    return text


def read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as stream:
            if os.fstat(stream.fileno()).st_size > limits.FILE_SIZE:
                raise PillarError(f"the file is larger than {limits.FILE_SIZE >> 20} MiB", path)
            return stream.readall()
    except OSError as error:
        raise _unreadable(path, error) from None


def listing(folder: str) -> Listing | None:
    """What the folder holds, or None if no folder is there. Unchanged, it is the same object."""
    found = status(folder)
    if found is None or not stat.S_ISDIR(found.st_mode):
        return None
    known, now = _listings.get(folder), stamp(found)
    if known is not None and known[0] == now:
        return known[1]
    settled = _is_settled(found)
    files, folders, links = [], [], []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_symlink():
                    links.append(entry.name)
                elif entry.is_dir():
                    folders.append(entry.name)
                elif entry.is_file():
                    files.append(entry.name)
    except OSError as error:
        raise _unreadable(folder, error) from None
    names = Listing(tuple(sorted(files)), tuple(sorted(folders)), tuple(sorted(links)))
    if settled:
        size = sum(len(name) + 60 for kind in names for name in kind)
        _listings.put(folder, (now, names), size + 600)
    return names


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def glob(base: str, pattern: str) -> list[str]:
    """The sorted paths that a shell pattern may mean. `base` is plain text, never a pattern.

    A path in the result need not be a file, or exist: `read` finds that out anyway.
    """
    paths = ["" if pattern.startswith("/") else base.rstrip("/")]
    for part in pattern.removeprefix("/").split("/"):
        if has_wildcard(part):
            paths = [f"{path}/{name}" for path in paths for name in _matching(path or "/", part)]
        else:
            paths = [f"{path}/{part}" for path in paths]
    return sorted(paths)


def _matching(folder: str, pattern: str) -> list[str]:
    start = _WILDCARD.split(pattern, maxsplit=1)[0]
    rest = re.compile(fnmatch.translate(pattern[len(start) :]))
    matched: list[str] = []
    for names in listing(folder) or ():
        # `hosts/web1.*` must not cost more as the folder grows, so go straight to `web1.`.
        first = bisect.bisect_left(names, start)
        last = bisect.bisect_left(names, f"{start}\U0010ffff", first)
        matched += [name for name in names[first:last] if rest.match(name, len(start))]
    return matched if pattern[0] == "." else [name for name in matched if name[0] != "."]


def _is_settled(found: os.stat_result) -> bool:
    return time.time_ns() - found.st_ctime_ns > SETTLE_NS


def _decode(content: bytes, path: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PillarError("the file is not UTF-8 text", path, line) from None


def _unreadable(path: str, error: OSError) -> PillarError:
    return PillarError(f"cannot be read: {error.strerror}", path)
