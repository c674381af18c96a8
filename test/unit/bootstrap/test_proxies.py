"""A proxy reaches its masters as the minion beside it does."""

import json

import pytest

from saltern.bootstrap import proxies
from support import write_tree

MASTERS = ["127.0.0.1:4506", "127.0.0.1:5506"]


@pytest.fixture
def derive(tmp_path):
    def derive(on_disk, in_pillar=None, **given):
        main = {"root_dir": str(tmp_path), "pki_dir": "/pki", "enable_fqdns_grains": False}
        write_tree(tmp_path, {"minion": json.dumps(main), "minion.d/own.conf": json.dumps(on_disk)})
        settings = {"config_dir": str(tmp_path), "minion": {"config": in_pillar or {}}}
        # As in a job that the second master sent.
        opts = {"id": "web1", "conf_file": str(tmp_path / "minion"), "master": "127.0.0.1"}
        return proxies.derive(settings, {"proxies": ["vc1"], **given}, opts | {"master_port": 5506})

    return derive


@pytest.mark.parametrize("more", [{}, {"master_type": "failover"}])
def test_it_gets_every_master_whichever_sent_the_job(derive, more):
    assert derive({"master": MASTERS, **more})["config"] == {
        "pillarenv_from_saltenv": True,
        "master": MASTERS,
        "master_port": 4506,
        "transport": "zeromq",
        "enable_fqdns_grains": False,
    }


def test_pillar_wins_over_the_minions_files(derive):
    assert derive({"master": "127.0.0.1"}, {"master": MASTERS})["config"]["master"] == MASTERS
    own = derive({"master": MASTERS}, proxy_config={"master": "127.0.0.1"})
    assert own["config"]["master"] == "127.0.0.1"


def test_it_verifies_and_signs_as_the_minion_does(derive, tmp_path):
    signing = {
        "verify_master_pubkey_sign": True,
        "always_verify_signature": True,
        "master_sign_key_name": "ours",
        "minion_sign_messages": True,
    }
    derived = derive({"master": MASTERS, **signing})
    assert signing.items() <= derived["config"].items()
    assert derived["signing_keys"] == {f"{tmp_path}/pki/proxy/ours.pub": f"{tmp_path}/pki/ours.pub"}
    assert derive({"master": MASTERS})["signing_keys"] == {}
