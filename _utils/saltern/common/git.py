"""Mirrors of remote repositories, and checkouts that never change once they are visible."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from saltern.errors import SalternError

TIMEOUT = 300
# A few kilobytes of nested trees can list billions of files.
MAX_OUTPUT_BYTES = 128 * 2**20
LINK, SUBMODULE = "120000", "160000"
HEADS, TAGS = "refs/heads/", "refs/tags/"

_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
# A git hook hands these down, and they would point our commands at the hook's repository.
_INHERITED = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX|NAMESPACE|.*(OBJECT|QUARANTINE).*)")
# Secrets reach git through the environment, which unlike a command line is private.
_CREDENTIAL_HELPER = (
    '!f() { printf "username=%s\\npassword=%s\\n" "$SALTERN_USER" "$SALTERN_PASSWORD"; }; f'
)
_FETCH = ("-c", "gc.autoDetach=false", "fetch", "-q", "--prune", "--no-tags", "--update-shallow")
# Where git-lfs is installed it would wait for a server. Its pointers are written as they are.
_NO_LFS = ("-c", "filter.lfs.process=", "-c", "filter.lfs.smudge=", "-c", "filter.lfs.required=0")
_PATHS_AT_ONCE = 400
_ASK_PASSPHRASE = '#!/bin/sh\nprintf "%s\\n" "$SALTERN_PASSPHRASE"\n'


class GitError(SalternError):
    """A git command failed."""


class PastLimitError(GitError):
    """A git command was stopped, because it took too long or said too much."""


@dataclass(frozen=True)
class Remote:
    """Where a repository is, and how to log in. A login in an HTTP URL counts too."""

    url: str = field(repr=False)
    user: str = ""
    password: str = field(default="", repr=False)
    private_key: str = ""
    passphrase: str = field(default="", repr=False)
    known_hosts: str = ""
    ca_file: str = ""
    ssl_verify: bool = True
    insecure_auth: bool = False
    proxy: str = field(default="", repr=False)

    def __str__(self) -> str:
        return _LOGIN_IN_URL.sub("", self.url)


class Entry(NamedTuple):
    """One file of a commit."""

    mode: str
    blob: str


class Listing(NamedTuple):
    """What a remote has. `tagged` gives the commit behind each annotated tag's own object."""

    default: str | None
    refs: dict[str, str]
    tagged: dict[str, str]


def run(*args: str | Path, env: Mapping[str, str] | None = None, timeout: float = TIMEOUT) -> str:
    """Run git without a terminal, and return its output."""
    inherited = {key: value for key, value in os.environ.items() if not _INHERITED.fullmatch(key)}
    try:
        process = subprocess.Popen(
            ["git", *args],
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **(env or {})},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise GitError("git is not installed") from None
    with process:
        output, complaint = _outputs(process, timeout)
    if process.returncode:
        text = " ".join(complaint.decode(errors="replace").split())
        raise GitError(_LOGIN_IN_URL.sub("", text)[:1000] or f"git exited {process.returncode}")
    return os.fsdecode(output)


def _outputs(process: "subprocess.Popen[bytes]", timeout: float) -> tuple[bytes, bytes]:
    end = time.monotonic() + timeout
    while True:
        try:
            return process.communicate(timeout=min(1, timeout))
        except subprocess.TimeoutExpired as so_far:
            is_late = time.monotonic() >= end
            if is_late or len(so_far.output or b"") > MAX_OUTPUT_BYTES:
                os.killpg(process.pid, signal.SIGKILL)
                late, large = f"no answer in {timeout:g} s", f"over {MAX_OUTPUT_BYTES >> 20} MiB"
                raise PastLimitError(f"git gave {late if is_late else large}") from None


def ask(remote: Remote, *kinds: str, timeout: float = TIMEOUT) -> Listing:
    """The remote's default branch, and its refs below these prefixes."""
    patterns = [f"{kind}*" for kind in kinds]
    text = _reach(remote, ["ls-remote", "--symref"], ["HEAD", *patterns], timeout)
    default = re.search(r"^ref: refs/heads/(.+)\tHEAD$", text, re.MULTILINE)
    lines = {ref: sha for ref, sha in _refs(text).items() if ref.startswith(kinds)}
    refs = {ref: sha for ref, sha in lines.items() if not ref.endswith("^{}")}
    tagged = {sha: lines[f"{ref}^{{}}"] for ref, sha in refs.items() if f"{ref}^{{}}" in lines}
    return Listing(default[1] if default else None, refs, tagged)


