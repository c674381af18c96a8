"""A day with a real master, a minion and its identities. Each test goes on from the one before."""

import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from saltern.compat import minions
from saltern.fleet import records, report
from support import eventually, write_tree
from support.estate import BIN
from support.served_estate import ServedEstate

DEVICES = [f"hub.dummy.device{number}" for number in range(1, 5)]
SITE = {
    "states/top.sls": """
        {{ saltenv | json }}:
          hub: [own]
          '*device[1-3]': [app]
          '*device4': [other]
    """,
    "states/own.sls": """
        # platforms: [any]
        own:
          test.succeed_with_changes: [comment: s3cret]
    """,
    "states/app.sls": "# platforms: [any]\napp: test.nop",
    "states/other.sls": "# platforms: [any]\nother: test.nop",
}
# It fails on the third device.
BROKEN = (
    "# platforms: [any]\nnew: test.{{ 'fail' if '3' in grains.id else 'succeed' }}_without_changes"
)


@pytest.fixture(scope="module")
def estate():
    devices = {name.rpartition(".")[2]: {"proxytype": "dummy"} for name in DEVICES}
    engines = [{"identities": {"proxytype": "devices", "devices": devices}}]
    with ServedEstate(SITE) as estate:
        estate.start_master()
        options = {"engines": engines, "random_reauth_delay": 1}
        estate.start_hub("hub", proxy=False, options=options)
        yield estate


def rows(estate):
    return report.make(estate.deployment.opts)["minions"]


def reach(estate, *statuses):
    """Wait until the hub and then each device have these statuses."""
    eventually(lambda: tuple(row["status"] for row in rows(estate).values()) == statuses)


def serve(estate, files):
    commit = estate.deployment.author.push("main", files)
    assert estate.deployment.refresh()["result"]
    return commit


def test_a_first_rollout_takes_every_minion_and_each_run_is_recorded(estate):
    reach(estate, *["silent"] * 5)
    done = estate.run("salt-run", "saltern.rollout", "batch=100%")
    passed = f"Rollout of {estate.first[:12]} of base: 5 passed.\n"
    assert done.stdout == passed, f"{done}\n{estate.log('hub')}"
    assert done.returncode == 0 and "Wave 1 of 2 (canary): hub\n" in done.stderr
    reach(estate, "changed", *["compliant"] * 4)
    assert {row["commit"] for row in rows(estate).values()} == {estate.first}

    estate.run("salt-call", "state.apply", "test=True", on="hub")
    reach(estate, "drifted", *["compliant"] * 4)
    page = estate.root / "report.html"
    done = estate.run("salt-run", "saltern.report", "by=platform", f"html={page}", "csv=True")
    assert (done.returncode, done.stdout.splitlines()[1]) == (1, '"dummy",0,0,0,0,0,4'), done
    kept = [page, *(estate.root / "master").glob("var/cache/salt/master/saltern_fleet/*/*")]
    assert len(kept) == 6 and not any(b"s3cret" in file.read_bytes() for file in kept)

    estate.call("hub", "schedule.add", "often", "function=state.apply", "hours=9", "persist=False")
    estate.call("hub", "schedule.run_job", "often")
    reach(estate, "changed", *["compliant"] * 4)


@pytest.mark.one_salt
def test_a_bad_commit_stops_the_rollout_and_is_rolled_back(estate):
    bad = serve(estate, {"states/app.sls": BROKEN})
    reach(estate, "changed", "behind", "behind", "behind", "compliant")
    before = rows(estate)
    done = estate.run("salt-run", "saltern.rollout", "canary=*[13]", "batch=2", "rollback=True")
    assert done.returncode == 1 and done.stdout.startswith(
        f"Rollout of {bad[:12]} of base: 1 passed, 1 not run, 1 failed.\n\n"
        "What is wrong\n"
        f"  failed   app: new (test.fail_without_changes) on 1 minion: {DEVICES[2]}\n\n"
        "Stopped: a canary failed.\n\n"
        f"Rolled back to {estate.first[:12]}: 2 passed.\n"
    ), done
    reach(estate, "changed", *["compliant"] * 4)
    reached = [
        minion
        for minion, row in rows(estate).items()
        if row != before[minion] | {"status": row["status"]}
    ]
    assert reached == [DEVICES[0], DEVICES[2]]
    newest = estate.run("salt-run", "saltern.history", "base").stdout.splitlines()[1:3]
    assert f"base  rolled back  {estate.first[:12]}" in newest[0] and "canary failed" in newest[1]


