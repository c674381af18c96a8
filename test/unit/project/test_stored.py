"""What an earlier release stored opens whole. These records are frozen: add, and never edit."""

import json

from saltern.common.disk import locked
from saltern.deploy import code
from saltern.deploy.ledger import Ledger
from saltern.deploy.site import Site
from saltern.identities.master.keys import Keys
from saltern.identities.parent.roster import Roster
from saltern.identities.provider import Member
from saltern.review.sources import fleet
from support import write_tree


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


def test_the_owners_of_identities(tmp_path):
    store(tmp_path, "identities/vc1.json", {"ids": ["vc1.esxi.a"], "key": "the key"})
    write_tree(tmp_path, {"minions/vc1": "the key", "minions/vc1.esxi.a": "the key"})
    keys = Keys({"pki_dir": tmp_path, "saltern.identity_parents": ["vc1"]})
    assert (keys.prune(), keys.owned()) == ({}, {"vc1": ["vc1.esxi.a"]})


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
