"""Writes that survive a kill or a full disk, and locks that die with their holder."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from saltern.errors import SalternError


def write_atomically(path: Path, text: str | bytes, mode: int = 0o600) -> None:
    """Replace the file in one step: a reader sees the old text or the new, never a part."""
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "wb") as stream:
            os.chmod(temporary, mode)
            stream.write(text.encode() if isinstance(text, str) else text)
            stream.flush()
            os.fsync(handle)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


def write_if_changed(path: Path, text: str, mode: int = 0o600) -> bool:
    """Write atomically unless the file already holds the text. Return whether it wrote."""
    with contextlib.suppress(FileNotFoundError):
        if path.read_bytes() == text.encode():
            return False
    write_atomically(path, text, mode)
    return True


def write_record(path: Path, version: int, data: dict[str, Any]) -> None:
    """Store a JSON record under its format version."""
    write_if_changed(path, json.dumps({"format": version, **data}, indent=1, sort_keys=True))


def read_record(path: Path, version: int) -> dict[str, Any]:
    """Load what `write_record` stored. An absent file is an empty record."""
    try:
        data = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise SalternError(f"{path} is damaged: {error}") from None
    found = data.pop("format", None) if isinstance(data, dict) else None
    if found != version:
        raise SalternError(f"{path} has format {found}; this release reads format {version}")
    return data


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Hold an exclusive lock. Without `wait`, yield False if another process has it."""
    import fcntl  # Windows lacks it, and imports this file for its other functions.

    handle = os.open(path, os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        except BlockingIOError:
            held = False
        yield held
    finally:
        # Closing is not enough: a child forked meanwhile shares the lock.
        fcntl.flock(handle, fcntl.LOCK_UN)
        os.close(handle)


def point(link: Path, target: Path) -> None:
    """Make or switch a relative symlink in one step. The caller holds a lock."""
    link.parent.mkdir(parents=True, exist_ok=True)
    draft = link.with_name(f".{link.name}.link")
    draft.unlink(missing_ok=True)
    draft.symlink_to(os.path.relpath(target, link.parent))
    draft.replace(link)
