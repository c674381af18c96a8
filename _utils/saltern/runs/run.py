"""A state run on a minion: each environment is held at one commit, and answered for locally."""

from __future__ import annotations

import copy
import logging
import posixpath
from collections.abc import Callable, Mapping
from typing import Any

import salt.utils.url

from saltern.runs import manifest
from saltern.runs.held_commit import HeldCommit, Send
from saltern.runs.imports import Imports

log = logging.getLogger(__name__)

_ABOUT_A_FILE = ("_file_hash", "_file_find", "_serve_file")


class Run:
    """Stands between Salt's file clients and the master. What it cannot answer, it passes on."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._opts = opts
        self._held: dict[str, HeldCommit | None] = {}
        self._environments: list[str] | None = None
        self.imports = Imports()

    def commit(self, env: str | None) -> str | None:
        held = self._held.get(env or "")
        return held.commit if held else None

    def answer(self, load: dict[str, Any], raw: bool, send: Send) -> Any:
        command, env = load.get("cmd"), str(load.get("saltenv"))
        if load == {"cmd": "_file_envs"}:
            self._environments = self._environments or send(load, raw)
            return copy.copy(self._environments)
        if command not in (*_ABOUT_A_FILE, *manifest.SECTIONS):
            return send(load, raw)
        if env not in self._held:
            self._held[env] = _or_none(lambda: HeldCommit.ask(self._opts, env, send))
        if held := self._held[env]:
            answer = _about_file if command in _ABOUT_A_FILE else _listing
            try:
                return answer(held, load, raw, send)
            except LookupError as error:
                log.warning(
                    "The rest of this run takes %s from the master as it is: %s", env, error
                )
                self._held[env] = None
        return send(load, raw)


def _or_none(ask: Callable[[], HeldCommit | None]) -> HeldCommit | None:
    try:
        return ask()
    except (OSError, LookupError, TypeError, ValueError) as error:
        log.warning("This run asks the master for every file: %r", error)
        return None


def _listing(held: HeldCommit, load: dict[str, Any], raw: bool, send: Send) -> Any:
    prefix = load.get("prefix", "").strip("/")
    own = held.manifest[load["cmd"]]
    others = () if held.is_everything else send({**load, manifest.BESIDE_COMMIT: True}, raw)
    if load["cmd"] == "_symlink_list":
        return {path: to for path, to in own.items() if path.startswith(prefix)} | dict(others)
    return sorted([*(path for path in own if path.startswith(prefix)), *set(others) - own.keys()])


def _about_file(held: HeldCommit, load: dict[str, Any], raw: bool, send: Send) -> Any:
    path = load["path"]
    if salt.utils.url.is_escaped(path):
        path = salt.utils.url.unescape(path)
    elif "?" in path:
        return send(load, raw)  # The query may name another environment.
    path = path if "../" in path else posixpath.normpath(path)
    facts = held.manifest["found"].get(path)
    if facts is None and not held.is_everything:
        beside = load if "?" in path else {**load, "path": f"{path}?{manifest.BESIDE_COMMIT}=1"}
        return send(beside, raw)
    if load["cmd"] == "_serve_file":
        data = held.read(path, load["loc"], send) if facts else ""
        return {"data": data, "dest": path if facts else ""}
    if facts is None:
        return "" if load["cmd"] == "_file_hash" else {"path": "", "rel": ""}
    digest, mode, size = facts
    if load["cmd"] == "_file_hash":
        return {"hsum": digest.hex(), "hash_type": held.hash_type}
    return {
        "path": path,
        "rel": path,
        "back": "roots",
        "stat": [mode, 0, 0, 1, 0, 0, size, 0, 0, 0],
    }
