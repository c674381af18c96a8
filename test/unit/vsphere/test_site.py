"""Tags, access, switches, storage and VM hardware: every write, read and refusal."""

import re

import pytest

from saltern.errors import SalternError
from support import REPO
from support.simulator import Simulator
from support.vsphere import CLUSTER, DATACENTER, H0, H1, H2, VM0, VM1, writes
from support.vsphere_site import (
    FURNITURE,
    IN_CLUSTER,
    KEY,
    ON_H2,
    POWER_ON,
    READS,
    STATIC,
    STORE0,
    STORE1,
    WRITES,
    do,
    policy,
    write_appliance,
)

pytestmark = pytest.mark.one_salt

FAULT = "The simulator was told to refuse this"
FILTERS = ("host_name", "cluster_name", "object_type", "object_name")
WEB = {"object_type": "folder", "object_name": "prod/web"}

# States that fail before any write, with and without test=True.
REFUSALS = [
    (do("tag.attached", "env:prod"), "object_type is required"),
    (do("tag.attached", "env:prod", object_type="esxi"), "A write needs"),
    (do("tag.attached", "env:prod", object_type="host", object_name=H0), "no object_type 'host'"),
    (do("tag.attached", "env:prd", **ON_H2), "Did you mean 'env:prod'"),
    (do("tag.attached", "env:test", **ON_H2), "it has prod, and an object can have only one"),
    (do("tag.attached", "x", tags=["prod", "test"], host_name=H0), "only one tag of env"),
    (do("tag.attached", "prod", **IN_CLUSTER), "only for: HostSystem, VirtualMachine"),
    (do("tag.attached", "prod", object_type="vm", **ON_H2), "There is no VM in host"),
    (do("tag.present", "new"), "needs its category"),
    (do("tag.present", "envv:new"), "Did you mean 'env'"),
    (do("tag.present_category", "env", associable_types=["esxi"]), "can only grow"),
    (do("tag.absent_category", "env"), "it has 2 tags"),
    (do("custom_attribute.assigned", "x", values={"onwer": "a"}, **ON_H2), "Did you mean 'owner'"),
    (do("esxi.role_present", "a", privilege_ids=[POWER_ON + "n"]), f"Did you mean '{POWER_ON}'"),
    (do("esxi.role_present", "ReadOnly", privilege_ids=[POWER_ON]), "vSphere's own roles"),
    (do("esxi.role_present", "a", privilege_ids=[], esxi_host_name=H0), "has no"),
    (do("esxi.role_absent", "operator"), "1 permissions give this role"),
    (do("permission.present", "a", role="Nobody", **WEB), "There is no role"),
    (do("license_mgr.present", "x", license_key="WRONG-12345"), "not valid for this product"),
    (do("license_mgr.absent", "x", license_key=KEY), "assigned to 1 objects"),
    (do("storage_policy.config", "x", config=[policy(a=[1])]), "needs rules"),
    (do("storage_policy.config", "x", config=[{"policyName": "new"}]), "needs constraints"),
    (do("folder.absent", "prod"), "not empty"),
    (do("folder.absent", "/", force=True), "top folder"),
    (do("folder.move", "prod", destination_folder_name="prod/web", type="vm"), "into itself"),
    (do("folder.rename", "prod", new_folder_name="old", type="vm"), "already"),
    (do("resource_pool.absent", "batch", **IN_CLUSTER), "not empty"),
    (do("resource_pool.present", "a/b", **IN_CLUSTER), "no resource pool 'a'"),
    (do("resource_pool.present", "a", cpu_shares="many", **IN_CLUSTER), "must be a number"),
    (do("resource_pool.present", "a", cpu_limit=1, cpu_reservation=2, **IN_CLUSTER), "is below"),
    (do("cluster_drs.rule_present", "a", affinity=True, vm_names=[VM0], **IN_CLUSTER), "two VMs"),
    (do("cluster_drs.rule_present", "web", affinity=True, vm_names=[VM0, VM1], **IN_CLUSTER),
        "another kind"),
    (do("dvswitch.absent", "dvs1", force=True), "1 VMs are connected to web"),
    (do("dvswitch.present", "dvs1", switch_version="5.0.0"), "cannot go back"),
    (do("dvswitch.host_present", "dvs1", nics=["vmnic0"], **ON_H2), "uplink of vSwitch0"),
    (do("esxi.vswitch_present", "a", nics=["vmnic1"], **ON_H2), "uplink of dvs1"),
    (do("dvswitch.host_absent", "dvs1", host_name=H1), "1 of its VMs"),
    (do("dvportgroup.absent", "web", switch_name="dvs1"), "1 VMs are connected"),
    (do("dvportgroup.present", "a", switch_name="dvs1", vlan_trunk=["9-1"]), "lists VLANs"),
    (do("dvportgroup.present", "a", switch_name="dvs1", active_uplinks=["up"]), "no uplink 'up'"),
    (do("datastore.maintenance_mode", STORE0, enter_maintenance_mode=True), "no Storage DRS"),
    (do("datastore_cluster.present", "other", datastores=[STORE1]), "is in pod"),
    (do("datastore_cluster.absent", "pod"), "not empty"),
    (do("esxi.vmkernel_adapter_absent", "vmk0", **ON_H2), "only management adapter"),
    (do("esxi.vmkernel_adapter_present", "vmk0", enable_management_traffic=False, **ON_H2),
        "only management adapter"),
    (do("esxi.vmkernel_adapter_present", "vmk7", port_group_name="VM Network", **STATIC, **ON_H2),
        "would name a new adapter vmk2"),
    (do("esxi.vmkernel_adapter_present", "vmk2", port_group_name="Storage", **STATIC, **ON_H2),
        "only one adapter"),
    (do("esxi.vmkernel_adapter_present", "a", port_group_name="VM Network", **ON_H2),
        "give network_ip_address"),
    (do("esxi.vmkernel_adapter_present", "vmk1", network_default_gateway="10.0.0.1", **ON_H2),
        "outside 192.0.2.0/24"),
    (do("esxi.vmotion_configured", "x", enabled=True, device="vmk9", **ON_H2), "no VMkernel"),
    (do("esxi.acceptance_level", "x", level="vmware_certified", **ON_H2), "that level: a-driver"),
    (do("vm.disk_present", VM0, disk="Hard disk 1", size_gb=1), "cannot shrink"),
    (do("vm.disk_present", VM1, disk="Hard disk 1", size_gb=99), "has snapshots"),
    (do("vm.disk_present", VM0, disk="Hard disk 3", size_gb=1), "would be Hard disk 2"),
    (do("vm.disk_present", VM0, disk="scsi0:7", size_gb=1), "cannot take a disk"),
    (do("vm.disk_present", VM0, disk="Hard disk 1", datastore_name=STORE1), "only a new disk"),
    (do("vm.disk_absent", VM0, disk="Hard disk 1"), "by its slot"),
    (do("vm.network_adapter_present", VM0, adapter="Network adapter 2", network_name="wbe"),
        "has no network"),
    (do("vm.network_adapter_present", VM0, adapter="Network adapter 1", mac="00:50:56:00:00:01"),
        "must be off"),
    (do("vm.set_boot_manager", VM0, efi_secure_boot_enabled=True), "not EFI"),
    (do("vm.relocate", VM0), "give new_host_name"),
    (do("vm.relocate", VM0, folder="web"), "no vm folder 'web'"),
    (do("vm.ovf_deployed", "a", host_name=H0, path="/nowhere/a.ova"), "cannot read /nowhere"),
    (do("vm.ovf_deployed", "a", host_name=H0, path="{folder}/fw.vmdk"), "no OVF"),
    (do("vm.ovf_deployed", "a", host_name=H0, path="{folder}/fw.ova"), "give datastore_name"),
]  # fmt: skip


