"""No side branch holds up base, and which branches and tags are served."""

import shutil
import subprocess
import threading

import pytest

from saltern import master
from saltern.common import git as library
from saltern.deploy import branches, refresh
from saltern.deploy.checks import top_files
from support import eventually
from support.deploy import Deployment
from support.repository import commit_all, git

pytestmark = pytest.mark.one_salt

LOOP = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
ENDLESS = {
    "loop": ("states/top.sls", LOOP, "within 0.5 seconds"),
    "power": ("pillar/top.sls", "{{ 9 ** (9 ** 9) }}", "within 0.5 seconds"),
    "memory": ("pillar/tower.sls", "{% set n = 10 ** 10 %}{{ 'x' * n }}", "within 1 GiB"),
}


def ref(deployment, name, target="main"):
    git(deployment.origin, "update-ref", f"refs/{name}", target)


def tree(deployment, lines):
    command = ["git", "-C", deployment.origin, "mktree"]
    return subprocess.check_output(command, input="\n".join(lines), text=True).strip()


def commit_with(deployment, entry):
    root = tree(deployment, [*git(deployment.origin, "ls-tree", "main").splitlines(), entry])
    return git(deployment.origin, "commit-tree", "-m", "Odd", root)


def test_a_top_file_that_never_ends_is_refused(deployment, monkeypatch):
    monkeypatch.setattr(top_files, "DEADLINE_SECONDS", 0.5)
    for branch, (name, text, _) in ENDLESS.items():
        deployment.author.push(branch, {name: text})
    commit = deployment.author.push("main", {"states/a.sls": ""})
    report = deployment.refresh()
    assert report["result"]
    assert deployment.site.deployed() == {"base": commit}
    for branch, (name, _, limit) in ENDLESS.items():
        assert report["refused"][branch].startswith(f"{name}: it does not render {limit}")


def test_base_moves_while_a_side_branch_is_judged(deployment, monkeypatch):
    deployment.author.push("slow")
    deployment.refresh()
    judging, pushed = threading.Event(), []

    def gate(_, env, *__):
        if env == "slow":
            pushed.append(deployment.author.push("main", {"states/a.sls": ""}))
            eventually(lambda: deployment.site.deployed()["base"] in pushed, 60)
            judging.set()

    monkeypatch.setattr(master, "_gate", gate)
    monkeypatch.setattr(refresh, "BASE_WAIT_SECONDS", 0.2)
    deployment.opts["saltern.gate"] = True
    deployment.author.push("slow", {"pillar/a.sls": ""})
    assert deployment.refresh()["changes"].keys() == {"base", "slow"}
    assert judging.is_set()


def test_commits_that_git_cannot_write_or_list_fail_only_themselves(deployment, monkeypatch):
    monkeypatch.setattr(library, "MAX_OUTPUT_BYTES", 2**20)
    blob = git(deployment.origin, "rev-parse", "main:README.md")
    ref(deployment, "heads/long", commit_with(deployment, f"100644 blob {blob}\t{'x' * 300}"))
    entry = f"100644 blob {blob}"
    for _ in range(10):
        entry = "040000 tree " + tree(deployment, [f"{entry}\t{n}" for n in range(10)])
    ref(deployment, "heads/bomb", commit_with(deployment, f"{entry}\tbomb"))
    ref(deployment, "tags/a-file", blob)
    deployment.author.push("sound")
    report = deployment.refresh()
    assert report["result"], report
    assert report["refused"].keys() == {"long", "bomb", "a-file"}
    assert "over 1 MiB" in report["refused"]["bomb"]
    assert deployment.site.deployed().keys() == {"base", "sound"}


def test_a_ref_that_cannot_be_fetched_stops_no_other(deployment):
    commit = deployment.author.push("main", {"states/a.sls": ""})
    deployment.author.push("sound")
    git(deployment.origin, "pack-refs", "--all")
    with (deployment.origin / "packed-refs").open("a") as refs:
        refs.write(f"{commit} refs/heads/{'z' * 300}\n")
    assert "cannot fetch" in deployment.refresh()["error"]
    assert deployment.site.deployed()["base"] == commit
    assert "sound" in deployment.site.deployed()


