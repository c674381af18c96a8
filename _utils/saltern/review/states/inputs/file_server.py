"""The files of a tree, as a minion would get them from the master."""

import functools
import hashlib
import os
import posixpath
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from saltern.compat.compiler import states as salts
from saltern.review.sources import state_files
from saltern.review.sources.state_files import StateFiles
from saltern.review.sources.tree import Tree
from saltern.review.states.unknown import OnlyTheMinionKnows

LONGEST_TEXT = 16 * 2**20


class FileServer:
    """A file has an environment and a name, which is what follows `salt://`."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.roots = tree, tree.roots("file_roots")
        self.paths = functools.cache(self._paths)
        self.source = functools.cache(self._source)
        self.listing = functools.cache(self._listing)
        self.contents = functools.lru_cache(256)(self._contents)
        self.states = functools.cache(lambda env: StateFiles(self.roots.get(env, [])))

    def path(self, env: str, name: str) -> str | None:
        if path := self.paths(env).get(posixpath.normpath(name)):
            return path
        self._require_whole()
        return None

    def _paths(self, env: str) -> dict[str, str]:
        if env not in self.roots and self.tree.is_one_of_many:
            raise OnlyTheMinionKnows(f"the environment {env}")
        paths = state_files.index(self.roots.get(env, []), hidden=True)
        return {
            name: path
            for name, path in paths.items()
            if os.path.isfile(path) and not salts.is_ignored(self.tree.opts, name)
        }

    def _source(self, env: str, name: str) -> str | bool:
        """The text of an SLS or a template. For any other file, whether it exists."""
        if not (path := self.path(env, name)):
            return False
        return True if (text := _text(path)) is None else text

    def _contents(self, env: str, name: str) -> str:
        """The text of a file that is copied as it is, or else words that stand for its bytes."""
        path = self.paths(env)[posixpath.normpath(name)]
        if (text := _text(path)) is not None:
            return text
        digest = hashlib.sha256()
        with open(path, "rb") as file:
            while block := file.read(2**20):
                digest.update(block)
        return binary(os.path.getsize(path), digest.hexdigest())

    def _listing(self, env: str, prefix: str, folders: bool) -> str:
        """The names that begin with the prefix, one to a line."""
        self._require_whole()
        names = set(self.paths(env))
        if folders:
            names = {str(parent) for name in names for parent in Path(name).parents} - {"."}
        return "\n".join(sorted(name for name in names if name.startswith(prefix)))

    def _require_whole(self) -> None:
        if not self.tree.knows_every_state:
            raise OnlyTheMinionKnows("a file server other than roots")


def differing(old: FileServer, new: FileServer) -> set[tuple[str, str]]:
    """The environment and name of each file that is added, removed or changed."""
    return {
        (env, name)
        for env in new.roots
        for before, after in [(old.paths(env), new.paths(env))]
        for name in before.keys() | after.keys()
        if not state_files.is_same(before.get(name), after.get(name))
    }


def about_files(asked: Iterable[Any]) -> list[Any]:
    return [question for question in asked if question[0] in ("source", "exists", "listing")]


def touches(question: Any, files: Collection[tuple[str, str]]) -> bool:
    """Whether a question about files concerns any of these."""
    kind, env, name, *_ = question
    if kind == "listing":
        return any(own == env and other.startswith(name) for own, other in files)
    return (env, posixpath.normpath(name)) in files


def binary(size: int, sha256: str) -> str:
    return f"<binary: {size:,} bytes, sha256 {sha256}>"


def _text(path: str) -> str | None:
    try:
        return Path(path).read_bytes().decode() if os.path.getsize(path) <= LONGEST_TEXT else None
    except UnicodeDecodeError:
        return None
