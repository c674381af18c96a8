"""Validated checkouts, the links that make them environments, and their removal."""

import contextlib
import itertools
import shutil
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from saltern.common import disk, git
from saltern.deploy import validate
from saltern.deploy.site import ROOT_LINKS, Site
from saltern.errors import SalternError

# A compile that began on a checkout may still be reading it after the switch.
GRACE_SECONDS = 300
PROBLEMS_SHOWN = 10


class RefusedError(SalternError):
    """The commit is unfit to serve, and trying it again would not help."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("; ".join(problems))
        self.problems = problems


def prepare(
    repository: git.Repository, commit: str, destination: Path, proven: Mapping[str, git.Entry]
) -> Path:
    """Check the commit out if it is fit to serve. An unfit one leaves nothing on disk."""
    if not destination.exists():
        files = repository.files(commit)
        _refuse_any(validate.tree_problems(files))
        with repository.staged(commit, destination) as tree:
            for link, folder in ROOT_LINKS.items():
                (tree / link).symlink_to(folder)
            _refuse_any(validate.file_problems(tree, files, proven))
    return destination


def switch(site: Site, env: str, checkout: Path) -> None:
    link = site.envs / env
    if link.exists() and not link.is_symlink():
        raise SalternError(f"{link} is in the way and is not Saltern's: move it")
    disk.point(link, checkout)


def withdraw(site: Site, env: str) -> None:
    """Remove an environment, and the folders that its name alone needed."""
    (site.envs / env).unlink()
    with contextlib.suppress(OSError):
        for folder in (site.envs / env).parents[: env.count("/")]:
            folder.rmdir()


def sweep(
    folder: Path, in_use: Collection[str], idle_since: Mapping[str, float]
) -> dict[str, float]:
    """Remove what has been out of use for long enough. Return since when the rest has been."""
    now, waiting = time.time(), {}
    for path in list(folder.glob("*")):
        if path.name.startswith("."):
            shutil.rmtree(path, ignore_errors=True)
        elif path.name not in in_use:
            since = idle_since.get(path.name, now)
            if now - since < GRACE_SECONDS:
                waiting[path.name] = since
            else:
                remove(path)
    return waiting


def remove(path: Path) -> None:
    """Rename first, so that a kill cannot leave half a checkout under a commit's name."""
    shutil.rmtree(path.rename(path.with_name(f".removed-{path.name}")), ignore_errors=True)


def _refuse_any(problems: Iterable[str]) -> None:
    if found := list(itertools.islice(problems, PROBLEMS_SHOWN)):
        raise RefusedError([one.encode(errors="backslashreplace").decode() for one in found])
