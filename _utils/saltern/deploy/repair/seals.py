"""The size and time of each file of a folder that must not change, kept in that folder.

A file that is added later is no damage: an editor leaves one when it only shows a file.
"""

import contextlib
import json
import os
import stat
import time
import zlib
from pathlib import Path

NAME = ".saltern-seal"
# A process spends at most one part in this many of its time on looking at one folder again.
REST = 50

_trusted_until: dict[Path, float] = {}


def stamps(folder: Path) -> dict[str, list[int]]:
    found = {}
    for top, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        links = [name for name in folders if os.path.islink(f"{top}/{name}")]
        for path in (f"{top}/{name}" for name in files + links):
            found[path[len(str(folder)) + 1 :]] = _stamp(path)
    found.pop(NAME, None)
    return found


def seal(folder: Path) -> None:
    packed = zlib.compress(json.dumps(stamps(folder), sort_keys=True).encode())
    if not is_sealed(folder) or (folder / NAME).read_bytes() != packed:
        (folder / NAME).write_bytes(packed)


def is_sealed(folder: Path) -> bool:
    return (folder / NAME).exists()


def damage(folder: Path) -> str | None:
    """What has happened to the folder. One that an earlier release made has no seal to break."""
    if not folder.is_dir():
        return f"{folder} is missing"
    try:
        sealed = json.loads(zlib.decompress((folder / NAME).read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, zlib.error):
        return f"{folder / NAME} cannot be read"
    for path, stamp in sealed.items():
        with contextlib.suppress(OSError):
            if _stamp(f"{folder}/{path}") == stamp:
                continue
        return f"{folder / path} is missing or was changed"
    return None


def recent_damage(folder: Path) -> str | None:
    """As `damage`, for those who ask all the time."""
    now, began = time.monotonic(), time.thread_time()
    if now < _trusted_until.get(folder, 0) and folder.is_dir():
        return None
    if not (found := damage(folder)):
        if len(_trusted_until) > 4096:
            _trusted_until.clear()
        _trusted_until[folder] = now + REST * (time.thread_time() - began)
    return found


def _stamp(path: str) -> list[int]:
    status = os.lstat(path)
    return [status.st_size, 0 if stat.S_ISLNK(status.st_mode) else status.st_mtime_ns]
