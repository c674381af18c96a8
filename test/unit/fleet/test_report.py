"""Records in Salt's own cache back ends, and the report that is made of them."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

from saltern.errors import SalternError
from saltern.fleet import report
from saltern.fleet.formats import export, files, text
from support import PEERS
from support.highstates import redis, state

HOSTILE = '=1+1"},x{\\\x1b[2J\n'


@pytest.fixture
def fleet(master):
    clusters = {"web1": "a", "web2": "a", "web3": "b", "db1": "b", "db2": HOSTILE, "old": ["a", 7]}
    master.accept({minion: {"cluster": name} for minion, name in clusters.items()} | {"new": {}})
    master.hear("web1", state("conf"), days_ago=2)
    for minion in ("web1", "web2"):
        master.hear(minion, state("conf", result=False) | state(HOSTILE, HOSTILE, result=False))
    master.hear("web3", state("service", result=None), "test=True")
    master.hear("db1", state("conf", changes={"diff": "s3cret"}))
    master.hear("db2", state("conf"))
    master.hear("db2", state("conf", result=None), "test=True", "saltenv=feature/x")
    master.hear("old", state("conf", result=False), days_ago=3)
    return master


@pytest.fixture(autouse=True)
def clients(monkeypatch):
    monkeypatch.syspath_prepend(PEERS / "fleet")


def statuses(master, *arguments, **more):
    rows = report.make(master.opts, *arguments, **more)["minions"]
    return {minion: row["status"] for minion, row in rows.items()}


def test_each_status_and_view(fleet):
    assert statuses(fleet) == {
        "web1": "failed",
        "web2": "failed",
        "web3": "drifted",
        "db1": "changed",
        "db2": "compliant",
        "old": "silent",
        "new": "silent",
    }
    assert statuses(fleet, "G@cluster:b and not web*") == {"db1": "changed"}
    assert statuses(fleet, "old", silent_hours=100) == {"old": "failed"}
    assert [report.make(fleet.opts, target)["retcode"] for target in ("db*", "new")] == [0, 1]

    whole = report.make(fleet.opts)
    assert whole["minions"]["web1"]["days"] == "o.f" and whole["minions"]["old"]["days"] == "f..."
    lines = text.render(whole).splitlines()
    assert lines[0].startswith("7 minions: 2 failed, 1 drifted, 2 silent, 1 changed, 1 compliant.")
    assert "  failed   ntp: conf (file.managed) on 2 minions: web1, web2" in lines
    assert "Silent: new, old" in lines
    assert {"result": "drifted", "sls": "ntp", "minions": ["web3"]} in (
        report.make(fleet.opts, by="sls")["groups"]
    )
    groups = {g["name"]: g["minions"] for g in report.make(fleet.opts, by="cluster")["groups"]}
    assert (groups["a"], groups["7"], groups[""]) == (["old", "web1", "web2"], ["old"], ["new"])


@pytest.mark.one_salt
@pytest.mark.parametrize("by", [None, "minion", "state", "sls", "commit", "cluster"])
def test_a_claim_stays_text_in_each_format(fleet, by):
    found = report.make(fleet.opts, by=by)
    assert "\x1b" not in text.render(found) and "s3cret" not in json.dumps(found)
    table = list(csv.reader(io.StringIO(export.as_csv(found))))
    assert len({len(row) for row in table}) == 1
    claims = [cell for row in table for cell in row if "1+1" in cell]
    assert all("'=1+1" in cell and cell[0] != "=" for cell in claims) and bool(claims) == (
        by != "commit"
    )

    from prometheus_client.parser import text_string_to_metric_families as parse

    metrics = {family.name: family.samples for family in parse(export.as_prometheus(found))}
    assert {s.labels["status"]: s.value for s in metrics["saltern_minions"]} == found["counts"]
    assert [sample.value for sample in metrics["saltern_state_minions"]] == [2, 2, 1]
    groups = {sample.labels["group"] for sample in metrics["saltern_group_minions"]}
    assert (HOSTILE in groups) == (by == "cluster")


@pytest.mark.one_salt
def test_slips_get_their_cause(fleet, tmp_path):
    for arguments, cause in [
        (["wbe*"], "no accepted minion matches"),
        (["web* and and"], "no accepted minion matches"),
        (["*", "clutser"], "has the grain 'clutser'"),
        (["*", None, "1d"], "silent_hours must be a number"),
    ]:
        with pytest.raises(SalternError, match=cause):
            report.make(fleet.opts, *arguments)
    found = report.make(fleet.opts)
    for wishes, cause in [
        ({"html": tmp_path}, "not a plain file"),
        ({"csv": tmp_path / "no/folder"}, "No such file"),
        ({"csv": True, "html": True}, "only one format"),
    ]:
        with pytest.raises(SalternError, match=cause):
            files.deliver(found, wishes)


def test_old_keyless_and_damaged_records_go(fleet):
    fleet.hear("db1", state("conf"), days_ago=91)
    Path(fleet.opts["pki_dir"], "minions/web1").unlink()
    Path(fleet.opts["cachedir"], "saltern_fleet/minions/web2.p").write_bytes(b"\xc1")
    fleet.records.sweep()
    assert sorted(minion for minion, one in fleet.records.every() if one) == ["db2", "old", "web3"]
    assert statuses(fleet, "web*") == {"web2": "silent", "web3": "drifted"}
    shutil.rmtree(fleet.opts["pki_dir"])
    fleet.records.sweep()
    assert fleet.records.get("web3")


def test_two_masters_share_a_redis(make_master):
    with redis() as options:
        one, two, new = (make_master(name, id=name, **options) for name in ("one", "two", "new"))
        for master in (one, two):
            master.accept({"web1": {}, "web2": {}, "a%2Fb": {}})
        one.hear("web1", state("conf", result=False))
        two.hear("web2", state("conf"))
        two.hear("a%2Fb", state("conf"))
        new.records.sweep()
        expected = {"web1": "failed", "web2": "compliant", "a%2Fb": "compliant"}
        assert statuses(one) == statuses(two) == expected
        Path(two.opts["pki_dir"], "minions/a%2Fb").unlink()
        two.records.sweep()
        assert sorted(one.records.cache.names()) == ["web1", "web2"]
        assert not list(Path(one.opts["cachedir"]).glob("saltern_fleet"))
    with pytest.raises(SalternError, match=r"the master cache \(redis\) fails"):
        one.records.get("web1")
