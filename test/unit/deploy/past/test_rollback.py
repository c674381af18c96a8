"""History and rollback. A running master's part is in test/integration/test_fleet.py."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from saltern import master
from saltern.deploy.past import history, hold
from saltern.errors import SalternError
from support.repository import git

pytestmark = pytest.mark.one_salt


def serve(deployment, text):
    commit = deployment.author.push("main", {"states/a.sls": text})
    assert deployment.refresh()["result"]
    return commit


def base(deployment):
    return deployment.site.deployed()["base"]


def roll_back(deployment, commit=None, **flags):
    return master.roll_back(deployment.opts, commit, "it broke", **flags)


def test_a_rollback_needs_no_remote_and_holds_until_resume(deployment):
    first, good, bad = base(deployment), serve(deployment, "good"), serve(deployment, "bad")
    refused = deployment.author.push("main", {"states/top.sls": "{"})
    assert not deployment.refresh()["result"] and not deployment.refresh()["result"]
    assert roll_back(deployment, test=True)["held"] == good and base(deployment) == bad

    away = deployment.origin.rename(deployment.root / "away")
    shutil.rmtree(deployment.site.checkouts / good)
    assert roll_back(deployment) == {
        "result": True,
        "changes": {"base": {"old": bad, "new": good}},
        "held": good,
        "other_masters": f"on each other master, run: salt-run saltern.rollback {good}",
    }
    assert (deployment.envs / "base/states/a.sls").read_text() == "good"
    away.rename(deployment.origin)

    fix = deployment.author.push("main", {"states/a.sls": "fixed"}, start=bad)
    side = deployment.author.push("side")
    assert deployment.refresh(test=True)["changes"].keys() == {"side"}
    assert deployment.refresh(force=True)["changes"] == {"side": {"old": None, "new": side}}
    status = deployment.status()
    assert status["held"] == good
    assert any(f"held at {good[:12]}" in p and "it broke" in p for p in status["problems"])

    assert roll_back(deployment)["held"] == first
    assert master.resume(deployment.opts)["changes"] == {"base": {"old": first, "new": fix}}
    assert deployment.status()["held"] is None
    assert history.last_good(deployment.site) == first

    steps = history.listing(deployment.site, "base", 7)
    assert [(step["action"], step["commit"]) for step in steps] == [
        *(("served", fix), ("resumed", first), ("rolled back", first), ("rolled back", good)),
        *(("refused", refused), ("served", bad), ("served", good)),
    ]
    assert (steps[0]["subject"], steps[2]["reason"]) == ("Change", "it broke")
    assert "states/top.sls" in steps[4]["reason"]
    with pytest.raises(SalternError, match="Did you mean 'side'"):
        history.listing(deployment.site, "sid", 7)


def test_a_rollback_does_not_wait_for_a_remote_that_hangs(deployment):
    good, _ = base(deployment), serve(deployment, "bad")
    with ThreadPoolExecutor(1) as beside, socket.create_server(("127.0.0.1", 0)) as remote:
        deployment.configure(**{"saltern.remote": f"git://127.0.0.1:{remote.getsockname()[1]}/x"})
        waiting = beside.submit(deployment.refresh)
        with remote.accept()[0]:
            assert roll_back(deployment)["held"] == base(deployment) == good
            assert not waiting.done()


def test_a_hold_outlives_the_store_and_damage_to_its_file(deployment):
    good, _ = base(deployment), serve(deployment, "bad")
    roll_back(deployment)
    shutil.rmtree(deployment.site.store)
    assert deployment.refresh()["held"] == base(deployment) == good
    assert (deployment.envs / "base/states/top.sls").exists()
    hold.file(deployment.site).write_text("{")
    assert deployment.refresh() == {"result": True, "changes": {}, "held": good}


def test_what_cannot_be_rolled_back_to_changes_nothing(deployment):
    with pytest.raises(SalternError, match="no earlier commit"):
        roll_back(deployment)
    push, first = deployment.author.push, base(deployment)
    refused = push("main", {"states/top.sls": "{"})
    deployment.refresh()
    invalid = push("main")
    older = push("main", {"_utils/saltern/deploy/past/hold.py": None})
    git(deployment.author.folder, "checkout", first, "--", ".")
    git(deployment.author.folder, "commit", "-qm", "Revert")
    skipped = push("main", start="HEAD")
    side, current = push("side", {"states/b.sls": ""}), serve(deployment, "new")
    for commit, cause in [
        ("--help", "there is no commit"),
        (side, "not an earlier commit of base"),
        (refused, "was refused: states/top.sls"),
        (invalid, "cannot roll base back .*states/top.sls"),
        (older, "cannot hold a rollback"),
    ]:
        with pytest.raises(SalternError, match=cause):
            roll_back(deployment, commit)
        assert (base(deployment), hold.read(deployment.site)) == (current, None)
    assert roll_back(deployment, skipped[:10])["held"] == base(deployment) == skipped


def test_side_branches_do_not_push_base_out_of_the_history(deployment, monkeypatch):
    site = deployment.site
    monkeypatch.setattr(history, "STEPS_KEPT", 2)
    with (site.store / "history.jsonl").open("a") as stream:
        stream.write('\n{"format": 1, "ti')
    for name in "abc":
        history.note(site, name, history.SERVED, name, None)
    assert [step.env for step in history.steps(site)] == ["c", "b", "a", "base"]
    history.trim(site)
    assert [step.env for step in history.steps(site)] == ["c", "b", "base"]
