import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from saltern.common import disk
from saltern.deploy import bus, checkouts, code
from saltern.deploy.ledger import Ledger
from support import REPO, write_tree
from support.repository import git


def test_branches_come_move_and_go(deployment):
    first = deployment.author.push("feature/x", {"states/a.sls": "one"})
    assert deployment.refresh()["changes"] == {"feature/x": {"old": None, "new": first}}
    assert (deployment.envs / "feature/x/states/a.sls").read_text() == "one"
    assert not (deployment.envs / "base/states/a.sls").exists()

    forced = deployment.author.push("feature/x", {"states/b.sls": "two"}, start="origin/main")
    assert deployment.refresh()["changes"] == {"feature/x": {"old": first, "new": forced}}
    assert not (deployment.envs / "feature/x/states/a.sls").exists()

    deployment.author.delete("feature/x")
    parent = deployment.author.push("feature")
    assert deployment.refresh()["changes"] == {
        "feature/x": {"old": forced, "new": None},
        "feature": {"old": None, "new": parent},
    }
    assert sorted(deployment.site.deployed()) == ["base", "feature"]


def test_nothing_new_touches_no_checkout(deployment):
    def state():
        paths = [*deployment.site.checkouts.rglob("*"), deployment.envs / "base"]
        return {path: path.lstat().st_ctime_ns for path in paths}

    before = state()
    assert deployment.refresh() == {"result": True, "changes": {}}
    assert state() == before


def test_dry_run_switches_nothing(deployment):
    before = deployment.site.deployed()
    commit = deployment.author.push("main", {"states/a.sls": ""})
    assert deployment.refresh(test=True)["changes"] == {
        "base": {"old": before["base"], "new": commit}
    }
    assert deployment.site.deployed() == before


def test_base_follows_the_default_branch_of_the_remote(deployment):
    old = deployment.site.deployed()["base"]
    new = deployment.author.push("trunk")
    git(deployment.origin, "symbolic-ref", "HEAD", "refs/heads/trunk")
    deployment.refresh()
    assert deployment.site.deployed() == {"base": new, "main": old}


def test_allow_list_narrows_but_keeps_base(deployment):
    for branch in ("release/1", "scratch", "2024"):
        deployment.author.push(branch)
    deployment.refresh()
    deployment.opts["saltern.branches"] = ["release/*", 2024]
    deployment.refresh()
    assert sorted(deployment.site.deployed()) == ["2024", "base", "release/1"]


def test_names_that_cannot_be_environments_are_reported(deployment):
    unfit = ["base", "__env__", "a$(id)", "a;b", "{{x}}", "a,b", "-rf", "x" * 210]
    for branch in [*unfit, "größe", "v1.2+3"]:
        git(deployment.origin, "update-ref", f"refs/heads/{branch}", "main")
    git(deployment.origin, "update-ref", b"refs/heads/\xff", "main")
    report = deployment.refresh()
    assert report["result"]
    assert sorted(report["skipped"]) == sorted([*unfit, "\\udcff"])
    assert sorted(deployment.site.deployed()) == ["base", "größe", "v1.2+3"]
    assert deployment.status()["skipped"] == report["skipped"]


def test_branch_below_base_cannot_write_into_it(deployment):
    deployment.author.push("base/states/x")
    assert "collides" in deployment.refresh()["skipped"]["base/states/x"]
    assert not (deployment.envs / "base/states/x").exists()


@pytest.mark.parametrize("fault", ["unreachable", "emptied"])
def test_bad_remote_loses_nothing(deployment, fault):
    deployment.author.push("dev")
    deployment.refresh()
    before = deployment.site.deployed()
    deployment.origin.rename(deployment.root / "away")
    if fault == "emptied":
        git(deployment.root, "init", "-q", "--bare", "origin.git")
    report = deployment.refresh()
    assert not report["result"]
    assert deployment.site.deployed() == before
    assert f"the last refresh failed: {report['error']}" in deployment.status()["problems"]


def test_full_disk_switches_nothing_and_heals(deployment, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = deployment.site.deployed()
    commit = deployment.author.push("main", {"states/a.sls": ""})
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_room)
        assert "No space left" in deployment.refresh()["error"]
    assert deployment.site.deployed() == before
    assert deployment.refresh()["changes"]["base"]["new"] == commit


@pytest.mark.parametrize("step", ["validate.file_problems", "bus.clear_file_lists"])
def test_next_refresh_completes_a_killed_one(deployment, step):
    commit = deployment.author.push("main", {"pillar/a.sls": "a: 1"})
    cached = deployment.root / "var/cache/salt/master/file_lists/roots/base.p"
    cached.parent.mkdir(parents=True)
    cached.touch()
    script = (
        "import os, sys; from saltern import master; from saltern.deploy import bus\n"
        "from saltern.deploy.checks import validate\n"
        f"{step} = lambda *_: os.kill(os.getpid(), 9)\n"
        "master.refresh_as_master(sys.argv[1], False, False)"
    )
    killed = subprocess.run(
        [sys.executable, "-c", script, deployment.root / "master"], cwd=REPO / "_utils"
    )
    assert killed.returncode == -signal.SIGKILL
    assert (deployment.envs / "base/states/top.sls").exists()
    (deployment.site.mirror.git_dir / "refs/heads/dev.lock").touch()
    deployment.author.push("dev")

    assert deployment.refresh()["result"]
    assert deployment.site.deployed()["base"] == commit
    assert "dev" in deployment.site.deployed()
    assert not cached.exists()
    assert not list(deployment.site.checkouts.glob(".*"))


