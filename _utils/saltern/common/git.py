"""Mirrors of remote repositories, and checkouts that never change once they are visible."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from saltern.errors import SalternError

TIMEOUT = 300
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
_ASK_PASSPHRASE = '#!/bin/sh\nprintf "%s\\n" "$SALTERN_PASSPHRASE"\n'


class GitError(SalternError):
    """A git command failed."""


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
        try:
            output, complaint = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise GitError(f"git gave no answer in {timeout:g} s") from None
    if process.returncode:
        text = " ".join(complaint.decode(errors="replace").split())
        raise GitError(_LOGIN_IN_URL.sub("", text)[:1000] or f"git exited {process.returncode}")
    return os.fsdecode(output)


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
    def staged(self, commit: str, destination: Path) -> Iterator[Path]:
        """Yield the commit's files in a hidden folder; move it into place if the block succeeds."""
        destination.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".staged-") as scratch:
            tree = Path(scratch, "tree")
            tree.mkdir()
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.git("--work-tree", tree, "read-tree", "--reset", "-u", commit, env=index)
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
        # `git init` makes this folder last, and completes what a killed one began.
        if not (self.git_dir / "objects" / "info").exists():
            run("init", "--quiet", "--bare", "--template=", self.git_dir)
        kinds = (HEADS, TAGS) if tags else (HEADS,)
        try:
            with _login(remote) as (url, flags, env):
                git = ["--git-dir", str(self.git_dir), *flags]
                ask = ["ls-remote", "--symref", "--", url, "HEAD", *(f"{kind}*" for kind in kinds)]
                listing = run(*git, *ask, env=env, timeout=timeout)
                there = {ref: sha for ref, sha in _refs(listing).items() if ref.startswith(kinds)}
                if there != self.refs(*kinds):
                    # A killed fetch leaves lock files that would stop every later one.
                    for lock in self.git_dir.rglob("*.lock"):
                        lock.unlink(missing_ok=True)
                    specs = [f"+{kind}*:{kind}*" for kind in kinds]
                    run(*git, *_FETCH, "--", url, *specs, env=env, timeout=timeout)
        except GitError as error:
            raise GitError(f"cannot fetch {remote}: {error}") from None
        default = re.search(r"^ref: refs/heads/(.+)\tHEAD$", listing, re.MULTILINE)
        return default[1] if default else None


def _refs(listing: str) -> dict[str, str]:
    pairs = (line.split("\t") for line in listing.split("\n") if "\t" in line)
    return {ref: sha for sha, ref in pairs if not sha.startswith("ref:") and ref[-3:] != "^{}"}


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
