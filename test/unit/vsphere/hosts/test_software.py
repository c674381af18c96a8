"""A host's backup and its clock."""

from datetime import datetime, timezone
from pathlib import Path

import pytest

from saltern.errors import SalternError
from saltern.vsphere.client import files
from support.simulator import Simulator
from support.vsphere import H0, H1

pytestmark = pytest.mark.one_salt


def backup(minion, name, **more):
    return minion.call("vmware_esxi.backup_config", host_name=name, **more)[name]


def test_a_backup_comes_from_the_host_that_vcenter_vouches_for(sim, minion, monkeypatch):
    # For this host the simulator gives the URL with a * for its name, as ESXi does.
    sim.call(H0, "Rename_Task", newName="127.0.0.1")
    file = Path(backup(minion, "127.0.0.1")["file_name"])
    assert file.read_bytes() == b"\x1f\x8b the configuration in configBundle-127.0.0.1.tgz"
    assert file.parent.stat().st_mode & 0o077 == 0

    pushed = []
    monkeypatch.setitem(minion.functions, "cp.push", lambda path: pushed.append(path))
    with pytest.raises(SalternError, match="file_recv"):
        backup(minion, "127.0.0.1", push_file_to_master=True)
    assert pushed == [str(file)]

    monkeypatch.setattr(files, "pin_of", lambda _: "ab" * 32)
    assert "does not match" in backup(minion, H1)["error"]


def test_a_host_with_its_own_login_has_its_backup_and_its_roles(sim, minion):
    with Simulator(esx=True, vms=0) as host:
        minion.use({**sim.login, "esxi_host": {H1: host.login}})
        assert Path(backup(minion, H1)["file_name"]).exists()
        minion.call("vmware_esxi.add_role", "local", [], H1)
        assert "local" in minion.call("vmware_esxi.list_roles", H1)
    assert sim.calls() == {}


def test_the_clock(minion):
    def lag(name):
        text = minion.call("vmware_esxi.get_host_datetime")[name]
        shown = datetime.fromisoformat(text[:19]).replace(tzinfo=timezone.utc)
        return round((datetime.now(timezone.utc) - shown).total_seconds() / 3600)

    minion.call("vmware_esxi.update_host_datetime", host_name=H0)
    assert (lag(H0), lag(H1)) == (0, 1)
