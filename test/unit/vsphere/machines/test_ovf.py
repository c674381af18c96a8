"""What reaches vSphere of an OVF's files."""

import hashlib

import pytest

from support.vsphere import H0, writes
from support.vsphere_site import DESCRIPTOR, DISK, write_appliance

pytestmark = pytest.mark.one_salt


@pytest.fixture
def deploy(minion, tmp_path):
    write_appliance(tmp_path)
    return lambda name, **more: minion.apply(
        "vmware_vm.ovf_deployed", "fw1", host_name=H0, path=str(tmp_path / name), **more
    )


def test_a_failed_upload_leaves_no_vm_and_the_next_sends_the_whole_disk(sim, deploy):
    sim.inject("Upload", status=500, times=1)
    failed = deploy("fw.ova")
    assert (failed["result"], failed["changes"], sim.read("fw1", "name")) == (False, {}, None)
    assert deploy("fw.ova")["result"] is True
    assert list(sim.stats()["uploads"].values()) == [hashlib.sha256(DISK).hexdigest()]


def test_a_descriptor_names_only_files_beside_it(sim, deploy, tmp_path):
    (tmp_path / "inner").mkdir()
    for path in ("../fw.vmdk", str(tmp_path / "fw.vmdk")):
        (tmp_path / "inner/fw.ovf").write_text(DESCRIPTOR.replace("fw.vmdk", path), "utf-8-sig")
        assert "the OVF lacks its file" in deploy("inner/fw.ovf", test=True)["comment"]
    assert writes(sim.calls()) == {}
