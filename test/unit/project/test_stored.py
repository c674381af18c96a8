"""What an earlier release stored opens whole. These records are frozen: add, and never edit."""

import hashlib
import json

import salt.payload

from saltern.common.disk import locked
from saltern.deploy import code
from saltern.deploy.ledger import Ledger
from saltern.deploy.past import history, hold
from saltern.deploy.site import Site
from saltern.fleet.records import Records
from saltern.identities.master.keys import Keys
from saltern.identities.master.natives import Natives
from saltern.identities.parent.roster import Roster
from saltern.identities.provider import Member
from saltern.review.sources import fleet
from support import write_tree
from support.pillar import master_options


def store(root, name, record):
    return write_tree(root, {name: json.dumps({"format": 1, **record})}) / name


def test_the_deployments_records(tmp_path):
    ledger = {
        "branches": {"base": "main", "x": "x"},
        "code_commit": "5d58d37",
        "error": "cannot fetch",
        "fetched": 1798218054.5,
        "idle_checkouts": {"0ld": 1798218000.0},
        "idle_code": {"0ld": 1798218000.0},
        "refused": {"x": {"commit": "bad", "reason": "why", "at": 1798218054.5}},
        "skipped": {"a b": "why"},
        "stale_file_lists": False,
        "stale_pillar": ["x"],
    }
    store(tmp_path, ".store/ledger.json", ledger)
    store(tmp_path, ".store/running.json", {"code": "9a81b93c", "since": 1798218039.5})
    assert ledger.items() <= vars(Ledger.load(Site(tmp_path))).items()
    with locked(tmp_path / ".store/running.lock"):
        assert code.running(Site(tmp_path)) == code.Running("9a81b93c", 1798218039.5)


def test_the_history_and_a_hold(tmp_path):
    step = {"time": 1.5, "env": "base", "action": "served", "commit": "b", "old": "a", "reason": ""}
    held = {"commit": "a", "since": 2.5, "reason": "why"}
    store(tmp_path, ".store/history.jsonl", step)
    store(tmp_path, ".hold.json", held)
    assert history.steps(Site(tmp_path)) == [history.Step(**step)]
    assert hold.read(Site(tmp_path)) == hold.Hold(**held)


def test_a_minions_last_highstate(tmp_path):
    state = ["failed", "ntp", "conf", "file.managed", ""]
    run = {"time": 1.5, "jid": "1", "commit": "a", "is_test": False, "outcome": "failed"}
    run |= {"counts": {"failed": 1}, "states": [state]}
    record = {"format": 1, "run": run, "env": "base", "applied": None, "days": "o.f", "master": "m"}
    write_tree(tmp_path, {"cache/saltern_fleet/minions/web1.p": salt.payload.dumps(record)})
    found = Records(master_options(tmp_path, minion_data_cache=False)).get("web1")
    assert (found.days, found.run.outcome, list(found.run.states[0])) == ("o.f", "failed", state)


def test_the_owners_of_identities(tmp_path):
    store(tmp_path, "identities/vc1.json", {"ids": ["vc1.esxi.a"], "key": "the key"})
    write_tree(tmp_path, {"minions/vc1": "the key", "minions/vc1.esxi.a": "the key"})
    keys = Keys({"pki_dir": tmp_path, "saltern.identity_parents": ["vc1"]})
    assert (keys.prune(), keys.owned()) == ({}, {"vc1": ["vc1.esxi.a"]})


def test_the_vms_of_native_minions(tmp_path):
    digest = hashlib.sha256(b"the key").hexdigest()
    entry = {"vm": "uuid/VirtualMachine/vm-1", "parent": "vc1", "key": digest}
    store(tmp_path, "native_minions.json", {"minions": {"web1": entry}})
    write_tree(tmp_path, {"minions/web1": "the key"})
    assert Natives({"pki_dir": tmp_path}).by_vm("vc1") == {entry["vm"]: "web1"}


def test_a_hubs_roster(tmp_path):
    member = {"id": "esxi.A", "handle": "uuid/HostSystem/host-1", "grains": {"platform": "esxi"}}
    record = {"members": {"esxi.a-3fa9c1": member}, "grains": {"platform": "vcenter"}}
    roster = Roster.read(store(tmp_path, "identities_vc1.json", record))
    assert roster == Roster({"esxi.a-3fa9c1": Member(**member)}, {"platform": "vcenter"})


def test_an_exported_fleet(tmp_path):
    record = {"minions": {"web1": {"os": "Debian"}}, "options": {"saltern.references": True}}
    exported = fleet.of_file(store(tmp_path, "minions.json", record))
    assert exported.grains("web1") == ({"os": "Debian", "id": "web1"}, True)
    assert exported.options == record["options"]
