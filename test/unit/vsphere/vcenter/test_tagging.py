"""Tags on many objects, the grains that they make, and the session of the REST API."""

import pytest
from pyVmomi import vim

from saltern.errors import SalternError
from saltern.vsphere.provider import VsphereProvider
from support.simulator import Simulator
from support.vsphere import CLUSTER, H0, H1, H2, VM0, writes

pytestmark = pytest.mark.one_salt

EVERY_HOST = {"object_type": "esxi", "cluster_name": CLUSTER}


def make_tags(minion):
    minion.call("vmware_tag.create_category", "env")
    for name in ("prod", "test"):
        minion.call("vmware_tag.create", name, "env")


def test_many_hosts_take_few_requests(loaded_minion):
    with Simulator(hosts=40, vms=0) as sim:
        loaded_minion.use(sim.login)
        make_tags(loaded_minion)
        sim.calls()
        assert len(loaded_minion.call("vmware_tag.attach", "env:prod", **EVERY_HOST)) == 40
        assert sum(writes(sim.calls()).values()) < 10
        found = loaded_minion.call("vmware_tag.list_attached", "esxi")
        assert list(found.values()) == [{"env": ["prod"]}] * 40
        assert sim.calls() == {"RetrievePropertiesEx": 2, "RetrieveTag": 2, "RetrieveCategory": 1}


def test_a_tag_replaces_its_rival_only_if_asked(sim, minion):
    make_tags(minion)
    minion.call("vmware_tag.attach", "test", host_name=H1)
    result = minion.call("vmware_tag.attach", "prod", **EVERY_HOST)
    assert [name for name in result if result[name] is True] == [H0, H2]
    state = minion.apply("vmware_tag.attached", "prod", replace=True, **EVERY_HOST)
    assert state["changes"] == {H1: {"old": {"tags": ["env:test"]}, "new": {"tags": ["env:prod"]}}}
    assert sim.tags()["objects"] == {name: ["env:prod"] for name in (H0, H1, H2)}


def test_an_identity_tags_only_itself(sim, minion):
    make_tags(minion)
    with minion.as_identity(sim.login, H0) as call:
        for other in ({"host_name": H1}, {"object_name": H1}, {"object_type": "vcenter"}):
            with pytest.raises(SalternError, match=r"acts only on itself|this is for a vCenter"):
                minion.call("vmware_tag.attach", "prod", **other)
        minion.call("vmware_tag.attach", "prod")
    assert call.changed_inventory
    assert sim.tags()["objects"] == {H0: ["env:prod"]}


def test_grains_and_how_they_outlast_an_outage(sim, minion, tmp_path):
    def grains(**settings):
        block = sim.login | {"kinds": ["esxi", "vm"], **settings}
        members = VsphereProvider(block, {"cachedir": tmp_path}, {}).discover().members
        picked = ("tags", "folder", "ipv4")
        return {one.grains["name"]: [one.grains[key] for key in picked] for one in members}

    def claim(vm):
        option = vim.option.OptionValue(key="SET.guest.ipAddress", value="192.0.2.9")
        vm.ReconfigVM_Task(vim.vm.ConfigSpec(extraConfig=[option]))

    make_tags(minion)
    minion.call("vmware_tag.attach", "prod", object_type="vm", object_name=VM0)
    minion.call("vmware_folder.create", "prod/web", None, "vm")
    minion.call("vmware_vm.relocate", VM0, folder="prod/web")
    sim.using(VM0, claim)
    found = grains()
    assert found[VM0] == [{"env": ["prod"]}, "prod/web", ["192.0.2.9"]]
    assert found[H0] == [{}, None, ["127.0.0.1"]]

    sim.inject("RetrieveTag", status=503)
    assert grains() == found
    sim.calls()
    assert grains(tags=False)[VM0][0] == {}
    assert list(sim.calls()) == ["RetrievePropertiesEx"]


def test_the_rest_session_is_renewed_and_a_rejected_password_waits(sim, minion):
    minion.call("vmware_tag.list")
    sim.expire()
    assert minion.call("vmware_tag.list") == []
    assert minion.call("storage_policy.find", "none") == []

    sim.expire()
    sim.inject("LoginREST", status=401)
    sim.calls()
    for _ in range(3):
        with pytest.raises(SalternError, match="rejected the password of salt"):
            minion.call("vmware_tag.list")
    assert sim.calls()["LoginREST"] == 1