@pytest.fixture
def sim():
    with Simulator(datastores=2) as simulator:
        yield simulator


@pytest.fixture(scope="module")
def run(loaded_minion, tmp_path_factory):
    """Call a step's function, or with `test` given, apply its state."""
    folder = tmp_path_factory.mktemp("appliance")
    write_appliance(folder)

    def fill(value):
        return value.replace("{folder}", str(folder)) if isinstance(value, str) else value

    def run(step, without=(), **test):
        kwargs = {key: fill(value) for key, value in step.kwargs.items() if key not in without}
        how = loaded_minion.apply if test else loaded_minion.call
        result = how(step.function, *map(fill, step.args), **kwargs, **test)
        assert test or loaded_minion.retcode == 0, result
        return result

    return run


@pytest.fixture(scope="module")
def furnished(loaded_minion, run):
    with Simulator(datastores=2) as simulator:
        loaded_minion.use(simulator.login)
        for step in FURNITURE:
            run(step)
        yield simulator


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.id for case in cases])


def prepare(sim, run, case):
    for step in case.prepare:
        run(step)
    assert case.probe(sim) != case.after
    sim.calls()


@each([case for case in WRITES if case.state])
def test_state(sim, minion, run, case):
    prepare(sim, run, case)
    preview = run(case.state, test=True)
    assert (preview["result"], bool(preview["changes"])) == (None, True), preview["comment"]
    if case.identity:
        with minion.as_identity(sim.login, case.identity):
            own = run(case.state, FILTERS, test=True)
        assert own["changes"] in (preview["changes"], *preview["changes"].values()), own["comment"]
    assert writes(sim.calls()) == {}

    sim.inject("*", fault=FAULT)
    failed = run(case.state, test=False)
    assert (failed["result"], failed["changes"]) == (False, {})
    assert FAULT in failed["comment"]
    sim.heal()

    done = run(case.state, test=False)
    assert (done["result"], done["changes"]) == (True, preview["changes"]), done["comment"]
    assert case.probe(sim) == case.after

    sim.calls()
    again = run(case.state, test=False)
    assert (again["result"], again["changes"]) == (True, {}), again["comment"]
    assert writes(sim.calls()) == {}
    assert KEY not in str([preview, failed, done])