def test_past_the_limit_the_newcomer_is_skipped(deployment, monkeypatch):
    monkeypatch.setattr(branches, "MAX_ENVIRONMENTS", 3)
    for name in "heads/y", "heads/z", "tags/v1", "tags/v2", "tags/v3":
        ref(deployment, name)
    deployment.refresh()
    ref(deployment, "heads/a")
    ref(deployment, "tags/v0")
    report = deployment.refresh()
    assert report["changes"] == {}
    assert "repo:branches" in report["skipped"]["a"]
    assert "repo:tags" in report["skipped"]["v0"]


def test_names_that_salt_reads_as_something_else_are_skipped(deployment):
    misread = ["1.10", "1.1", "42", "010", "0x1F", "0", "yes", "null", "None", "False"]
    for name in [*misread, "v1.10", "1.2.3", "2024-01-01"]:
        ref(deployment, f"heads/{name}")
    skipped = deployment.refresh()["skipped"]
    assert sorted(skipped) == sorted(misread)
    assert skipped["1.10"].startswith("Salt reads saltenv=1.10 as 1.1")
    deployment.configure(**{"saltern.branches": ["*", "1.10"]})
    assert deployment.refresh()["changes"].keys() == {"1.10"}
    # As one that an earlier release has served, it stays.
    deployment.configure(**{"saltern.branches": ["*"]})
    assert deployment.refresh()["changes"] == {}


def test_tags_come_move_and_go(deployment):
    first, second = deployment.site.deployed()["base"], deployment.author.push("main")
    git(deployment.origin, "tag", "v1.0", first)
    git(deployment.origin, "tag", "-m", "Annotated", "v2.0", second)
    deployment.refresh()
    assert deployment.site.deployed() == {"base": second, "v1.0": first, "v2.0": second}
    assert deployment.status()["environments"]["v2.0"]["tag"] == "v2.0"
    assert deployment.refresh()["changes"] == {}
    git(deployment.origin, "tag", "-f", "v1.0", second)
    git(deployment.origin, "tag", "-d", "v2.0")
    deployment.refresh()
    assert deployment.site.deployed() == {"base": second, "v1.0": second}


@pytest.mark.parametrize(
    ("options", "served"),
    [
        ({"saltern.tags": ["v*"]}, {"dev", "v1"}),
        ({"saltern.tags": "v*, try"}, {"dev", "v1", "try"}),
        ({"saltern.tags": []}, {"dev"}),
        ({"saltern.tags": False}, {"dev"}),
        ({"saltern.branches": ["dev", "v*"]}, {"dev"}),
        ({"saltern.branches": ["base"], "saltern.tags": ["*"]}, {"v1", "try"}),
    ],
)
def test_the_setting_chooses_the_tags(deployment, options, served):
    for name in "heads/dev", "tags/v1", "tags/try":
        ref(deployment, name)
    deployment.configure(**options)
    assert deployment.refresh()["changes"].keys() == served


def test_a_name_stays_with_the_ref_that_had_it_first(deployment):
    old = deployment.site.deployed()["base"]
    for name in "tags/v1", "heads/dev", "heads/team/x":
        ref(deployment, name)
    deployment.refresh()
    new = deployment.author.push("main")
    clashes = ["heads/v1", "tags/dev/states/x", "tags/team", "tags/base"]
    for name in clashes:
        ref(deployment, name, new)
    report = deployment.refresh()
    assert sorted(report["skipped"]) == ["base", "dev/states/x", "team", "v1"]
    assert report["skipped"]["v1"] == "collides with the environment v1, which is the tag 'v1'"
    assert deployment.site.deployed() == {"base": new, "v1": old, "dev": old, "team/x": old}


def test_a_repository_of_sha256(deployed_once, tmp_path):
    seed = shutil.copytree(deployed_once / "seed", tmp_path / "seed", symlinks=True)
    shutil.rmtree(seed / ".git")
    git(seed, "init", "-q", "-b", "main", "--object-format=sha256")
    commit_all(seed)
    git(tmp_path, "clone", "-q", "--bare", seed, "origin.git")
    deployment = Deployment(tmp_path)
    # As an earlier release has left it.
    library.init_bare(deployment.site.mirror.git_dir, like="")
    dev = deployment.author.push("dev", {"states/a.sls": "one"})
    assert deployment.refresh()["result"]
    assert deployment.site.deployed() == {"base": git(seed, "rev-parse", "HEAD"), "dev": dev}
    assert (len(dev), (deployment.envs / "dev/states/a.sls").read_text()) == (64, "one")
