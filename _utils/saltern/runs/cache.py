"""What a minion keeps between runs: manifests and compiled templates. Any of it may be deleted."""

from __future__ import annotations

import contextlib
import hashlib
import marshal
import shutil
import zlib
from collections.abc import Mapping
from pathlib import Path
from types import CodeType
from typing import Any

import salt.utils.atomicfile

MANIFESTS_KEPT = 16


def manifest_file(opts: Mapping[str, Any], env: str) -> Path:
    """Each of a minion's masters may be at another commit."""
    owner = f"{opts.get('master')}:{opts.get('master_port')}:{env}"
    return _folder(opts) / "manifests" / hashlib.sha256(owner.encode()).hexdigest()[:32]


def keep_manifest(opts: Mapping[str, Any], file: Path, packed: bytes) -> None:
    """Store a new commit's manifest, and drop the templates that the last commit did not use."""
    with contextlib.suppress(OSError):
        _write(file, packed)
        oldest_first = sorted(file.parent.iterdir(), key=lambda path: path.stat().st_mtime)
        for stale in oldest_first[:-MANIFESTS_KEPT]:
            stale.unlink()
        shutil.rmtree(_folder(opts) / "earlier_templates", ignore_errors=True)
        (_folder(opts) / "templates").rename(_folder(opts) / "earlier_templates")


def template(opts: Mapping[str, Any], key: str) -> CodeType | None:
    file = _folder(opts) / "templates" / key
    with contextlib.suppress(OSError, ValueError, EOFError, zlib.error):
        if not file.exists():
            file.parent.mkdir(mode=0o700, exist_ok=True)
            (_folder(opts) / "earlier_templates" / key).rename(file)
        # Compressed for zlib's checksum: damaged code could crash Python.
        return marshal.loads(zlib.decompress(file.read_bytes()))
    return None


def keep_template(opts: Mapping[str, Any], key: str, code: CodeType) -> None:
    with contextlib.suppress(OSError):
        _write(_folder(opts) / "templates" / key, zlib.compress(marshal.dumps(code), 1))


def _folder(opts: Mapping[str, Any]) -> Path:
    return Path(opts["cachedir"], "saltern_runs")


def _write(file: Path, content: bytes) -> None:
    file.parent.parent.mkdir(mode=0o700, exist_ok=True)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    with salt.utils.atomicfile.atomic_open(str(file), "wb") as stream:
        stream.write(content)