@each([case for case in WRITES if case.function])
def test_function(sim, minion, run, case):
    prepare(sim, run, case)
    assert run(case.function)
    assert case.probe(sim) == case.after
    if not case.once:
        sim.calls()
        assert run(case.function)
        assert writes(sim.calls()) == {}


@pytest.mark.parametrize(("step", "way", "expected"), READS, ids=[one[0].function for one in READS])
def test_read(furnished, loaded_minion, run, step, way, expected):
    loaded_minion.use(furnished.login)
    furnished.calls()
    result = run(step)
    for key in way if isinstance(way, list) else ():
        result = result[key]
    assert (way(result) if callable(way) else result) == expected
    assert writes(furnished.calls()) == {}


@pytest.mark.parametrize(("step", "message"), REFUSALS, ids=[one[1] for one in REFUSALS])
def test_refusal(furnished, loaded_minion, run, step, message):
    loaded_minion.use(furnished.login)
    furnished.calls()
    for test in (True, False):
        state = run(step, test=test)
        assert (state["result"], message in state["comment"]) == (False, True), state["comment"]
    assert writes(furnished.calls()) == {}


def test_a_preview_counts_on_the_earlier_states(minion, run):
    site = [
        do("resource_pool.present", "a", **IN_CLUSTER),
        do("resource_pool.present", "a/b", **IN_CLUSTER),
        do("vm.relocate", VM0, resource_pool="a/b"),
        do("vm.disk_present", VM0, disk="Hard disk 2", size_gb=1),
        do("vm.disk_present", VM0, disk="Hard disk 3", size_gb=1),
    ]
    for test, result in ((True, None), (False, True), (True, True)):
        for step in site:
            state = run(step, test=test)
            assert state["result"] is result, (step, state)


