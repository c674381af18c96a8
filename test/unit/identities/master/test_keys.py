import itertools
import os
import re
from pathlib import Path

import pytest
import salt.cache
import salt.config

from saltern.compat.versions import MODERN
from saltern.errors import SalternError
from saltern.identities.master import trust
from saltern.identities.master.keys import Keys
from support import write_tree


class Master:
    def __init__(self, root):
        self.pki = write_tree(root / "pki", {"minions/vc1": "KEY-1", "minions/web": "KEY-WEB"})
        for folder in (self.pki / "minions_pre", self.pki / "minions_rejected", root / "cache"):
            folder.mkdir()
        self.opts = {
            **salt.config.DEFAULT_MASTER_OPTS,
            "pki_dir": str(self.pki),
            "cachedir": str(root / "cache"),
            "sock_dir": str(root),
            "extension_modules": str(root / "extmods"),
            "saltern.identity_parents": ["vc1"],
        }

    def sync(self, ids, remove=(), parent="vc1"):
        grains = {one: {"serial": one} for one in ids}
        return Keys(self.opts).sync(parent, list(ids), list(remove), grains)

    def prune(self):
        return Keys(self.opts).prune()

    def files(self):
        return {
            str(path.relative_to(self.pki)): path.read_text() for path in self.pki.glob("min*/*")
        }

    def cached(self):
        return sorted(salt.cache.factory(self.opts).list("grains" if MODERN else "minions"))


@pytest.fixture
def master(tmp_path, monkeypatch):
    # There is no bus to wait for.
    monkeypatch.setattr(Keys, "_announce", lambda *_: None)
    return Master(tmp_path)


def test_identities_get_the_parents_key_and_go_with_all_that_is_cached(master):
    assert master.sync(["vc1.a", "vc1.b"])["accepted"] == ["vc1.a", "vc1.b"]
    assert master.files()["minions/vc1.a"] == "KEY-1"
    assert master.sync(["vc1.a", "vc1.b"])["accepted"] == []
    assert master.sync([])["owned"] == ["vc1.a", "vc1.b"]
    assert master.sync(["vc1.a"], remove=["vc1.b"])["owned"] == ["vc1.a"]
    assert "minions/vc1.b" not in master.files()
    assert master.cached() == ["vc1.a"]


@pytest.mark.parametrize(
    "bad",
    [
        "web",
        "vc1",
        "vc1.",
        "vc10.a",
        "vc1./../web",
        "vc1.A",
        "vc1.a\n",
        "vc1.*",
        "vc1." + "a" * 300,
    ],
)
def test_only_safe_ids_of_the_namespace(master, bad):
    before = master.files()
    assert len(master.sync([bad], remove=[bad])["refused"]) == 1
    assert master.files() == before
    assert master.cached() == []


@pytest.mark.parametrize(
    ("state", "key"),
    [
        ("minions", "OTHER"),
        ("minions", "KEY-1"),
        ("minions_pre", "OTHER"),
        ("minions_rejected", "KEY-1"),
    ],
)
def test_a_key_that_the_parent_does_not_own_is_never_touched(master, state, key):
    write_tree(master.pki, {f"{state}/vc1.a": key})
    assert list(master.sync(["vc1.a", "vc1.b"])["refused"]) == ["vc1.a"]
    master.sync([], remove=["vc1.a"])
    (master.pki / "minions/vc1").unlink()
    assert master.prune() == {"vc1": ["vc1.b"]}
    assert master.files() == {"minions/web": "KEY-WEB", f"{state}/vc1.a": key}


def test_an_id_that_was_given_to_another_minion_is_no_longer_the_parents(master):
    master.sync(["vc1.a"])
    write_tree(master.pki, {"minions/vc1.a": "OTHER"})
    assert master.sync(["vc1.a"])["refused"] == {"vc1.a": "another minion has this id"}
    master.sync([], remove=["vc1.a"])
    assert master.files()["minions/vc1.a"] == "OTHER"
    assert master.cached() == ["vc1.a"]


def test_a_deleted_key_comes_back_even_if_it_has_signed_in_since(master):
    master.sync(["vc1.a"])
    (master.pki / "minions/vc1.a").rename(master.pki / "minions_pre/vc1.a")
    assert master.sync(["vc1.a"])["accepted"] == ["vc1.a"]
    assert "minions_pre/vc1.a" not in master.files()


def test_the_limit_refuses_newcomers_only(master):
    master.opts["saltern.identity_parents"] = {"vc1": {"limit": 2}}
    master.sync(["vc1.z"])
    reply = master.sync(["vc1.a", "vc1.b", "vc1.z"])
    assert reply["owned"] == ["vc1.a", "vc1.z"]
    assert reply["refused"] == {"vc1.b": "vc1 has reached its limit of 2 identities"}
    assert master.sync(["vc1.b"], remove=["vc1.a"])["accepted"] == ["vc1.b"]


