"""The gate inside a real refresh, on a master that has keys and cached grains."""

import json
import shutil
from pathlib import Path

import pytest
import salt.config

from saltern.review import on_master
from support.deploy import Deployment, make_remote
from support.manual import examples
from support.review import MINIONS, accept

BROKEN = "password: s3cret\nport: [s3cret\n"


def configure(root):
    deployment = Deployment(root)
    config = json.loads((root / "master").read_text())
    config |= {
        "saltern.gate": True,
        "saltern.references": True,
        "ext_pillar": [{"tower": f"{deployment.envs}/__env__/pillar/tower.sls"}],
        "include": [f"{deployment.site.config}/*.conf"],
    }
    for kind, link in (("file_roots", ".states"), ("pillar_roots", ".pillar")):
        config[kind]["__env__"] = [f"{deployment.envs}/__env__/{link}"]
    (root / "master").write_text(json.dumps(config))
    deployment.opts = salt.config.master_config(str(root / "master"))
    return deployment


@pytest.fixture(scope="module")
def deployed_once(tmp_path_factory):
    root = tmp_path_factory.mktemp("gate")
    make_remote(root)
    deployment = configure(root)
    deployment.author.push("main", {"pillar/site/db1.sls": BROKEN})
    assert deployment.refresh()["result"]
    return root


@pytest.fixture
def deployment(deployed_once, tmp_path):
    """db1 is broken already. lab1 lives on the branch lab, and `new` never connected."""
    for name in ("origin.git", "envs"):
        shutil.copytree(deployed_once / name, tmp_path / name, symlinks=True)
    pointer = tmp_path / "envs/.store/master.d/code.conf"
    pointer.write_text(pointer.read_text().replace(str(deployed_once), str(tmp_path)))
    deployment = configure(tmp_path)
    accept(deployment.opts, {**MINIONS, "lab1": {"cpus": 1, "pillarenv": "lab"}, "new": None})
    return deployment


def test_a_commit_that_breaks_a_minion_waits_until_its_key_is_deleted(deployment):
    good = deployment.site.deployed()["base"]
    needs_grain = "site: {cpus: {{ grains.cpus }} }"
    files = {"pillar/site/web2.sls": BROKEN, "pillar/site/common.sls": needs_grain}
    commit = deployment.author.push("main", files)
    report = deployment.refresh()
    reason = report["refused"]["base"]
    assert (report["result"], deployment.site.deployed()["base"]) == (False, good)
    start, end = " ".join(examples("docs/review.md", "The deploy gate")[0].split()).split("[...]")
    assert reason.startswith(start) and reason.endswith(end), reason
    assert "s3cret" not in reason
    assert "salt-key -d web2" in json.dumps(deployment.status())

    Path(deployment.opts["pki_dir"], "minions", "web2").unlink()
    assert deployment.refresh()["changes"] == {"base": {"old": good, "new": commit}}


@pytest.mark.one_salt
def test_the_candidates_own_code_is_judged_and_force_passes_once(deployment):
    library = "_utils/saltern/pillar/tower/compiler.py"
    faulty = (deployment.author.folder / library).read_text() + "compile = lambda *_: 1 / 0\n"
    commit = deployment.author.push("main", {library: faulty})
    reason = deployment.refresh()["refused"]["base"]
    assert "4 minions" in reason
    assert "the ext_pillar tower failed: ZeroDivisionError" in reason
    assert deployment.refresh(force=True)["changes"]["base"]["new"] == commit


def test_a_side_branch_is_held_only_for_the_minions_that_live_on_it(deployment):
    for branch in ("lab", "feature/x"):
        deployment.author.push(branch)
    deployment.refresh()
    for branch in ("lab", "feature/x"):
        deployment.author.push(branch, {"pillar/site/common.sls": BROKEN})
    report = deployment.refresh()
    assert (list(report["changes"]), list(report["refused"])) == (["feature/x"], ["lab"])
    assert "1 minion. lab1: pillar/site/common.sls:2" in report["refused"]["lab"]

    merge = on_master.diff(deployment.opts, "base", "feature/x", "web*", unmask=False)
    assert [(each["file"], each["minions"]) for each in merge["broken"]] == [
        ("pillar/site/common.sls", ["web1", "web2"])
    ]
    refused = on_master.diff(deployment.opts, "base", "lab", "*", unmask=False)
    assert "refused the newest commit of lab" in refused["broken"][0]["message"]
    errors = on_master.check(deployment.opts, "lab", [], strict=False)["errors"]
    assert any("refused the newest commit of lab" in error["message"] for error in errors)


@pytest.mark.one_salt
def test_a_wipe_out_shows_on_its_branch_is_refused_on_base_and_passes_by_force(deployment):
    deployment.author.push("main", {"pillar/salt/common.sls": "motd: for every machine"})
    deployment.author.push("tidy", {"pillar/top.sls": None})
    assert deployment.refresh()["result"]
    errors = on_master.check(deployment.opts, "tidy", [], strict=False)["errors"]
    (error,) = (each for each in errors if each["kind"] == "wipe-out")
    commit = deployment.author.push("main", start="origin/tidy")
    assert error["message"] in deployment.refresh()["refused"]["base"]
    assert deployment.refresh(force=True)["changes"]["base"]["new"] == commit


@pytest.mark.one_salt
def test_the_setting_turns_it_off(deployment):
    deployment.opts["saltern.gate"] = False
    commit = deployment.author.push("main", {"pillar/site/web1.sls": BROKEN})
    assert deployment.refresh()["changes"]["base"]["new"] == commit
