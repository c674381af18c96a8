"""What makes a commit unfit to serve."""

import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from saltern.common import git
from saltern.deploy.checks import links, top_files
from saltern.deploy.formulas import layout
from saltern.deploy.repair import seals
from saltern.deploy.site import ROOT_LINKS

TOP_FILES = ("states/top.sls", "pillar/top.sls", "pillar/tower.sls")
MAX_FILES = 200_000
MAX_SOURCE_BYTES = 8 * 2**20

_LFS_POINTER = re.compile(rb"version https://git-lfs.*\soid sha256:\w{64}\s+size \d+\s*", re.DOTALL)


def tree_problems(files: Mapping[str, git.Entry]) -> Iterator[str]:
    """What shows in the list of files, before anything is written to disk."""
    if len(files) > MAX_FILES:
        yield f"the commit has more than {MAX_FILES} files"
        return
    if not any(path.startswith("states/") for path in files):
        yield "states/: the commit has no such folder"
    for path, entry in files.items():
        if reserved := {*ROOT_LINKS, seals.NAME}.intersection(path.split("/")):
            yield f"{path}: the name {reserved.pop()} is reserved"
        if entry.mode == git.SUBMODULE and (_is_read(path) or path == layout.FOLDER):
            yield f"{path}: only a submodule at formulas/<name> is checked out; use git subtree"


def file_problems(
    tree: Path, files: Mapping[str, git.Entry], proven: Mapping[str, git.Entry]
) -> Iterator[str]:
    """What shows in the checked-out files. Those that equal a `proven` one are not read again."""
    linked = [path for path, entry in files.items() if entry.mode == git.LINK]
    if escapes := list(links.problems(tree, linked, files, MAX_FILES)):
        yield from escapes
        return
    for path, entry in files.items():
        is_new = entry.mode == git.LINK or proven.get(path) != entry
        if is_new and (problem := _lfs_problem(tree, path) or _source_problem(tree, path)):
            yield f"{path}{problem}"


def _is_read(path: str) -> bool:
    """Whether Salt reads this. A picture in the docs may be what it likes."""
    return links.is_served(path) or path.partition("/")[0] in ("pillar", "reclass")


def _lfs_problem(tree: Path, path: str) -> str | None:
    file = tree / path
    # Git LFS keeps a pointer below this size.
    is_small = _is_read(path) and file.is_file() and file.stat().st_size < 1024
    if is_small and _LFS_POINTER.fullmatch(file.read_bytes()):
        return ": files in Git LFS are not fetched; commit the file itself, or serve it by HTTP"
    return None


def _source_problem(tree: Path, path: str) -> str | None:
    """The line and cause, for a loader module, an SLS in Python or a top file."""
    is_module = path.endswith(".py") and path.removeprefix("states/").startswith("_")
    is_sls = path.endswith(".sls") and path.startswith(("states/", "pillar/"))
    if not (is_module or is_sls) or not (tree / path).is_file():
        return None
    with (tree / path).open("rb") as stream:
        source = stream.read(MAX_SOURCE_BYTES + 1)
    first_line = source.partition(b"\n")[0].decode("utf-8-sig", errors="replace")
    renderers = first_line[2:].replace("|", " ").split() if first_line[:2] == "#!" else []
    # Not pyobjects, which has an import statement of its own that is not Python.
    is_python = is_module or renderers[:1] in (["py"], ["pydsl"])
    if not is_python and path not in TOP_FILES:
        return None
    if len(source) > MAX_SOURCE_BYTES:
        return f": larger than {MAX_SOURCE_BYTES // 2**20} MiB"
    if is_python:
        return _python_problem(source, path)
    try:
        return top_files.problem(source.decode("utf-8-sig"), renderers)
    except UnicodeError:
        return ": not UTF-8 text"


def _python_problem(source: bytes, path: str) -> str | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f":{error.lineno or 1}: Python syntax error: {error.msg}"
    except (ValueError, RecursionError, MemoryError) as error:
        return f": Python syntax error: {error}"
    return None
