"""Whatever happens to the store, minions get only `_errors` until a refresh mends it."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from saltern.deploy import code
from saltern.deploy.ledger import Ledger
from saltern.deploy.repair import seals
from support.repository import git

# Through Salt's loader and in a fresh process, which knows only the master's config.
CALLS = """
import json, sys
import salt.config, salt.loader
opts = salt.config.master_config(sys.argv[1])
runners = salt.loader.runner(opts, utils=salt.loader.utils(opts))
answers = [runners["pillar.show_pillar"]("web1")]
answers += [runners[name]() for name in sys.argv[2:]]
json.dump(answers, sys.stdout)
"""


def fresh_master(deployment, *runners):
    command = [sys.executable, "-c", CALLS, deployment.opts["conf_file"], *runners]
    done = subprocess.run(command, capture_output=True, text=True, cwd="/")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def overwrite(file):
    file.chmod(0o644)
    file.write_bytes(b"\xff" * file.stat().st_size)


def overwrite_unseen(file):
    was = file.stat()
    overwrite(file)
    os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))


def objects(site):
    return [path for path in (site.mirror.git_dir / "objects").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "lost",
    [
        ".store/code",
        ".store",
        pytest.param(".store/master.d", marks=pytest.mark.one_salt),
        pytest.param(".", marks=pytest.mark.one_salt),
    ],
)
def test_a_master_that_starts_without_its_code_fails_closed_and_repairs_itself(deployment, lost):
    deployment.as_bootstrapped()
    deployment.author.push("main", {"pillar/site/web1.sls": "v: 1"})
    deployment.refresh()
    shutil.rmtree(deployment.envs / lost)
    pillar, status, report = fresh_master(deployment, "saltern.status", "saltern.refresh")
    assert list(pillar) == ["_errors"]
    assert "the master's code is missing" in str(pillar)
    assert "the store is damaged" in str(status["problems"])
    assert report["result"], report
    (pillar,) = fresh_master(deployment)
    assert (pillar["v"], pillar.get("_errors")) == (1, None)


CHECKOUT_FAULTS = {
    "a file is deleted": lambda envs: (envs / "base/pillar/site/web1.sls").unlink(),
    "a file is emptied": lambda envs: (envs / "base/pillar/site/web1.sls").write_text(""),
    "a file is edited": lambda envs: (envs / "base/pillar/site/web1.sls").write_text("v: 2"),
    "a state is deleted": lambda envs: (envs / "base/states/top.sls").unlink(),
    "the seal is overwritten": lambda envs: overwrite(envs / "base" / seals.NAME),
    "the link is deleted": lambda envs: (envs / "base").unlink(),
    "all checkouts are deleted": lambda envs: shutil.rmtree(envs / ".store/checkouts"),
    "a module is deleted": lambda envs: next(envs.glob(".store/code/*/_tops/reclass.py")).unlink(),
}


@pytest.mark.one_salt
def test_damage_gives_errors_and_is_mended_without_the_remote(deployment, monkeypatch):
    monkeypatch.setattr(seals, "REST", 0)
    deployment.author.push("main", {"pillar/site/web1.sls": "v: 1"})
    deployment.author.push("dev", {"states/a.sls": ""})
    deployment.refresh()
    deployment.as_bootstrapped()
    deployment.origin.rename(deployment.root / "away")
    whole, served = deployment.pillar("web1"), deployment.site.deployed()
    assert whole["v"] == 1
    for name, fault in CHECKOUT_FAULTS.items():
        fault(deployment.envs)
        assert list(deployment.pillar("web1")) == ["_errors"], name
        assert deployment.refresh()["repaired"], name
        assert deployment.pillar("web1") == whole, name
        assert (deployment.envs / "dev/pillar/site/web1.sls").read_text() == "v: 1", name
        assert deployment.site.deployed() == served
        assert "base" in Ledger.load(deployment.site).stale_pillar


@pytest.mark.one_salt
def test_a_file_that_an_editor_leaves_is_no_damage(deployment):
    (deployment.envs / "base/pillar/.top.sls.swp").touch()
    assert deployment.refresh() == {"result": True, "changes": {}}


@pytest.mark.one_salt
def test_a_lost_checkout_comes_back_as_the_last_good_commit(deployment):
    good = deployment.site.deployed()["base"]
    deployment.author.push("main", {"states/top.sls": "base: ["})
    deployment.refresh()
    shutil.rmtree(deployment.site.store)
    assert "states/top.sls" in deployment.refresh()["refused"]["base"]
    assert deployment.site.deployed()["base"] == good
    assert (deployment.envs / "base/states/top.sls").exists()


@pytest.mark.one_salt
def test_what_an_earlier_release_made_is_sealed_without_a_word(deployment):
    site = deployment.site
    folders = [deployment.envs / "base", site.code / code.selected(site), site.mirror.git_dir]
    for folder in folders:
        (folder / seals.NAME).unlink()
    assert deployment.refresh() == {"result": True, "changes": {}}
    assert all(map(seals.is_sealed, folders))


@pytest.mark.one_salt
def test_a_master_that_ran_without_its_code_is_restarted(deployment):
    site = deployment.site
    with code.marked_running(site, {"module_dirs": [site.code / code.selected(site)]}):
        shutil.rmtree(site.code)
        assert deployment.refresh()["restart"]
    assert site.restart_request.exists()


@pytest.mark.one_salt
@pytest.mark.parametrize("name", ["ledger.json", "running.json", "master.d/code.conf"])
def test_a_damaged_record_is_written_again(deployment, name):
    site, before = deployment.site, code.selected(deployment.site)
    with code.marked_running(site, {"module_dirs": []}):
        overwrite(site.store / name)
        assert deployment.refresh()["result"]
    assert code.selected(site) == before


MIRROR_FAULTS = {
    "objects overwritten": lambda site: [*map(overwrite, objects(site))],
    "objects deleted": lambda site: [*map(os.unlink, objects(site))],
    "config": lambda site: overwrite(site.mirror.git_dir / "config"),
    "head": lambda site: (site.mirror.git_dir / "HEAD").unlink(),
    "ref": lambda site: overwrite(site.mirror.git_dir / "refs/heads/main"),
    "a failing disk": lambda site: [*map(overwrite_unseen, objects(site))],
}


@pytest.mark.one_salt
@pytest.mark.parametrize("fault", MIRROR_FAULTS)
def test_a_damaged_mirror_is_fetched_again(deployment, fault):
    MIRROR_FAULTS[fault](deployment.site)
    commit = deployment.author.push("main", {"states/a.sls": ""})
    report = deployment.refresh()
    assert report["result"], report
    assert deployment.site.deployed()["base"] == commit
    assert git(deployment.site.mirror.git_dir, "log", "--patch", "main")