def init_bare(git_dir: Path, like: str) -> None:
    """Make a repository that names its objects as `like` is named: by SHA-1 or by SHA-256."""
    names = ["--object-format=sha256"] if len(like) == 64 else []
    run("init", "--quiet", "--bare", "--template=", *names, git_dir)


@contextlib.contextmanager
def trusting_any_owner() -> Iterator[dict[str, str]]:
    """Yield an environment in which git reads a repository that belongs to another user.

    The master runs as `salt` and the administrator's clone is root's. Git before 2.38 takes
    `safe.directory` from a config file only.
    """
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "git").mkdir()
        Path(folder, "git", "config").write_text("[safe]\ndirectory = *\n")
        yield {"XDG_CONFIG_HOME": folder}


@dataclass(frozen=True)
class Repository:
    """A git directory. To read a clone, give its `.git`. Whoever writes holds a lock."""

    git_dir: Path

    def git(self, *args: str | Path, env: Mapping[str, str] | None = None) -> str:
        return run("--git-dir", self.git_dir, *args, env=env)

    def refs(self, *kinds: str) -> dict[str, str]:
        """What each ref below these prefixes points at."""
        return _refs(self.git("for-each-ref", "--format=%(objectname)\t%(refname)", *kinds))

    def branches(self) -> dict[str, str]:
        """Each branch's commit."""
        return {ref.removeprefix(HEADS): commit for ref, commit in self.refs(HEADS).items()}

    def resolve(self, ref: str) -> str | None:
        """The commit that a branch, a tag or a revision names, if there is one."""
        try:
            found = self.git("rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            return None
        return found.strip()

    def files(self, commit: str) -> dict[str, Entry]:
        """Every file of the commit, by path."""
        lines = re.findall(r"(\d+) \w+ (\w+)\t([^\0]*)\0", self.git("ls-tree", "-rz", commit))
        return {path: Entry(mode, blob) for mode, blob, path in lines}

    @contextlib.contextmanager
    def staged(
        self, commit: str, destination: Path, fill: Callable[[Path], list[str]] | None = None
    ) -> Iterator[Path]:
        """Yield the commit's files in a hidden folder; move it into place if the block succeeds.

        `fill` may put some of the files there first. It returns the paths of the others.
        """
        destination.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".staged-") as scratch:
            tree = Path(scratch, "tree")
            tree.mkdir()
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            git = functools.partial(self.git, *_NO_LFS, "--work-tree", tree, env=index)
            git("read-tree", *([] if fill else ["--reset", "-u"]), commit)
            paths = fill(tree) if fill else []
            for start in range(0, len(paths), _PATHS_AT_ONCE):
                git("checkout-index", "--", *paths[start : start + _PATHS_AT_ONCE])
            yield tree
            tree.rename(destination)

    def checkout(self, commit: str, destination: Path) -> Path:
        """Make the destination hold the commit's files, whole or not at all."""
        if not destination.exists():
            with self.staged(commit, destination):
                pass
        return destination

    def fetch(self, remote: Remote, *, tags: bool = False, timeout: float = TIMEOUT) -> str | None:
        """Make this a mirror of the remote's branches. Return the name of its default branch.

        When nothing is new, this costs one round trip and writes nothing.
        """
        kinds = (HEADS, TAGS) if tags else (HEADS,)
        listing = ask(remote, *kinds, timeout=timeout)
        self.follow(remote, listing, *kinds, timeout=timeout)
        return listing.default

    def follow(
        self, remote: Remote, listing: Listing, *refs: str, timeout: float = TIMEOUT
    ) -> dict[str, str]:
        """Bring these refs, or prefixes of refs, up to date. Return what they point at now."""
        try:
            return self._follow(remote, listing, refs, timeout)
        except GitError as error:
            if isinstance(error, PastLimitError) or not self.discard_if_damaged():
                raise
        return self._follow(remote, listing, refs, timeout)

    def discard_if_damaged(self) -> bool:
        """Remove this mirror if git finds fault with it. Return whether it did."""
        try:
            self.git("fsck", "--no-dangling", "--no-progress")
        except GitError as error:
            if not isinstance(error, PastLimitError):
                shutil.rmtree(self.git_dir, ignore_errors=True)
                return True
        return False

    def _follow(
        self, remote: Remote, listing: Listing, refs: tuple[str, ...], timeout: float
    ) -> dict[str, str]:
        prefixes = tuple(ref for ref in refs if ref.endswith("/"))
        there = {r: sha for r, sha in listing.refs.items() if r in refs or r.startswith(prefixes)}
        sample = next(iter(listing.refs.values()), "")
        # `git init` makes this folder last, and completes what a killed one began.
        if not (self.git_dir / "objects" / "info").exists():
            init_bare(self.git_dir, sample)
        if there == self.refs(*refs):
            return there
        if sample and ("sha256" in self.git("rev-parse", "--show-object-format")) != (
            len(sample) == 64
        ):
            shutil.rmtree(self.git_dir)
            init_bare(self.git_dir, sample)
        # A killed fetch leaves lock files that would stop every later one.
        for lock in self.git_dir.rglob("*.lock"):
            lock.unlink(missing_ok=True)
        patterns = [f"{ref}*" if ref in prefixes else ref for ref in refs]
        specs = [f"+{pattern}:{pattern}" for pattern in patterns]
        _reach(remote, ["--git-dir", str(self.git_dir), *_FETCH], specs, timeout)
        return self.refs(*refs)


