"""The files of a state tree, and which of them each SLS uses.

Here an SLS is only read, so whatever any branch of its Jinja names counts.
"""

import filecmp
import fnmatch
import functools
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from saltern.review.sources import outline
from saltern.review.sources.outline import UNKNOWN, Item

_URL = re.compile(r"""salt://([^\s'"?,\]}#]*)""")
_IMPORT = re.compile(
    r"\{%[-+]?\s*(?:from|import\w*|include|extends)\s+"
    r"""(?P<folder>(?:tpldir|slspath|tplroot)\s*[~+]\s*)?['"](?P<name>[^'"]+)['"]"""
)
# Only a template can name further files.
_MAY_BE_TEMPLATE = 2**20


def walk(root: str, *, hidden: bool = False) -> Iterator[str]:
    """The path of each file below the root, and in `hidden` folders too. No link leads back."""
    for folder, folders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        folders[:] = sorted(
            name
            for name in folders
            if (hidden or not name.startswith("."))
            and name not in ("__pycache__", ".git")
            and not f"{real}/".startswith(f"{os.path.realpath(os.path.join(folder, name))}/")
        )
        yield from (os.path.join(folder, name) for name in sorted(names))


def index(roots: Sequence[str], *, hidden: bool = False) -> dict[str, str]:
    """The path of each file by its name below the roots, of which the first wins."""
    paths: dict[str, str] = {}
    for root in reversed(roots):
        start = len(os.path.join(root, ""))
        paths |= {path[start:]: path for path in walk(root, hidden=hidden)}
    return paths


def is_same(old: str | None, new: str | None) -> bool:
    """Whether two paths have the same bytes, or neither is a file."""
    if not (old and new and os.path.isfile(old) and os.path.isfile(new)):
        return os.path.isfile(old or "") == os.path.isfile(new or "")
    return os.path.samefile(old, new) or filecmp.cmp(old, new, shallow=False)


class StateFiles:
    """One environment's roots. A file's name is its path below them, as in `salt://`."""

    def __init__(self, roots: Sequence[str]) -> None:
        self.paths = index(roots)
        # `a.sls` comes last, and so wins over `a/init.sls` as it does in Salt.
        by_depth = sorted(self.paths, key=lambda name: (-name.count("/"), name))
        self.sls = {
            name.removesuffix(".sls").removesuffix("/init").replace("/", "."): name
            for name in by_depth
            if name.endswith(".sls")
        }
        self.outline = functools.cache(self._outline)
        self.needs = functools.cache(self._needs)
        self._named = functools.cache(self._named_in)
        self.names = functools.cache(self._names)

    def source(self, name: str) -> str:
        return outline.read(self.paths[name])

    def includes(self, name: str) -> Iterator[tuple[Item, str]]:
        """Each include within this environment, and the SLS name or pattern that it means."""
        for section in self.outline(name):
            for entry in section.below if section.text == "include" else ():
                if entry.below or entry.tag == "key":
                    continue
                target = entry.text.lstrip(".")
                if dots := len(entry.text) - len(target):
                    package = name.split("/")[:-dots]
                    target = ".".join(filter(None, [*package, target]))
                yield entry, target

    def used(self, patterns: Iterable[str], *, nearby: bool = True) -> set[str]:
        """Every file that these SLS name, directly or not, and any `nearby` that nothing names."""
        found: set[str] = set()
        pending = [name for pattern in patterns for name in self.find(pattern)]
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += self.needs(name)
                if nearby and name.endswith(".sls"):
                    pending += self._unnamed.get(posixpath.dirname(name), ())
        return found

    def find(self, pattern: str) -> list[str]:
        """The files of the SLS that a name or a pattern means."""
        return [self.sls[sls] for sls in self.names(pattern)]

    def _names(self, pattern: str) -> list[str]:
        pattern = pattern.replace("/", ".").replace(UNKNOWN, "*")
        exact = [sls for sls in (pattern, pattern.removesuffix(".init")) if sls in self.sls]
        return exact[:1] or fnmatch.filter(self.sls, pattern)

    def _outline(self, name: str) -> list[Item]:
        return outline.parse(self.source(name), posixpath.dirname(name))

    def _needs(self, name: str) -> set[str]:
        folder, found = posixpath.dirname(name), set()
        if name.endswith(".sls"):
            for _, target in self.includes(name):
                # A name that is wholly computed is taken to stay in its own formula.
                own = target.startswith(UNKNOWN) and folder.partition("/")[0]
                found.update(self.find(f"{own}*{target[1:]}" if own else target))
        return found | self._named(name)

    def _named_in(self, name: str) -> set[str]:
        """The files that a file names, in a `salt://` URL or in Jinja."""
        path = self.paths[name]
        is_small = os.path.isfile(path) and os.path.getsize(path) < _MAY_BE_TEMPLATE
        return set(self._mentions(name)) if is_small and not name.startswith("_") else set()

    @functools.cached_property
    def _unnamed(self) -> dict[str, list[str]]:
        """A file that nothing names, such as defaults.yaml, belongs to the SLS nearest above it."""
        named = set().union(*map(self._named, self.paths))
        owners = {posixpath.dirname(name) for name in self.sls.values()}
        found: dict[str, list[str]] = {}
        for name in self.paths.keys() - named - set(self.sls.values()):
            folder = posixpath.dirname(name)
            while folder and folder not in owners:
                folder = posixpath.dirname(folder)
            if folder:
                found.setdefault(folder, []).append(name)
        return found

    def _mentions(self, name: str) -> Iterator[str]:
        source, folder = self.source(name), posixpath.dirname(name)
        formula = folder.partition("/")[0]
        wanted = _URL.findall(outline.without_jinja(source, folder)) if "salt://" in source else []
        for found in _IMPORT.finditer(source):
            start = formula if "tplroot" in (found["folder"] or "") else folder
            is_relative = found["folder"] or found["name"].startswith(".")
            wanted.append(f"{start}/{found['name']}" if is_relative else found["name"])
        for each in wanted:
            each = posixpath.normpath(each).lstrip("/")
            if each in self.paths:
                yield each
            elif each != UNKNOWN:
                pattern = re.sub(f"^{UNKNOWN}", lambda _: f"{formula}*", each).replace(UNKNOWN, "*")
                # `file.recurse` names a folder.
                yield from fnmatch.filter(self.paths, pattern)
                yield from fnmatch.filter(self.paths, f"{pattern}/*")
