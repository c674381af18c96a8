"""`sandbox up --vsphere --devices`, on this repository's own top files and `salt.master`."""

import json

from saltern.sandbox import simulator
from support import write_tree
from support.repository import commit_all, snapshot
from support.sandbox import Sandbox


def test_the_sandbox_has_a_vcenter_whose_objects_get_no_os_states_or_pillar(tmp_path):
    checkout = snapshot(tmp_path / "checkout")
    write_tree(checkout, {"pillar/salt/common.sls": "common: for machines"})
    commit_all(checkout)
    with Sandbox(tmp_path, "--vsphere", "2", "--devices", "2", checkout=checkout) as sandbox:

        def ask(*arguments):
            done = sandbox.run("salt", "--static", "--timeout=120", "--out=json", *arguments)
            return json.loads(done.stdout)

        assert ask("-G", "platform:esxi", "test.ping") == {
            "vc1.esxi.dc0_c0_h0": True,
            "vc1.esxi.dc0_c0_h1": True,
        }
        assert ask("-G", "platform:dummy", "service.status", "ntp") == {
            "salt.dummy.device1": True,
            "salt.dummy.device2": True,
        }
        login = json.loads((sandbox.root / "vsphere.json").read_text())
        assert login.keys() >= {"host", "port", "user", "password"}
        assert simulator.thumbprint(login["port"]) == login["ssl_thumbprint"]
        highstates = sandbox.run("salt", "--timeout=120", "vc1*", "state.apply")
        assert (highstates.returncode, highstates.stdout.count("Succeeded: 1\n")) == (0, 5)
        tops = ask("*", "state.show_top")
        assert len(tops) == 8
        assert [name for name, top in tops.items() if "salt.minion" in str(top)] == ["salt"]
        pillars = ask("*", "pillar.ls")
        assert [name for name, keys in pillars.items() if "common" in keys] == ["salt"]