def _reach(remote: Remote, command: list[str], refs: list[str], timeout: float) -> str:
    try:
        with _login(remote) as (url, flags, env):
            return run(*flags, *command, "--", url, *refs, env=env, timeout=timeout)
    except GitError as error:
        raise type(error)(f"cannot fetch {remote}: {error}") from None


def _refs(listing: str) -> dict[str, str]:
    pairs = (line.split("\t") for line in listing.split("\n") if "\t" in line)
    return {ref: sha for sha, ref in pairs if not sha.startswith("ref:")}


@contextlib.contextmanager
def _login(remote: Remote) -> Iterator[tuple[str, list[str], dict[str, str]]]:
    """Yield the URL without its secret, and the flags and environment that log in."""
    if remote.url.startswith(("http://", "https://")):
        yield (str(remote), *_http_login(remote))
    elif remote.url.startswith(("/", "file://")):
        with trusting_any_owner() as env:
            yield remote.url, [], env
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield remote.url, [], _ssh_login(remote, Path(scratch))


def _http_login(remote: Remote) -> tuple[list[str], dict[str, str]]:
    user, password = remote.user, remote.password
    if password and remote.url.startswith("http://") and not remote.insecure_auth:
        raise GitError("plain http would expose the password; use https, or set insecure_auth")
    if in_url := _LOGIN_IN_URL.search(remote.url):
        name, _, secret = in_url[0][:-1].partition(":")
        user, password = user or unquote(name), password or unquote(secret)
    flags, env = [], {}
    if user or password:
        flags = ["-c", "credential.helper=", "-c", f"credential.helper={_CREDENTIAL_HELPER}"]
        env = {"SALTERN_USER": user or "oauth2", "SALTERN_PASSWORD": password}
    transport = {
        "GIT_SSL_CAINFO": remote.ca_file,
        "GIT_SSL_NO_VERIFY": "" if remote.ssl_verify else "1",
        **dict.fromkeys(("http_proxy", "https_proxy"), remote.proxy),
    }
    return flags, env | {name: value for name, value in transport.items() if value}


def _ssh_login(remote: Remote, scratch: Path) -> dict[str, str]:
    ssh = ["ssh", "-o", "StrictHostKeyChecking=yes", "-o", "ConnectTimeout=30"]
    env = {}
    if remote.private_key:
        ssh += ["-o", "IdentitiesOnly=yes", "-i", remote.private_key]
    if remote.known_hosts:
        ssh += ["-o", f'UserKnownHostsFile="{remote.known_hosts}"']
    if remote.passphrase:
        ask = scratch / "passphrase"
        ask.write_text(_ASK_PASSPHRASE)
        ask.chmod(0o700)
        ssh += ["-o", "PreferredAuthentications=publickey"]
        env = {"SSH_ASKPASS": str(ask), "DISPLAY": "none", "SALTERN_PASSPHRASE": remote.passphrase}
    else:
        ssh += ["-o", "BatchMode=yes"]
    return {**env, "GIT_SSH_COMMAND": shlex.join(ssh)}
