"""How a refresh's time and disk grow with the links in a commit and with the branches."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from saltern.deploy.checks import links, validate
from support import write_tree
from support.deploy import Deployment, make_remote
from support.repository import git

FILES, FILE_BYTES = 2000, 20_000


def cpu_seconds():
    return sum(os.times()[:4])


def megabytes(folder):
    """Hard links count once."""
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) / 1024


def check_links(tree, count):
    files = {f"states/formula_{n}/init.sls": "" for n in range(count)}
    aliases = [f"states/alias_{n}" for n in range(count)]
    write_tree(tree, files)
    for n, alias in enumerate(aliases):
        (tree / alias).symlink_to(f"formula_{n}")
    start = time.process_time()
    assert not list(links.problems(tree, aliases, [*files, *aliases], validate.MAX_FILES))
    return time.process_time() - start


def serve_branches(root, count):
    """The CPU time of the first refresh of these branches, and the disk that they add."""
    root.mkdir()
    make_remote(root)
    deployment = Deployment(root)
    files = {f"states/f{n // 20}/files/{n}": os.urandom(FILE_BYTES) for n in range(FILES)}
    deployment.author.push("main", files)
    deployment.refresh()
    copy, clone = megabytes(deployment.site.checkouts), deployment.author.folder
    for n in range(count):
        git(clone, "add", write_tree(clone, {"states/branch.sls": f"# {n}"}) / "states/branch.sls")
        commit = git(clone, "commit-tree", "-p", "HEAD", "-m", "Change", git(clone, "write-tree"))
        git(clone, "branch", f"feature/{n}", commit)
    git(clone, "push", "-q", "origin", "refs/heads/feature/*:refs/heads/feature/*")
    start = cpu_seconds()
    assert len(deployment.refresh()["changes"]) == count
    return cpu_seconds() - start, megabytes(deployment.site.checkouts) - copy, copy * count


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for count in 1000, 10_000:
            seconds = check_links(Path(scratch, f"links{count}"), count)
            print(f"{count:6} links to folders  {seconds:6.2f} s CPU")
        for count in 20, 200:
            seconds, used, copies = serve_branches(Path(scratch, f"branches{count}"), count)
            print(
                f"{count:6} branches  {seconds:6.1f} s CPU {used:5.0f} MB, copies {copies:.0f} MB"
            )


if __name__ == "__main__":
    main()
