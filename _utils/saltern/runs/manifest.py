"""A commit's manifest: all that Salt's file server would say about its files."""

from __future__ import annotations

import zlib
from typing import Any

import msgpack

# The file that a minion asks for, with its question in the rest of the request. A master of another
# release has no such file, so a change to the questions or to the manifest takes a new name.
QUESTION = ".saltern-run-1"
# Added to a request to ask about the site's other roots and back ends alone.
BESIDE_COMMIT = "beside_commit"

# Each section maps paths to facts. `found` has the hash, mode and size of each file that can be
# fetched. The others are the file server's lists, which `file_ignore_regex` filters differently.
Manifest = dict[str, dict[str, Any]]
SECTIONS = ("found", "_file_list", "_dir_list", "_file_list_emptydirs", "_symlink_list")


def empty() -> Manifest:
    return {section: {} for section in SECTIONS}


def difference(old: Manifest, new: Manifest) -> Manifest:
    """What `updated` needs to make the new of the old. A path that is gone maps to None."""
    return {
        section: dict.fromkeys(old[section].keys() - new[section].keys())
        | {path: facts for path, facts in new[section].items() if old[section].get(path) != facts}
        for section in SECTIONS
    }


def updated(old: Manifest, changes: Manifest) -> Manifest:
    merged = {section: old[section] | changes[section] for section in SECTIONS}
    return {
        section: {path: facts for path, facts in paths.items() if facts is not None}
        for section, paths in merged.items()
    }


def pack(data: Any) -> bytes:
    return zlib.compress(msgpack.packb(data, unicode_errors="surrogateescape"), 1)


def unpack(packed: bytes) -> Any:
    """Raise ValueError or zlib.error if it is damaged."""
    return msgpack.unpackb(zlib.decompress(packed), unicode_errors="surrogateescape")
