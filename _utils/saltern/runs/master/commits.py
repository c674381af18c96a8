"""The manifests of served commits. Each is made once, and kept in the master's cache."""

import contextlib
import functools
import hashlib
import os
import re
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import salt.utils.atomicfile
import salt.utils.hashutils

from saltern.common import disk, environments
from saltern.compat.runs import roots
from saltern.deploy.repair import seals
from saltern.deploy.site import Site
from saltern.runs import manifest
from saltern.runs.manifest import Manifest
from saltern.runs.master import packed_library

# How long after a run began its commit stays on the master.
LONGEST_RUN_SECONDS = 4 * 3600
# A minion whose manifest is older than this many gets the whole of the new one.
MANIFESTS_KEPT = 64

_OPTIONS = ("hash_type", "file_ignore_regex", "file_ignore_glob", "fileserver_ignoresymlinks")
_NAME = re.compile(r"[0-9a-f]+-[0-9a-f]+")


def folder(opts: Mapping[str, Any]) -> Path:
    return Path(opts["cachedir"], "saltern_commits")


def roots_of(opts: Mapping[str, Any], env: str) -> list[str]:
    configured = opts["file_roots"]
    if env in configured:
        return list(configured[env])
    dynamic = configured.get(environments.PLACEHOLDER, ())
    return [root.replace(environments.PLACEHOLDER, env) for root in dynamic]


def has_no_folder(opts: Mapping[str, Any], env: str) -> bool:
    return not any(map(os.path.exists, roots_of(opts, env)))


def checkout_of(opts: Mapping[str, Any], env: str) -> Path | None:
    """The environment's checkout, if that is the first place in which Salt looks for a file."""
    first = roots_of(opts, env)[:1]
    if first and list(opts["fileserver_backend"])[:1] == ["roots"]:
        states = Path(first[0]).resolve()
        is_ours = states.parent.parent == Site.of(opts).checkouts.resolve()
        if is_ours and states.name == "states" and opts["fileserver_followsymlinks"]:
            return states.parent if states.exists() else None
    return None


def prepare(opts: Mapping[str, Any], env: str, checkout: Path) -> str | None:
    """Return the name of the checkout's manifest, and note that a run on it begins now.

    A damaged checkout gets none, since that would outlive the repair.
    """
    # Salt matches the patterns against a file's full path, which holds the environment's name.
    ignores = opts["file_ignore_regex"] or opts["file_ignore_glob"]
    root = roots_of(opts, env)[0] if ignores else ""
    options = repr([root, *(opts[key] for key in _OPTIONS)])
    file = folder(opts) / f"{checkout.name}-{hashlib.sha256(options.encode()).hexdigest()[:12]}"
    if _read(file) is None:
        file.parent.mkdir(mode=0o700, exist_ok=True)
        with disk.locked(file.parent / ".lock"):
            if _read(file) is None:
                made = _make(opts, checkout, root)
                if seals.damage(checkout):
                    return None
                with salt.utils.atomicfile.atomic_open(str(file), "wb") as stream:
                    stream.write(manifest.pack(made))
                _prune(opts)
    os.utime(file)
    return file.name


@functools.lru_cache(maxsize=4)
def changes(folder: Path, had: str, name: str) -> tuple[Manifest, bool]:
    """What to send to a minion that had one manifest, and whether that is only the difference."""
    if had == name:
        return manifest.empty(), True
    old = _read(folder / had) if _NAME.fullmatch(had) else None
    new = _load(folder / name)
    return (manifest.difference(old, new), True) if old else (new, False)


def files(opts: Mapping[str, Any], name: str, paths: Iterable[str]) -> Iterator[tuple[str, Path]]:
    """Where each of these files of a manifest is. A minion gets no file that is not in it."""
    known = _read(folder(opts) / name) if _NAME.fullmatch(name) else None
    checkout = Site.of(opts).checkouts / name.partition("-")[0]
    if known and checkout.exists():
        for path in paths:
            if path in known["found"]:
                yield path, _on_disk(opts, checkout, path)


def in_use(opts: Mapping[str, Any]) -> set[str]:
    """The commits on which a run may still be under way."""
    since = time.time() - LONGEST_RUN_SECONDS
    return {file.name.partition("-")[0] for file in _kept(opts) if file.stat().st_mtime > since}


def _make(opts: Mapping[str, Any], checkout: Path, served_root: str) -> Manifest:
    states, made = checkout / "states", manifest.empty()
    is_packed = packed_library.of(checkout, folder(opts))
    shown = packed_library.hide_parts if is_packed else lambda paths: paths
    with tempfile.TemporaryDirectory() as scratch:
        options = {"cachedir": scratch, "fileserver_list_cache_time": 3600}
        backend = roots.backend(opts, file_roots={"base": [str(states)]}, **options)
        for section in manifest.SECTIONS[1:]:
            listed = shown(getattr(backend, section[1:])({"saltenv": "base"}))
            made[section] = listed if isinstance(listed, dict) else dict.fromkeys(listed, True)
    walk = os.walk(states, followlinks=True)
    skip = len(str(states)) + 1
    for path in shown([f"{top}/{name}"[skip:] for top, _, names in walk for name in names]):
        file = str(_on_disk(opts, checkout, path))
        if os.path.isfile(file) and not roots.is_ignored(opts, os.path.join(served_root, path)):
            digest = bytes.fromhex(salt.utils.hashutils.get_hash(file, opts["hash_type"]))
            status = os.stat(file)
            made["found"][path] = [digest, status.st_mode, status.st_size]
    return made


def _on_disk(opts: Mapping[str, Any], checkout: Path, path: str) -> Path:
    packed = path == packed_library.FILE and packed_library.of(checkout, folder(opts))
    return packed or checkout / "states" / path


def _read(file: Path) -> Manifest | None:
    with contextlib.suppress(OSError, ValueError, zlib.error):
        return _load(file) if file.exists() else None
    return None


@functools.lru_cache(maxsize=4)
def _load(file: Path) -> Manifest:
    return manifest.unpack(file.read_bytes())


def _kept(opts: Mapping[str, Any]) -> list[Path]:
    return [file for file in folder(opts).glob("*") if _NAME.fullmatch(file.name)]


def _prune(opts: Mapping[str, Any]) -> None:
    needed = in_use(opts)
    oldest_first = sorted(_kept(opts), key=lambda file: file.stat().st_mtime)
    for file in oldest_first[:-MANIFESTS_KEPT]:
        if file.name.partition("-")[0] not in needed:
            file.unlink()
