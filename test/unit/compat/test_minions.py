import salt.utils.minions

from saltern.compat import minions
from support import write_tree
from support.pillar import OURS, master_options


def test_the_accepted_minions_are_those_that_salt_targets(tmp_path):
    opts = master_options(tmp_path, OURS, pki_dir=str(tmp_path / "pki"))
    assert minions.accepted(opts) == []
    keys = "minions/web1", "minions/Db 1", "minions/.key_cache", "minions/a/b", "minions_pre/new"
    write_tree(tmp_path / "pki", dict.fromkeys(keys, "a key"))
    targeted = salt.utils.minions.CkMinions(opts).check_minions("*")["minions"]
    assert minions.accepted(opts) == sorted(targeted) == ["Db 1", "web1"]
    assert not minions.keys_are_files.failure