def test_only_trusted_parents_and_never_an_identity(master):
    with pytest.raises(SalternError, match="not in the master's"):
        master.sync(["web.a"], parent="web")
    master.sync(["vc1.a"])
    master.opts["saltern.identity_parents"] = ["vc1", "vc1.a", "vc1.lab"]
    with pytest.raises(SalternError, match="itself an identity"):
        master.sync(["vc1.a.b"], parent="vc1.a")
    assert list(master.sync(["vc1.lab", "vc1.lab.x", "vc1.labs"])["refused"]) == [
        "vc1.lab",
        "vc1.lab.x",
    ]


@pytest.mark.parametrize("loss", ["trust", "deleted", "replaced"])
def test_revoking_a_parent_revokes_its_identities(master, loss):
    master.sync(["vc1.a"])
    assert master.prune() == {}
    if loss == "trust":
        master.opts["saltern.identity_parents"] = []
    elif loss == "deleted":
        (master.pki / "minions/vc1").unlink()
    else:
        write_tree(master.pki, {"minions/vc1": "KEY-2"})
    assert master.prune() == {"vc1": ["vc1.a"]}
    assert "minions/vc1.a" not in master.files()
    assert master.cached() == []


def test_identities_follow_a_new_key_of_their_parent(master):
    master.sync(["vc1.a"])
    write_tree(master.pki, {"minions/vc1": "KEY-2"})
    assert master.sync(["vc1.a"])["accepted"] == ["vc1.a"]
    assert master.files()["minions/vc1.a"] == "KEY-2"


class Killed(BaseException):
    pass


def test_a_kill_at_any_write_leaves_no_orphan_and_the_next_sync_finishes(master, monkeypatch):
    def dying(function, left):
        def call(*args, **kwargs):
            if not next(left):
                raise Killed
            return function(*args, **kwargs)

        return call

    untouched = master.files()
    for writes in itertools.count():
        master.sync(["vc1.a", "vc1.b"], remove=["vc1.c", "vc1.d"])
        left = itertools.chain(itertools.repeat(True, writes), itertools.repeat(False))
        try:
            with monkeypatch.context() as patch:
                for owner, name in ((Path, "replace"), (Path, "unlink"), (os, "fsync")):
                    patch.setattr(owner, name, dying(getattr(owner, name), left))
                master.sync(["vc1.c", "vc1.d"], remove=["vc1.a", "vc1.b"])
            break
        except Killed:
            pass
        in_ledger = {f"minions/{one}" for one in Keys(master.opts).owned()["vc1"]}
        assert master.files().keys() - untouched.keys() <= in_ledger
        assert master.sync(["vc1.c", "vc1.d"], remove=["vc1.a", "vc1.b"])["refused"] == {}
        assert master.files() == untouched | dict.fromkeys(
            ["minions/vc1.c", "minions/vc1.d"], "KEY-1"
        )
    assert writes >= 7


@pytest.mark.parametrize("text", ['{"format": 2}', "{"])
def test_a_ledger_that_cannot_be_read_stops_everything(master, text):
    master.sync(["vc1.a"])
    write_tree(master.pki, {"identities/vc1.json": text})
    with pytest.raises(SalternError, match=r"vc1\.json"):
        master.sync([], remove=["vc1.a"])
    assert "minions/vc1.a" in master.files()


@pytest.mark.parametrize(
    ("options", "remedy"),
    [({"transport": "tcp"}, "order_masters: True"), ({"zmq_filtering": True}, "Turn it off")],
)
def test_a_master_that_would_send_them_no_jobs_says_so(master, options, remedy):
    master.opts |= options
    with pytest.raises(SalternError, match=remedy):
        master.sync(["vc1.a"])


def test_peer_run_is_anchored():
    [(parent, [function])] = trust.master_options(["vc.1"])["peer_run"].items()
    assert [bool(re.match(parent, one)) for one in ("vc.1", "vc.1.a", "vcx1")] == [
        True,
        False,
        False,
    ]
    assert re.match(function, "identities.sync") and not re.match(function, "identities.sync2")
    assert trust.master_options({}) == trust.master_options(None) == {}


@pytest.mark.parametrize(
    "setting",
    [
        ["vc*"],
        ["../x"],
        [{"vc1": {}}],
        {"vc1": {"limit": 0}},
        {"vc1": {"max": 1}},
        {"vc1": {"minions": True}},
        {"vc1": {"minions": [{"web*": None}]}},
        {"vc1": 5},
        True,
    ],
)
def test_a_wrong_trust_setting_is_refused(setting):
    with pytest.raises(SalternError, match="identity_parents"):
        trust.master_options(setting)
