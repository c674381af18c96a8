"""The links of a checkout that would leak a file, or keep Salt from listing the files."""

import errno
import graphlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

# Linux follows no more links than this on the way to a file.
_LOOP = "the link leads back to itself, or through more than 40 links"


def is_served(path: str) -> bool:
    """Whether minions may download this: states, and the loader folders linked from there."""
    return path.startswith("_") or path.partition("/")[0] == "states"


def problems(tree: Path, links: list[str], files: Collection[str], most: int) -> Iterator[str]:
    """`most` limits the files that one meets who follows every link, as Salt does."""
    root, folders = f"{tree.resolve()}/", {}
    for link in links:
        if _is_endless(root + link):
            yield f"{link}: {_LOOP}"
        elif not (target := os.path.realpath(root + link) + "/").startswith(root):
            yield f"{link}: the link leads out of the repository"
        elif is_served(link) and not is_served(target.removeprefix(root)):
            yield f"{link}: the link leads out of the served folders (states/ and _*/)"
        elif os.path.isdir(target):
            folders[link] = target[len(root) : -1]
    if folders:
        yield from _walk_problems(folders, files, most)


def _is_endless(link: str) -> bool:
    try:
        os.stat(link)
    except OSError as error:
        return error.errno == errno.ELOOP
    return False


def _walk_problems(folders: Mapping[str, str], files: Collection[str], most: int) -> Iterator[str]:
    below: dict[str, list[str]] = defaultdict(list)
    for path in files:
        while path:
            parent = posixpath.dirname(path)
            below[parent].append(path)
            path = parent if len(below[parent]) == 1 else ""
    below.update({link: [target] for link, target in folders.items()})
    sizes: dict[str, int] = {}
    try:
        for path in graphlib.TopologicalSorter(below).static_order():
            sizes[path] = sum(sizes[each] for each in below[path]) if path in below else 1
    except graphlib.CycleError as cycle:
        yield f"{next(path for path in cycle.args[1] if path in folders)}: {_LOOP}"
        return
    if sizes[""] > most:
        largest = max(folders, key=sizes.__getitem__)
        yield f"{largest}: with such links followed, the commit has more than {most} files"