@contextlib.contextmanager
def rollout(estate):
    command = [BIN / "salt-run", "-c", estate.root / "master", "--out=json", "saltern.rollout"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "canary=*device1", "batch=1"], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.one_salt
def test_a_rollout_outlasts_a_kill_and_a_restart_of_the_master(estate):
    wait = f"cd {estate.root}; echo run >>runs; while [ ! -e go ]; do sleep 0.1; done"
    own = f"# platforms: [any]\nwait: {{cmd.run: [name: {json.dumps(wait)}]}}"
    fix = {"states/app.sls": "# platforms: [any]\nfixed: test.nop", "states/own.sls": own}
    commit = estate.deployment.author.push("main", fix)
    assert estate.runner("saltern.resume")["changes"]["base"]["new"] == commit
    with rollout(estate):
        eventually((estate.root / "runs").exists)
    with rollout(estate) as again:
        assert next(line for line in again.stderr if "Wave" in line) == "Wave 1 of 3: hub\n"
        estate.stop("master")
        estate.start_master()
        eventually(lambda: estate.status_if_up("hub"))
        (estate.root / "go").touch()
        answer = json.load(again.stdout)
        assert again.wait() == 0, answer
    assert list(answer["minions"]) == ["hub", *DEVICES[1:3]] and answer["done_before"] == 1
    reach(estate, "changed", *["compliant"] * 4)


@pytest.mark.one_salt
def test_a_rollout_stops_at_its_limit_and_next_tries_the_failed_first(estate):
    serve(estate, {"states/app.sls": "# platforms: [any]\nbad: test.fail_without_changes"})
    answer = estate.runner("saltern.rollout", "canary=0", "batch=1", "max_failures=2")
    statuses = [row["status"] for row in answer["minions"].values()]
    assert (statuses, answer["stopped"]) == (["failed", "failed", "not run"], "2 minions failed")
    reach(estate, "changed", "failed", "failed", "behind", "compliant")
    waves = estate.runner("saltern.rollout", "test=True", "batch=2")["plan"]
    assert [tuple(wave.values()) for wave in waves] == [
        ("retry", DEVICES[:2]),
        ("canary", DEVICES[2:3]),
    ]


@pytest.mark.one_salt
def test_a_highstate_that_outlasts_the_timeout_has_failed(estate):
    serve(estate, {"states/own.sls": "# platforms: [any]\nsleep 8: cmd.run"})
    (row,) = estate.runner("saltern.rollout", "hub", "timeout=1")["minions"].values()
    assert row["failing"][0]["cause"] == "its highstate did not end in 1 s"


@pytest.mark.one_salt
def test_a_pinned_minion_belongs_to_its_own_rollout_and_is_left_out_if_it_is_down(estate):
    opts, commit = estate.deployment.opts, estate.deployment.author.push("side")
    assert estate.deployment.refresh()["result"]
    write_tree(
        Path(opts["pki_dir"]), {"minions/down": Path(opts["pki_dir"], "minions/hub").read_text()}
    )
    minions.store_grains(opts, {"down": {"pillarenv": "side"}})
    assert estate.runner("saltern.rollout", "down", "test=True")["plan"] == []
    answer = estate.runner("saltern.rollout", "env=side")
    statuses = {minion: row["status"] for minion, row in answer["minions"].items()}
    assert (answer["commit"], statuses, answer["retcode"]) == (commit, {"down": "unreachable"}, 1)


def test_a_record_goes_with_its_key(estate):
    kept = records.Records(estate.deployment.opts)
    assert kept.get(DEVICES[3])
    estate.run("salt-key", "-yd", DEVICES[3])
    eventually(lambda: not kept.get(DEVICES[3]))
