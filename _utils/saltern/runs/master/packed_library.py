"""The library as minions get it: one file, so that a sync is short and brings all of it or none."""

import base64
import functools
import hashlib
import io
import zipfile
from pathlib import Path
from typing import Any

import salt.utils.atomicfile

from saltern.deploy.repair import seals

FOLDER = "_utils/saltern/"
FILE = f"{FOLDER}__init__.py"
# A commit brings the code that unpacks it. An earlier release has none, and is served as it is.
_UNPACKER = "runs/unpacker.py"
_KEPT = 16


def covers(path: str) -> bool:
    return path.startswith(FOLDER)


def hide_parts(listed: Any) -> Any:
    """One of the file server's lists, without the files and folders that are packed."""
    kept = [path for path in listed if not covers(path) or path == FILE]
    return {path: listed[path] for path in kept} if isinstance(listed, dict) else kept


def of(checkout: Path, cache: Path) -> Path | None:
    """The file that stands for the checkout's library."""
    library = checkout / "states" / FOLDER
    if not (library / _UNPACKER).exists():
        return None
    file = cache / "libraries" / f"{_digest(library)}.py"
    if not file.exists():
        if seals.damage(checkout):
            return None
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with salt.utils.atomicfile.atomic_open(str(file), "wb") as stream:
            stream.write(pack(library))
        oldest_first = sorted(file.parent.glob("*.py"), key=lambda path: path.stat().st_mtime)
        for stale in oldest_first[:-_KEPT]:
            stale.unlink(missing_ok=True)
    return file


def pack(library: Path) -> bytes:
    """The same library gives the same bytes, so that only a change of it is synced."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for name, source in _sources(library):
            files.writestr(zipfile.ZipInfo(f"saltern/{name}"), source, zipfile.ZIP_DEFLATED)
    call = f"\n_load({_digest(library)!r}, {base64.b64encode(archive.getvalue())!r})\n"
    return (library / _UNPACKER).read_bytes() + call.encode()


def _digest(library: Path) -> str:
    # A repair writes a checkout again under its old name.
    return _digest_of(library, library.stat().st_ctime_ns)


@functools.lru_cache(maxsize=64)
def _digest_of(library: Path, written: int) -> str:
    return hashlib.sha256(repr(_sources(library)).encode()).hexdigest()[:16]


def _sources(library: Path) -> list[tuple[str, bytes]]:
    files = sorted(library.rglob("*.py"))
    return [(file.relative_to(library).as_posix(), file.read_bytes()) for file in files]
