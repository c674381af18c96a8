"""The commit at which a run holds one environment: its manifest, and its files in few requests."""

from __future__ import annotations

import contextlib
import hashlib
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from saltern.runs import cache, manifest
from saltern.runs.manifest import Manifest

Send = Callable[[dict[str, Any], bool], Any]

# A file up to this size comes along with a neighbour, until the answer has reached the second size.
SMALL_FILE_BYTES, BATCH_BYTES = 2**17, 2**20
BATCH_FILES = 500


@dataclass
class HeldCommit:
    env: str
    # None for an environment without any files.
    commit: str | None
    # The master's name for the manifest, which also depends on its options.
    name: str
    manifest: Manifest
    hash_type: str
    # False if the site has other roots or back ends, whose files can change at any time.
    is_everything: bool
    # The files that differ from the manifest that this minion had before.
    changed: set[str]
    salts_cache: Path
    # What came along with another file. It reaches the disk only if the run asks for it.
    _fetched: dict[str, bytes] = field(default_factory=dict)
    _seen: set[str] = field(default_factory=set)

    @classmethod
    def ask(cls, opts: Mapping[str, Any], env: str, send: Send) -> HeldCommit | None:
        """Learn the environment's commit in one request. None means that it is not a commit."""
        file = cache.manifest_file(opts, env)
        had, old = "", manifest.empty()
        with contextlib.suppress(OSError, ValueError, zlib.error):
            had, old = manifest.unpack(file.read_bytes())
        answer = _ask(send, env, have=had)
        if not answer:
            return None
        changes = answer.pop("changes")
        new, changed = old, set()
        if answer["name"] != had:
            new = manifest.updated(old if answer["is_difference"] else manifest.empty(), changes)
            changed = set(manifest.difference(old, new)["found"]) if had else set()
            if answer["commit"]:
                cache.keep_manifest(opts, file, manifest.pack([answer["name"], new]))
        facts = {key: answer[key] for key in ("commit", "name", "hash_type", "is_everything")}
        folder = Path(opts["cachedir"], "files", env)
        return cls(env, manifest=new, changed=changed, salts_cache=folder, **facts)

    def read(self, path: str, start: int, send: Send) -> bytes:
        """The next part of a file. Raise LookupError if the master no longer has the commit."""
        size = self.manifest["found"][path][2]
        if start >= size:
            self._fetched.pop(path, None)
            return b""
        if size > SMALL_FILE_BYTES:
            return self._fetch([path], start, send)[path]
        if path not in self._fetched:
            self._seen.add(path)
            self._fetched |= self._fetch([path, *self._likely_next(path)], 0, send)
        return self._fetched[path][start:]

    def _fetch(self, paths: list[str], start: int, send: Send) -> dict[str, bytes]:
        files = _ask(send, self.env, name=self.name, files=paths, start=start)
        if not files:
            raise LookupError(f"the master no longer has the commit {self.commit}")
        return files

    def _likely_next(self, path: str) -> Iterator[str]:
        """With a changed file, the other changed ones in use. With a new one, its formula."""
        found, formula, room, count = self.manifest["found"], _formula(path), BATCH_BYTES, 1
        is_changed = path in self.changed
        for other in (self.changed & found.keys()) if is_changed else found:
            if other in self._seen or not (is_changed or _formula(other) == formula):
                continue
            digest, _, size = found[other]
            cached = self._cached_digest(other) if size <= SMALL_FILE_BYTES else digest
            if cached != digest and (cached or _formula(other) == formula):
                room, count = room - size, count + 1
                if room < 0 or count > BATCH_FILES:
                    return
                yield other
            self._seen.add(other)

    def _cached_digest(self, path: str) -> bytes | None:
        try:
            return hashlib.new(self.hash_type, (self.salts_cache / path).read_bytes()).digest()
        except OSError:
            return None


def _ask(send: Send, env: str, **question: Any) -> Any:
    load = {"cmd": "_serve_file", "path": manifest.QUESTION, "saltenv": env, "loc": 0}
    # Raw, or Salt would make text of whatever bytes it can.
    reply = send(load | question, True)
    data = isinstance(reply, dict) and (reply.get("data") or reply.get(b"data"))
    return manifest.unpack(data) if data else None


def _formula(path: str) -> str:
    """All the loader folders count as one, since a sync takes them together."""
    return "_" if path.startswith("_") else path.rpartition("/")[0].partition("/")[0]
