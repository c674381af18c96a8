import pytest

from saltern.deploy import bus, code
from saltern.deploy.ledger import Ledger
from support import write_tree
from support.repository import git


def problems(deployment):
    with code.marked_running(deployment.site, deployment.opts):
        return deployment.status()["problems"]


def running_selected_code(deployment):
    deployment.opts["module_dirs"] = [str(deployment.site.code / code.selected(deployment.site))]


def test_healthy_site(deployment):
    running_selected_code(deployment)
    deployment.opts["saltern.clone"] = str(deployment.author.folder)
    assert problems(deployment) == []
    base = deployment.status()["environments"]["base"]
    assert (base["branch"], base["commit"]) == ("main", git(deployment.origin, "rev-parse", "main"))


def test_each_kind_of_trouble_is_named(deployment):
    clone = deployment.author.folder
    git(clone, "commit", "--allow-empty", "-m", "Local")
    write_tree(clone, {"states/new.sls": ""})
    deployment.opts["saltern.clone"] = str(clone)
    deployment.opts["ext_pillar"] = [{"towre": "/nowhere"}]
    deployment.opts["file_roots"]["base"].append(str(clone))
    deployment.opts["pillar_roots"]["base"].append(str(clone / "pillar"))
    found = "\n".join(problems(deployment))
    for trouble in (
        "ext_pillar 'towre' is configured but does not load",
        "the master runs stale code",
        f"every minion can download {clone}/pillar",
        f"every minion can download {clone}/.git",
        "has edits that are not served (states/new.sls)",
        "has commits that are not served",
    ):
        assert trouble in found


def test_stale_master_is_asked_to_restart(deployment):
    running_selected_code(deployment)
    with code.marked_running(deployment.site, deployment.opts):
        assert "restart" not in deployment.refresh()
        assert not deployment.site.restart_request.exists()
        deployment.author.push("main", {"_runners/mine.py": ""})
        assert deployment.refresh()["restart"]
        assert deployment.site.restart_request.exists()


@pytest.mark.parametrize(("silent", "again"), [(set(), False), ({"web1"}, True), (None, True)])
def test_a_master_that_has_just_started_asks_again_only_while_someone_is_silent(
    deployment, monkeypatch, silent, again
):
    running_selected_code(deployment)
    monkeypatch.setattr(bus, "refresh_pillar", lambda *_: silent)
    deployment.author.push("main", {"pillar/a.sls": "a: 1"})
    with code.marked_running(deployment.site, deployment.opts):
        deployment.refresh()
    assert Ledger.load(deployment.site).stale_pillar == ["base"] * again
