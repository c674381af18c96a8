"""A checkout holds what git would write, and shares what another checkout has."""

import subprocess
from pathlib import Path

import pytest

from support.repository import git

pytestmark = pytest.mark.one_salt

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"
LFS = "*.bin filter=lfs diff=lfs merge=lfs -text\n"


def test_shared_and_changed_files(deployment):
    files = {"states/top.sls": "base: {}", "README.md": None, "states/link": Path("top.sls")}
    deployment.author.push("a", files | {"states/-new größe": "new"})
    deployment.author.push("b", start="origin/a")
    git(deployment.author.folder, "update-index", "--chmod=+x", "states/salt/init.sls")
    git(deployment.author.folder, "commit", "-qm", "Executable")
    git(deployment.author.folder, "push", "-q", "origin", "HEAD:refs/heads/b")
    deployment.author.push("crlf", {".gitattributes": "*.sls text eol=crlf"})
    deployment.refresh()

    def same(path, *envs):
        return len({(deployment.envs / env / path).stat().st_ino for env in envs}) == 1

    assert same("states/salt/master.sls", "base", "a", "b")
    assert same("states/-new größe", "a", "b")
    assert not same("states/salt/init.sls", "a", "b")
    assert b"\r\n" in (deployment.envs / "crlf/states/salt/master.sls").read_bytes()
    for env in "base", "a", "b":
        commit = deployment.site.deployed()[env]
        git(deployment.author.folder, "checkout", "-qf", commit)
        ours = ["-x.git", "-x.states", "-x.pillar", "-x.saltern-seal", "--no-dereference"]
        command = ["diff", "-r", *ours, deployment.author.folder, f"{deployment.envs / env}/"]
        assert subprocess.run(command, capture_output=True, text=True).stdout == ""


@pytest.mark.parametrize("has_lfs", [False, True])
def test_files_in_lfs_are_refused_by_name(deployment, monkeypatch, has_lfs):
    deployment.author.push("docs", {".gitattributes": LFS, "docs/film.bin": POINTER})
    deployment.author.push("app", {".gitattributes": LFS, "states/app/big.bin": POINTER})
    if has_lfs:
        # What `git lfs install` writes, with a program that tells if it was run.
        program, config = f"touch '{deployment.root}/run'; false", deployment.root / "gitconfig"
        for key, value in {"process": program, "smudge": program, "required": "true"}.items():
            git(deployment.root, "config", "-f", config, f"filter.lfs.{key}", value)
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    report = deployment.refresh()
    assert report["refused"]["app"].startswith("states/app/big.bin: files in Git LFS")
    assert report["changes"].keys() == {"docs"}
    assert not (deployment.root / "run").exists()
