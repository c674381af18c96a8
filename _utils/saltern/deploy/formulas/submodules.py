"""The commits that formulas are pinned at, each fetched into a mirror of its own repository."""

import contextlib
import dataclasses
import hashlib
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from saltern.common import disk, git
from saltern.deploy.formulas import layout
from saltern.deploy.site import Site, remote_of
from saltern.errors import SalternError

_PATH = re.compile(rf"{layout.FOLDER}/[^/]+")
# A server and a path, as a URL or as scp has them. Any other transport would start a program.
_NETWORK = re.compile(r"((?:https?|ssh|git)://[^/\s]+/|\w[\w.@-]*:(?!:|//))(.*)")
_SERVER = re.compile(r"(https?://)(?:[^/]*@)?([^/]+)")
_PINS = "refs/pins/"


class UnavailableError(SalternError):
    """A formula cannot be had. That may pass, so it is worth another try."""


class Pinned(NamedTuple):
    """A formula's commit, and a repository that has it."""

    repository: git.Repository
    commit: str


@dataclass(frozen=True)
class Submodules:
    """`origin` gives the site's own remote. A `clone` lends the commits that it has."""

    mirrors: Path
    origin: Callable[[], git.Remote]
    clone: Path | None = None

    def of(
        self, repository: git.Repository, commit: str, files: Mapping[str, git.Entry]
    ) -> dict[str, Pinned]:
        """The formulas that are submodules of this commit, by path."""
        pins = {
            path: entry.blob
            for path, entry in files.items()
            if entry.mode == git.SUBMODULE and _PATH.fullmatch(path)
        }
        source = ["--git-dir", str(repository.git_dir), "config", f"--blob={commit}:.gitmodules"]
        known = urls(*source) if pins else {}
        return {path: self.provide(path, known.get(path), pin) for path, pin in pins.items()}

    def provide(self, path: str, url: str | None, commit: str) -> Pinned:
        try:
            if not url:
                raise SalternError(".gitmodules gives no URL for this submodule")
            remote = remote_for(url, self.origin())
            for own in (
                (self.clone / path, self.clone / ".git/modules" / path) if self.clone else ()
            ):
                lender = git.Repository(own / ".git" if (own / ".git").exists() else own)
                if lender.resolve(commit):
                    return Pinned(lender, commit)
            return Pinned(self._fetched(remote, commit), commit)
        except SalternError as error:
            kind = git.PastLimitError if type(error) is git.PastLimitError else UnavailableError
            raise kind(f"{path}: {error}") from None

    def _fetched(self, remote: git.Remote, commit: str) -> git.Repository:
        name = hashlib.sha256(str(remote).encode()).hexdigest()[:16]
        mirror = git.Repository(self.mirrors / f"{name}.git")
        if not mirror.resolve(_PINS + commit):
            self.mirrors.mkdir(parents=True, exist_ok=True)
            with disk.locked(self.mirrors / f"{name}.lock"):
                if not mirror.resolve(commit):
                    mirror.fetch(remote, tags=True)
                if not mirror.resolve(commit):
                    raise SalternError(f"no branch or tag of {remote} has the commit {commit[:12]}")
                # The commit then outlasts a force-push by the formula's authors.
                mirror.git("update-ref", _PINS + commit, commit)
        return mirror

    @contextlib.contextmanager
    def reading(self, path: str, pinned: Pinned) -> Iterator[None]:
        """A damaged mirror is dropped, and so fetched again at the next try."""
        try:
            yield
        except git.PastLimitError:
            raise
        except git.GitError as error:
            if pinned.repository.git_dir.parent == self.mirrors:
                pinned.repository.discard_if_damaged()
            raise UnavailableError(f"{path}: {error}") from None

    def write(self, pins: Mapping[str, Pinned], tree: Path) -> None:
        """Fill the empty folders that a checkout has for its submodules."""
        for path, pinned in pins.items():
            with self.reading(path, pinned), pinned.repository.staged(pinned.commit, tree / path):
                pass


def of_master(opts: Mapping[str, Any]) -> Submodules:
    return Submodules(Site.of(opts).store / layout.FOLDER, lambda: remote_of(opts))


def of_clone(clone: Path, space: Path) -> Submodules:
    """The clone is only read. What it lacks is fetched into `space`."""
    return Submodules(space / "submodules", lambda: origin_of(clone), clone)


def origin_of(clone: Path) -> git.Remote:
    """As for the bootstrap, a clone without an origin is itself the remote."""
    with contextlib.suppress(git.GitError):
        url = git.run("-C", clone, "config", "remote.origin.url").strip()
        return git.Remote(str(clone / url) if url.startswith(".") else url)
    return git.Remote(str(clone))


def urls(*git_config: str | Path) -> dict[str, str]:
    """Each submodule's URL by its path, from a `git config` command that reads a `.gitmodules`."""
    try:
        listed = git.run(*git_config, "--no-includes", "-z", "--list")
    except git.GitError:
        return {}
    values = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
    names = [key.removesuffix(".path") for key in values if key.endswith(".path")]
    return {values[f"{name}.path"].rstrip("/"): values.get(f"{name}.url", "") for name in names}


def remote_for(url: str, origin: git.Remote) -> git.Remote:
    """Where a submodule is. The site's token and certificates are for the site's server alone."""
    if url.startswith(("./", "../")):
        split = _NETWORK.fullmatch(origin.url) or re.fullmatch("(file://|)(.*)", origin.url)
        assert split
        url = split[1] + posixpath.normpath(posixpath.join(split[2], url))
    if not _NETWORK.fullmatch(url):
        if not url.startswith(("/", "file://")):
            raise SalternError("its URL must be one for HTTPS, SSH or git, or start with ../ or /")
        if _NETWORK.fullmatch(origin.url):
            raise SalternError(
                f"{url} is a local path, but the site's remote is not; push the formula to a server"
            )
    theirs, ours = _SERVER.match(url), _SERVER.match(origin.url)
    if theirs and ours and theirs.groups() == ours.groups():
        # The site's login may stand in its URL.
        url = url if "@" in theirs[0] else ours[0] + url[theirs.end() :]
        return dataclasses.replace(origin, url=url)
    return dataclasses.replace(origin, url=url, user="", password="", ca_file="")