def test_second_refresh_waits_for_the_first(deployment):
    commit = deployment.author.push("dev")
    with ThreadPoolExecutor() as pool:
        with disk.locked(deployment.site.store / "refresh.lock"):
            runs = [pool.submit(deployment.refresh) for _ in range(2)]
            assert "dev" not in deployment.site.deployed()
        reports = [run.result() for run in runs]
    assert all(report["result"] for report in reports)
    assert sorted(len(report["changes"]) for report in reports) == [0, 1]
    assert deployment.site.deployed()["dev"] == commit


def test_folder_in_the_way_is_never_overwritten(deployment):
    (deployment.envs / "dev").mkdir()
    (deployment.envs / "dev/mine").write_text("mine")
    deployment.author.push("dev")
    deployment.author.push("other")
    assert "is in the way" in deployment.refresh()["error"]
    assert (deployment.envs / "dev/mine").read_text() == "mine"
    assert "other" in deployment.site.deployed()


def test_old_checkout_stays_for_running_compiles_then_goes(deployment, monkeypatch):
    old = deployment.site.checkouts / deployment.site.deployed()["base"]
    deployment.author.push("main")
    deployment.refresh()
    assert old.exists()
    monkeypatch.setattr(checkouts, "GRACE_SECONDS", 0)
    deployment.refresh()
    assert not old.exists()
    assert (deployment.envs / "base/states/top.sls").exists()


def test_pillar_is_refreshed_only_where_it_may_have_changed(deployment, monkeypatch):
    asked = []
    monkeypatch.setattr(bus, "refresh_pillar", lambda _, envs: asked.append([*envs]) or set())
    deployment.refresh()
    asked.clear()
    deployment.author.push("main", {"states/a.sls": "", "README.md": "x"})
    deployment.refresh()
    assert asked == []
    deployment.author.push("main", {"pillar/a.sls": "a: 1"})
    deployment.refresh()
    assert asked == [["base"]]
    assert Ledger.load(deployment.site).stale_pillar == []


@pytest.mark.one_salt
@pytest.mark.parametrize(
    "reader",
    [
        "{% import_yaml '../../states/app.yaml' as app %}app: {{ app | json }}",
        "app: {{ salt['cp.get_file_str']('salt://app.yaml') | json }}",
        Path("../../states/app.yaml"),
    ],
)
def test_pillar_that_reads_from_states_is_refreshed_with_them(deployment, monkeypatch, reader):
    deployment.author.push("main", {"pillar/site/web1.sls": reader, "states/app.yaml": "a: 1"})
    asked = []
    monkeypatch.setattr(bus, "refresh_pillar", lambda _, envs: asked.append([*envs]) or set())
    deployment.refresh()
    deployment.author.push("main", {"states/app.yaml": "a: 2"})
    deployment.refresh()
    assert asked == [["base"], ["base"]]


@pytest.mark.one_salt
@pytest.mark.parametrize("file", ["states/app.yaml", "docs/hosts.yaml"])
def test_the_gate_sees_any_file_that_pillar_reads(deployment, file):
    reader = f"app: !include ../../{file}"
    deployment.author.push("main", {"pillar/site/web1.sls": reader, file: "a: 1"})
    deployment.refresh()
    deployment.as_bootstrapped()
    deployment.configure(**{"saltern.gate": True})
    write_tree(deployment.root / "etc/salt/pki/master/minions", {"web1": "a key"})
    deployment.author.push("main", {file: "a: ["})
    assert f"web1: {file}:1" in deployment.refresh()["refused"]["base"]


def test_master_code_comes_from_base_alone(deployment):
    before = code.selected(deployment.site)
    deployment.author.push("dev", {"_runners/mine.py": "def x(): return 1"})
    deployment.author.push("main", {"states/a.sls": ""})
    deployment.refresh()
    assert code.selected(deployment.site) == before

    deployment.author.push("main", start="origin/dev")
    deployment.refresh()
    assert (deployment.site.code / code.selected(deployment.site) / "_runners/mine.py").exists()
    assert not (deployment.site.code / before / "_runners/mine.py").exists()


def test_code_that_could_not_deploy_its_own_fix_is_refused(deployment):
    before = deployment.site.deployed(), code.selected(deployment.site)
    deployment.author.push("main", {"_utils/saltern/master.py": "import no_such_module"})
    assert "saltern.refresh would not load" in deployment.refresh()["refused"]["base"]
    assert (deployment.site.deployed(), code.selected(deployment.site)) == before


def test_damaged_ledger_is_started_afresh(deployment):
    (deployment.site.store / "ledger.json").write_text("{")
    commit = deployment.author.push("dev")
    assert deployment.refresh()["changes"] == {"dev": {"old": None, "new": commit}}
