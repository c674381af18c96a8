"""Validated checkouts, the links that make them environments, and their removal."""

import contextlib
import functools
import itertools
import os
import re
import shutil
import time
import uuid
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from saltern.common import disk, git
from saltern.deploy.checks import validate
from saltern.deploy.formulas import layout
from saltern.deploy.formulas.submodules import Submodules
from saltern.deploy.repair import seals
from saltern.deploy.site import ROOT_LINKS, Site
from saltern.errors import SalternError

# A compile that began on a checkout may still be reading it after the switch.
GRACE_SECONDS = 300
PROBLEMS_SHOWN = 10

Files = Mapping[str, git.Entry]


class RefusedError(SalternError):
    """The commit is unfit to serve, and trying it again would not help."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("; ".join(problems))
        self.problems = problems


class Checkouts:
    """The site's checkouts during one refresh. Those that have a file in common share it."""

    def __init__(self, site: Site, submodules: Submodules) -> None:
        self.site, self._files = site, functools.lru_cache(maxsize=4)(site.mirror.files)
        self._submodules = submodules
        self._whole: set[str] = set()
        self._offered: set[str] = set()
        # By the attributes under which git wrote it: which checkout has each version of a file.
        self._holders: dict[object, dict[tuple[str, git.Entry], Path]] = {}

    def files(self, commit: str | None) -> Files:
        """Nothing, if the mirror has dropped the commit since a force-push."""
        with contextlib.suppress(git.GitError):
            return self._files(commit) if commit else {}
        return {}

    def is_whole(self, commit: str) -> bool:
        folder = self.site.checkouts / commit
        if commit not in self._whole and seals.is_sealed(folder) and not seals.damage(folder):
            self._whole.add(commit)
        return commit in self._whole

    def provide(self, commit: str, *served: str | None) -> Path:
        """The commit's checkout, made or made again if need be. The `served` commits are fit."""
        folder = self.site.checkouts / commit
        if not self.is_whole(commit):
            files = self._files(commit)
            for other in filter(None, served):
                self._offer(other)
            holders = self._holders.get(_attributes(files), {})
            twins = {file[0]: holders[file] for file in files.items() if file in holders}
            proven = self.files(next(filter(None, served), None))
            _write(self.site.mirror, self._submodules, commit, folder, files, proven, twins)
            self._offer(commit)
        return folder

    def reject(self, commit: str) -> None:
        self._whole.discard(commit)
        remove(self.site.checkouts / commit)

    def _offer(self, commit: str) -> None:
        if commit not in self._offered and self.is_whole(commit):
            files, folder = self.files(commit), self.site.checkouts / commit
            holders = self._holders.setdefault(_attributes(files), {})
            for file in files.items():
                if file[1].mode not in (git.LINK, git.SUBMODULE):
                    holders.setdefault(file, folder)
            self._offered.add(commit)


def prepare(
    repository: git.Repository,
    submodules: Submodules,
    commit: str,
    destination: Path,
    proven: Files,
) -> Path:
    """Check the commit out if it is fit to serve. An unfit one leaves nothing on disk."""
    if not destination.exists():
        _write(repository, submodules, commit, destination, repository.files(commit), proven, {})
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


def set_aside(path: Path) -> Path:
    """Free the name in one step, so that a kill cannot leave half a folder under it."""
    aside = path.with_name(f".removed-{uuid.uuid4().hex}")
    with contextlib.suppress(FileNotFoundError):
        path.rename(aside)
    return aside


def remove(path: Path) -> None:
    shutil.rmtree(set_aside(path), ignore_errors=True)


def _write(
    repository: git.Repository,
    submodules: Submodules,
    commit: str,
    destination: Path,
    files: Files,
    proven: Files,
    twins: Mapping[str, Path],
) -> None:
    """`twins` names, for some paths, a checkout that has the same file there."""

    def share(tree: Path) -> list[str]:
        for folder in {os.path.dirname(path) for path in twins}:
            (tree / folder).mkdir(parents=True, exist_ok=True)
        return [path for path in files if not (path in twins and _link(twins[path], tree, path))]

    _refuse_any(validate.tree_problems(files))
    pins = submodules.of(repository, commit, files)
    whole = {path: entry for path, entry in files.items() if path not in pins}
    for path, pinned in pins.items():
        with submodules.reading(path, pinned):
            inside = pinned.repository.files(pinned.commit)
        whole |= {f"{path}/{name}": entry for name, entry in inside.items()}
    places, served = _as_served(whole)
    _refuse_any(validate.tree_problems(whole | served) if places or pins else (), places)
    with repository.staged(commit, destination, share if twins else None) as tree:
        submodules.write(pins, tree)
        _refuse_any(layout.problems(tree, whole))
        layout.join(tree, places)
        for link, folder in ROOT_LINKS.items():
            (tree / link).symlink_to(folder)
        _refuse_any(validate.file_problems(tree, served, _as_served(proven)[1]), places)
        seals.seal(tree)
        set_aside(destination)


def _as_served(files: Files) -> tuple[dict[str, str], dict[str, git.Entry]]:
    """Where the formulas' files go, and the commit's files with those in their places."""
    places = {path: layout.place_of(name, files) for name, path in layout.served(files)}
    own = {path: entry for path, entry in files.items() if not path.startswith(f"{layout.FOLDER}/")}
    return places, {place: files[path] for path, place in places.items()} | own


def _link(source: Path, tree: Path, path: str) -> bool:
    with contextlib.suppress(OSError):
        os.link(f"{source}/{path}", f"{tree}/{path}")
        return True
    return False


def _attributes(files: Files) -> object:
    """They decide on line ends, so one blob may be written in several ways."""
    return frozenset(file for file in files.items() if file[0].endswith(".gitattributes"))


def _refuse_any(problems: Iterable[str], places: Mapping[str, str] | None = None) -> None:
    """A problem with a formula's file names it as the repository does."""
    if found := list(itertools.islice(problems, PROBLEMS_SHOWN)):
        paths = {place: path for path, place in (places or {}).items()}
        found = [re.sub("^[^:]*", lambda at: paths.get(at[0], at[0]), one) for one in found]
        raise RefusedError([one.encode(errors="backslashreplace").decode() for one in found])