def test_a_switch_keeps_what_is_not_named(minion):
    def configure(**settings):
        before = minion.call("vmware_dvswitch.get", "dvs1")
        minion.call("vmware_dvswitch.configure", DATACENTER, "dvs1", **settings)
        after = minion.call("vmware_dvswitch.get", "dvs1")
        return {key: value for key, value in after.items() if value != before[key]}

    minion.call("vmware_dvswitch.configure", DATACENTER, "dvs1", contact_description="x42")
    for settings in (
        {"contact_name": "ops"},
        {"network_promiscuous": True},
        {"discovery_protocol": "lldp"},
        {"multicast_filtering_mode": "basic", "switch_description": "Core"},
        {"health_vlan_mtu": True, "health_vlan_mtu_interval": 5},
        {"health_check_teaming_failover": True},
        {"switch_version": "7.0.0"},
    ):
        assert configure(**settings) == settings
    assert configure(uplink_count=3) == {"uplinks": ["uplink1", "uplink2", "Uplink 3"]}
    assert configure(discovery_protocol="disabled")["discovery_operation"] is None


def test_with_two_datacenters_a_name_needs_its_own(loaded_minion):
    with Simulator(datacenters=2, hosts=1, vms=1) as sim:
        minion = loaded_minion
        minion.use(sim.login)
        assert "name the one" in minion.apply("vmware_folder.present", "a")["comment"]
        with pytest.raises(SalternError, match="ambiguous"):
            minion.call("vmware_datastore.maintenance_mode", STORE0)
        with minion.as_identity(sim.login, "DC1"):
            minion.call("vmware_folder.create", "a", "vm")
            minion.call("vmware_dvswitch.configure", "dvs1")
            with pytest.raises(SalternError, match="an identity acts only on itself"):
                minion.call("vmware_folder.create", "a", DATACENTER, "vm")
        assert minion.call("vmware_folder.list") == ["/DC1/vm/a"]
        assert minion.call("vmware_dvswitch.list", datacenter_name=DATACENTER) == []


def test_a_vm_that_leaves_its_cluster_gets_the_new_pool(sim, minion):
    minion.call("vmware_cluster.create", "spare", DATACENTER)
    minion.call("vmware_esxi.maintenance_mode", H2)
    minion.call("vmware_esxi.move", H2, "spare")
    state = minion.apply("vmware_vm.relocate", VM0, new_host_name=H2, test=True)
    assert (state["result"], "in maintenance mode" in state["comment"]) == (False, True)
    minion.call("vmware_esxi.exit_maintenance_mode", H2)
    minion.call("vmware_vm.relocate", VM0, H2)
    assert (
        sim.read(VM0, "resourcePool")
        == sim.read("spare", "resourcePool")
        != sim.read(CLUSTER, "resourcePool")
    )


def test_the_manuals_examples(sim, minion, tmp_path):
    write_appliance(tmp_path)
    names = {"cluster_name: prod": f"cluster_name: {CLUSTER}", "web1": VM0, "web2": VM1}
    names |= {"lun7": STORE0, "lun8": STORE1, "esx1.example.org": H0, "/srv/images": str(tmp_path)}
    text = "".join(
        re.findall(r"```yaml\n(.*?)```", (REPO / "docs/vsphere_site.md").read_text(), re.S)
    )
    (tmp_path / "site.sls").write_text(re.sub("|".join(names), lambda match: names[match[0]], text))
    states = minion.render(tmp_path / "site.sls").values()
    assert len(states) == 22
    for test, result in ((True, None), (False, True), (True, True)):
        for function, name, arguments in states:
            state = minion.apply(function, name, test=test, **arguments)
            assert state["result"] is result, state
