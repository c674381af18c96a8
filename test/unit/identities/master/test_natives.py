import pytest
import salt.config

from saltern.errors import SalternError
from saltern.identities.master import trust
from saltern.identities.master.natives import Natives
from support import write_tree
from support.guest import KEYS, public_key

pytestmark = pytest.mark.one_salt

A, B = KEYS
PARENTS = {"vc1": {"minions": "*", "limit": 2}, "vc2": {"minions": ["web*"]}, "vc3": None}


@pytest.fixture
def master(tmp_path, monkeypatch):
    # There is no bus to wait for.
    monkeypatch.setattr(Natives, "_announce", lambda *_: None)
    write_tree(tmp_path, {"minions/old": B, "minions_rejected/bad": "x"})
    folders = dict.fromkeys(("pki_dir", "cachedir", "extension_modules"), str(tmp_path))
    ours = {"saltern.identity_parents": PARENTS, "saltern.master_minion": "salt"}
    return Natives({**salt.config.DEFAULT_MASTER_OPTS, **folders, **ours})


def files(root):
    return {str(path.relative_to(root)): path.read_text() for path in root.glob("minions*/*")}


def test_a_vms_key_wins_over_a_pending_one_and_goes_with_the_vm(master, tmp_path):
    before = files(tmp_path)
    write_tree(tmp_path, {"minions_pre/web1": B, "minions_denied/web1": A})
    assert master.for_parent("vc1", "check", "web1", "vm-1", A) is False
    assert master.for_parent("vc1", "accept", "web1", "vm-1", A.replace("\n", "\r\n")) is True
    assert files(tmp_path) == before | {"minions/web1": A}
    assert master.for_parent("vc1", "accept", "web1", "vm-1", A) is True
    assert (master.by_vm("vc1"), master.by_vm("vc2")) == ({"vm-1": "web1"}, {})

    master.for_parent("vc1", "release", "web1", "vm-2", None)
    with pytest.raises(SalternError, match="vc2 did not vouch"):
        master.for_parent("vc2", "release", "web1", "vm-1", None)
    assert "minions/web1" in files(tmp_path)
    master.for_parent("vc1", "release", "web1", "vm-1", None)
    assert (files(tmp_path), master.held()) == (before, {})


@pytest.mark.parametrize(
    ("parent", "minion", "vm", "key", "cause"),
    [
        ("vc1", "web1", "vm-1", B, "another key is accepted"),
        ("vc1", "web1", "vm-2", B, "another key is accepted"),
        ("vc1", "old", "vm-2", A, "another key is accepted"),
        ("vc1", "web2", "vm-1", B, "already has the id web1"),
        ("vc1", "web2", "vm-2", A, "already has the id web1"),
        ("vc1", "bad", "vm-2", B, "rejected"),
        ("vc1", "salt", "vm-2", B, "master's own"),
        ("vc1", "vc2", "vm-2", B, "belongs to the parent vc2"),
        ("vc1", "vc1.esxi.a", "vm-2", B, "belongs to the parent vc1"),
        ("vc2", "db1", "vm-2", B, "may not vouch"),
        ("vc3", "web2", "vm-2", B, "may not vouch"),
        ("stranger", "web2", "vm-2", B, "may not vouch"),
        *(("vc1", bad, "vm-2", B, "id has up to") for bad in ("../x", "a\n", "*", "a" * 201, 5)),
        ("vc1", "web2", ["vm-2"], B, "handle"),
        *(("vc1", "web2", "vm-2", bad, "no RSA") for bad in ("", "é", public_key(1024), [B])),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_is_refused_changes_nothing(master, tmp_path, parent, minion, vm, key, cause):
    master.for_parent("vc1", "accept", "web1", "vm-1", A)
    before = files(tmp_path), master.held()
    with pytest.raises(SalternError, match=cause):
        master.for_parent(parent, "accept", minion, vm, key)
    assert (files(tmp_path), master.held()) == before


def test_a_parent_cannot_adopt_a_key_in_order_to_replace_it(master, tmp_path):
    assert master.for_parent("vc1", "accept", "old", "vm-1", B) is True
    master.for_parent("vc1", "release", "old", "vm-1", None)
    assert files(tmp_path)["minions/old"] == B


def test_an_id_is_tied_only_while_its_key_is_accepted(master, tmp_path):
    master.for_parent("vc1", "accept", "web1", "vm-1", A)
    master.for_parent("vc1", "accept", "web2", "vm-2", B)
    with pytest.raises(SalternError, match="limit of 2"):
        master.for_parent("vc1", "check", "web3", "vm-3", None)
    write_tree(tmp_path, {"minions/web1": "by hand"})
    (tmp_path / "minions/web2").unlink()
    master.for_parent("vc1", "release", "web1", "vm-1", None)
    assert files(tmp_path)["minions/web1"] == "by hand"
    assert master.for_parent("vc1", "accept", "web2", "vm-3", A) is True
    assert master.by_vm("vc1") == {"vm-3": "web2"}


def test_only_a_parent_with_minions_may_call_the_runner():
    allowed = trust.master_options(PARENTS)["peer_run"]
    assert [len(allowed[f"^{parent}$"]) for parent in PARENTS] == [2, 2, 1]
