"""The working tree as a git repository, so that tests see edits that are not committed yet."""

import shutil
import subprocess

from support import REPO

AUTHOR = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]


def git(folder, *args):
    done = subprocess.run(["git", "-C", folder, *AUTHOR, *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commit_all(folder, message="A change"):
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", message)


def snapshot(folder):
    """Make the folder a repository with one commit on `main`, and return it."""
    names = git(REPO, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in names.split("\0")[:-1]:
        if (REPO / name).is_symlink() or (REPO / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, folder / name, follow_symlinks=False)
    git(folder, "init", "--quiet", "--initial-branch=main")
    commit_all(folder, "A release")
    return folder
