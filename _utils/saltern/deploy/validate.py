"""What makes a commit unfit to serve."""

import graphlib
import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath

from saltern.common import git
from saltern.deploy import top_files
from saltern.deploy.site import ROOT_LINKS

TOP_FILES = ("states/top.sls", "pillar/top.sls", "pillar/tower.sls")
MAX_FILES = 200_000
MAX_SOURCE_BYTES = 8 * 2**20


def tree_problems(files: Mapping[str, git.Entry]) -> Iterator[str]:
    """What shows in the list of files, before anything is written to disk."""
    if len(files) > MAX_FILES:
        yield f"the commit has more than {MAX_FILES} files"
        return
    if not any(path.startswith("states/") for path in files):
        yield "states/: the commit has no such folder"
    for path, entry in files.items():
        parts = path.split("/")
        if reserved := ROOT_LINKS.keys() & parts:
            yield f"{path}: the name {reserved.pop()} is reserved"
        if entry.mode == git.SUBMODULE and (_is_served(parts) or parts[0] == "pillar"):
            yield f"{path}: submodules are not checked out; use git subtree"


def file_problems(
    tree: Path, files: Mapping[str, git.Entry], proven: Mapping[str, git.Entry]
) -> Iterator[str]:
    """What shows in the checked-out files. Those that equal a `proven` one are not read again."""
    links = [path for path, entry in files.items() if entry.mode == git.LINK]
    if escapes := list(_link_problems(tree.resolve(), links)):
        yield from escapes
        return
    for path, entry in files.items():
        is_new = entry.mode == git.LINK or proven.get(path) != entry
        if is_new and (problem := _source_problem(tree, path)):
            yield f"{path}{problem}"


def _is_served(parts: tuple[str, ...] | list[str]) -> bool:
    """Whether minions may download this: states, and the loader folders linked from there."""
    return bool(parts) and (parts[0] == "states" or parts[0].startswith("_"))


def _link_problems(tree: Path, links: list[str]) -> Iterator[str]:
    targets = {link: Path(os.path.realpath(tree / link)) for link in links}
    for link, target in targets.items():
        if not target.is_relative_to(tree):
            yield f"{link}: the link leads out of the repository"
        elif _is_served(PurePath(link).parts) and not _is_served(target.relative_to(tree).parts):
            yield f"{link}: the link leads out of the served folders (states/ and _*/)"
    # Salt follows links when it lists files, and would go round a loop.
    leads_to = {
        link: [other for other in links if (tree / other).is_relative_to(target)]
        for link, target in targets.items()
        if target.is_relative_to(tree) and (target.is_dir() or target.is_symlink())
    }
    try:
        graphlib.TopologicalSorter(leads_to).prepare()
    except graphlib.CycleError as cycle:
        yield f"{cycle.args[1][0]}: the link leads back to itself"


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
