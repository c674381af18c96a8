"""Git repositories for tests to push to."""

import shutil
import subprocess
from pathlib import Path

from support import REPO, write_tree


def git(folder, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    done = subprocess.run(
        ["git", "-C", folder, *identity, *args], capture_output=True, text=True, errors="replace"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def commit_all(folder, message="A change"):
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", message)


def snapshot(folder, *, as_released=False):
    """A new repository whose branch main holds this one's files, committed or not.

    Unless it is `as_released`, it leaves the tests out and shares our build of the simulator.
    """
    for name in git(REPO, "ls-files", "-zco", "--exclude-standard").split("\0")[:-1]:
        source, copy = REPO / name, folder / name
        if as_released or not name.startswith("test/") or name.startswith("test/simulator/"):
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink() or source.is_file():
                shutil.copy(source, copy, follow_symlinks=False)
    if not as_released:
        (REPO / ".build").mkdir(exist_ok=True)
        (folder / ".build").symlink_to(REPO / ".build")
    git(folder, "init", "-q", "-b", "main")
    commit_all(folder, "A release")
    return folder


def released(folder, commit):
    """A new repository whose branch main is a commit of this one's history."""
    git(folder.parent, "init", "-q", "-b", "main", folder)
    git(folder, "fetch", "-q", REPO, commit)
    git(folder, "reset", "-q", "--hard", commit)
    (REPO / ".build").mkdir(exist_ok=True)
    (folder / ".build").symlink_to(REPO / ".build")
    return folder


class Author:
    """Someone with a clone of the remote."""

    def __init__(self, remote, folder):
        self.folder = folder
        git(folder.parent, "clone", "-q", remote, folder)

    def push(self, branch, files=None, *, start=None):
        """Commit {path: text, a Path to link to, or None to remove}. Return the commit.

        The commit goes on top of `start`: by default the branch, or main if the branch is new.
        """
        known = git(self.folder, "for-each-ref", f"refs/remotes/origin/{branch}").endswith(branch)
        start = start or f"origin/{branch if known else 'main'}"
        git(self.folder, "checkout", "-qf", "--detach", start)
        for name, content in (files or {}).items():
            path = self.folder / name
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(content)
            elif content is not None:
                write_tree(self.folder, {name: content})
        git(self.folder, "add", "-Af")
        git(self.folder, "commit", "-q", "--allow-empty", "-m", "Change")
        git(self.folder, "push", "-qf", "origin", f"HEAD:refs/heads/{branch}")
        return git(self.folder, "rev-parse", "HEAD")

    def delete(self, branch):
        git(self.folder, "push", "-q", "origin", f":refs/heads/{branch}")
