"""Reads, guards, and the writes that take more than the table in test_operations.py."""

import base64
import json
from datetime import datetime, timezone

import pytest
from pyVmomi import vim

from saltern.errors import SalternError
from support.simulator import Simulator
from support.vsphere import CLUSTER, DATACENTER, H0, H1, H2, VM0, VM1, ours, writes
from support.vsphere_site import FUNCTIONS

pytestmark = pytest.mark.one_salt

ON_H0 = {"host_name": H0}
TIMEOUT = "UserVars.ESXiShellTimeOut"
NFS = {"remote_host": "nas", "remote_path": "/isos"}

# The function, its arguments, the way into the result, and what is there.
READS = [
    ("esxi.list_hosts", {}, [], [H0, H1, H2]),
    ("esxi.get", {}, [H0, "product_version"], "6.5.0"),
    ("esxi.get", {"key": "nics/vmk0/mtu", "delimiter": "/"}, [H0], 1500),
    ("esxi.get", {"key": "nothing", "default": 7}, [H0], 7),
    ("esxi.list_services", {"startup_policy": True}, [H0, "DCUI", "state"], "running"),
    ("esxi.list_services", {"service_name": "ntpd", "state": "running"}, [H0], {}),
    ("esxi.get_service_running", {"service_name": "DCUI"}, [H0], {"DCUI": True}),
    ("esxi.get_service_policy", {"service_name": "ssh"}, [H0], {"ssh": "off"}),
    ("esxi.get_ntp_config", {}, [H0, "ntp_servers"], []),
    ("esxi.get_dns_config", {}, [H0, "ip"], ["8.8.8.8"]),
    ("esxi.get_syslog_config", {}, [H0, "size_kb"], 1024),
    ("esxi.get_advanced_config", {"config_name": TIMEOUT}, [H0], {TIMEOUT: 0}),
    ("esxi.get_advanced_config", {"config_name": "UserVars."}, [H0, TIMEOUT], 0),
    ("esxi.get_firewall_config", {"ruleset_name": "sshServer"}, [H0, 0, "rule", 0, "port"], 22),
    ("esxi.get_all_firewall_configs", {}, [H0, 0, "key"], "CIMHttpServer"),
    ("esxi.list_vswitches", {}, [H0, "vSwitch0", "nics"], ["vmnic0"]),
    ("esxi.list_port_groups", {}, [H0, "VM Network", "vswitch_name"], "vSwitch0"),
    ("esxi.get_user", {"user_name": "root"}, [H0, "root", "description"], "Administrator"),
    ("esxi.in_maintenance_mode", {"host": H0}, [], {"maintenanceMode": "normal"}),
    ("esxi.in_lockdown_mode", {}, [H0], {"lockdownMode": "normal"}),
    ("datacenter.list", {}, [], [DATACENTER]),
    ("datacenter.get", {"name": DATACENTER}, ["clusters"], [CLUSTER]),
    ("cluster.list", {}, [], {DATACENTER: [CLUSTER]}),
    ("cluster.get", {"cluster_name": CLUSTER}, ["hosts"], [H0, H1, H2]),
    ("cluster_drs.get", {"cluster_name": CLUSTER}, ["enabled"], True),
    ("cluster_ha.get", {"cluster_name": CLUSTER}, ["enabled"], False),
    ("vm.list", {"host_name": H1}, [], [VM1]),
    ("vm.list", {"host_name": H2}, [], []),
    ("vm.list_templates", {}, [], []),
    ("vm.info", {"vm_name": VM1}, [VM1, "esxi_hostname"], H1),
    ("vm.snapshot", {"vm_name": VM0}, [], {"snapshots": []}),
    ("datastore.get", {}, [-1, "name"], "LocalDS_0"),
    ("datastore.list_datastores", {}, [H0, 0, "name"], "LocalDS_0"),
    ("datastore.list_nfs_mounts", {}, [H0], {}),
]  # fmt: skip

# What is refused before any write: the function, its arguments, and the message.
REFUSALS = [
    ("esxi.power_state", {"state": "reboot", **ON_H0}, "not in maintenance mode"),
    ("esxi.power_state", {"state": "shutdown", **ON_H0}, "not in maintenance mode"),
    ("esxi.power_state", {"state": "standby", **ON_H0}, "not in maintenance mode"),
    ("esxi.power_state", {"state": "rebot", **ON_H0}, "Did you mean 'reboot'"),
    ("esxi.remove", {"host": H0}, "holds 1 VMs"),
    ("esxi.remove", {"host": H2}, "enter that, disconnect it, or pass force"),
    ("esxi.remove", {"host": H2, "force": "false"}, "force must be True or False"),
    ("esxi.move", {"host": H0, "cluster_name": "spare"}, "so it cannot leave DC0_C0"),
    ("esxi.add", {"host": "esx9", "cluster_name": CLUSTER}, "give its password"),
    ("esxi.remove_vswitch", {"vswitch_name": "vSwitch0", **ON_H0}, "holds the port groups"),
    ("esxi.service_start", {"service_name": "ntp", **ON_H0}, "Did you mean 'ntpd'"),
    ("esxi.set_advanced_configs", {"config_dict": {TIMEOUT: 1, "No": 1}, **ON_H0}, "no option"),
    ("esxi.set_advanced_configs", {"config_dict": {TIMEOUT: "soon"}, **ON_H0}, "whole number"),
    ("esxi.set_advanced_configs", {"config_dict": {TIMEOUT: None}, **ON_H0}, "whole number"),
    ("esxi.set_advanced_configs", {"config_dict": {TIMEOUT: 2**63}, **ON_H0}, "63 bits"),
    ("esxi.set_dns_config", {"servers": ["ns1"], **ON_H0}, "does not appear to be an IP"),
    ("esxi.set_ntp_config", {"ntp_servers": ["a\0"], **ON_H0}, "control character"),
    ("esxi.set_firewall_config", {"firewall_config": {"name": "dns", "enable": True}, **ON_H0},
        "'enabled'"),
    ("esxi.set_all_firewall_configs", {"firewall_configs": [
        {"name": "syslog", "enabled": True},
        {"name": "dns", "allowed_hosts": {"ip_network": ["192.0.2.1/24"]}},
    ], **ON_H0}, "has host bits set"),
    ("esxi.set_port_group", {"port_group_name": "a", "vswitch_name": "vSwitch0",
        "vlan_id": 5000, **ON_H0}, "4095"),
    ("datastore.unmount_nfs", {"datastore_name": "LocalDS_0", **ON_H0}, "not an NFS datastore"),
    ("datacenter.delete", {"name": DATACENTER}, "not empty"),
    ("cluster.delete", {"name": CLUSTER}, "not empty"),
    ("cluster_drs.configure", {"cluster": CLUSTER, "enable": True, "vmotion_rate": 6}, "from 1"),
    ("vm.destroy", {"vm_name": VM0}, "it is poweredOn"),
    ("vm.configure", {"vm_name": VM0, "num_cpus": 0}, "must be from 1 to"),
    ("vm.destroy_snapshot", {"vm_name": VM0, "snapshot_name": "x"}, "no snapshot 'x'"),
    ("vm.deploy_template", {"vm_name": "a", "template_name": "x", **ON_H0}, "no VM 'x'"),
    ("vm.deploy_template", {"vm_name": VM1, "template_name": VM0, **ON_H0}, "already has a VM"),
    ("vm.deploy_template", {"vm_name": "a", "template_name": VM0}, "host_name or cluster_name"),
]  # fmt: skip


@pytest.fixture(scope="module")
def unchanged():
    """One simulator for the tests that must leave it as it is."""
    with Simulator() as sim:
        yield sim


def failure(minion, function, *args, **arguments):
    try:
        return minion.call(f"vmware_{function}", *args, **arguments)[H0]["error"]
    except SalternError as error:
        return str(error)


@pytest.mark.parametrize(("function", "arguments", "way", "expected"), READS)
def test_read(unchanged, loaded_minion, function, arguments, way, expected):
    loaded_minion.use(unchanged.login)
    unchanged.heal()
    unchanged.calls()
    result = loaded_minion.call(f"vmware_{function}", **arguments)
    for key in way:
        result = result[key]
    assert result == expected
    assert writes(unchanged.calls()) == {}

    unchanged.inject("RetrievePropertiesEx", fault="overloaded")
    assert "overloaded" in failure(loaded_minion, function, **arguments)


def test_no_read_is_left_out(loaded_minion):
    kinds = ("get", "list", "in_", "info", "snapshot")
    others = ours(loaded_minion.functions) - FUNCTIONS
    reads = {name for name in others if name.partition(".")[2].startswith(kinds)}
    assert reads == {f"vmware_{function}" for function, *_ in READS}


def test_refusals(sim, minion):
    minion.call("vmware_cluster.create", "spare", DATACENTER)
    sim.calls()
    for function, arguments, message in REFUSALS:
        assert message in failure(minion, function, **arguments), function
        assert writes(sim.calls()) == {}, function


@pytest.mark.parametrize(
    ("state", "name"),
    [("vm", VM0), ("esxi", H0), ("cluster", CLUSTER), ("datacenter", DATACENTER)],
)
def test_force_removes_what_is_in_use(sim, minion, state, name):
    for test in (True, False):
        assert minion.apply(f"vmware_{state}.absent", name, test=test)["result"] is False
    assert minion.apply(f"vmware_{state}.absent", name, force=True)["changes"]
    assert sim.read(name, "name") is None


def test_drs_keeps_resource_pools_unless_forced(sim, minion):
    share = vim.ResourceAllocationInfo(
        reservation=0, limit=-1, expandableReservation=True, shares=vim.SharesInfo(level="normal")
    )
    spec = vim.ResourceConfigSpec(cpuAllocation=share, memoryAllocation=share)
    sim.using(CLUSTER, lambda cluster: cluster.resourcePool.CreateResourcePool("gold", spec))
    refusal = failure(minion, "cluster_drs.configure", CLUSTER, enable=False)
    assert "would lose its resource pools" in refusal
    minion.call("vmware_cluster_drs.configure", CLUSTER, DATACENTER, False, force=True)
    assert sim.read(CLUSTER, "configurationEx.drsConfig.enabled") is False


@pytest.mark.parametrize(
    "policy",
    [
        {"slot_based_admission_control": {"failover_level": 2}},
        {"failover_host_admission_control": {"failover_hosts": [H1, H2]}},
        {"reservation_based_admission_control": {"cpu_failover_resources_percent": 25}},
    ],
)
def test_admission_control(minion, policy):
    def configured(**settings):
        return minion.apply("vmware_cluster_ha.configured", CLUSTER, enable=True, **settings)

    assert configured(admission_control_policy=policy, vm_max_failure_window=-1)["result"] is True
    assert configured(vm_monitoring="vmMonitoringOnly")["changes"]
    assert configured(admission_control_policy=policy, vm_max_failure_window=-1)["changes"] == {}
    ((name, settings),) = policy.items()
    wanted = {"admission_control_policy": name, "admission_control_enabled": True, **settings}
    assert minion.call("vmware_cluster.get", CLUSTER)["ha"].items() >= wanted.items()


def test_rebooted(sim, minion):
    def rebooted(**more):
        return minion.apply("vmware_esxi.rebooted", H0, **{"booted_after": since, **more})

    since = datetime.now(timezone.utc).isoformat()
    neighbour = sim.read(H1, "runtime.bootTime")
    assert rebooted(booted_after=None)["changes"] == {}
    assert "in the future" in rebooted(booted_after="2999-01-01")["comment"]
    assert "not in maintenance mode" in rebooted()["comment"]
    minion.call("vmware_esxi.maintenance_mode", H0)
    assert rebooted(test=True)["result"] is None
    sim.inject("RebootHost_Task", task_fault="refused", times=1)
    assert rebooted()["comment"] == f"{H0}: refused"

    assert rebooted()["changes"]["new"] == {"rebooted": True}
    assert sim.read(H0, "runtime.connectionState") == "connected"
    assert (rebooted()["changes"], sim.read(H1, "runtime.bootTime")) == ({}, neighbour)

    minion.call("vmware_esxi.power_state", "reboot", force=True, wait=True, host_name=H1)
    assert sim.read(H1, "runtime.bootTime") > neighbour


def test_a_password_is_set_when_it_is_another(sim, minion):
    def password(value, name="root", **more):
        return minion.apply("vmware_esxi.password_present", name, password=value, **ON_H0, **more)

    change = {H0: {"old": {"password": "(unknown)"}, "new": {"password": "(set)"}}}
    assert password("one-secret")["changes"] == change
    assert password("one-secret")["changes"] == {}
    assert password("two-secret", test=True)["result"] is None
    sim.inject("UpdateUser", fault="too weak", times=1)
    assert password("two-secret")["comment"] == f"{H0}: too weak"
    assert password("two-secret")["changes"] == change
    assert writes(sim.calls()) == {"UpdateUser": 3}
    assert "has no user 'nobody'" in password("two-secret", "nobody")["comment"]


def test_ntpd_restarts_only_for_new_servers(sim, minion):
    def ntp(*servers):
        settings = {"service_running": True, "service_restart": True, **ON_H0}
        minion.apply("vmware_esxi.ntp_config", "time", ntp_servers=list(servers), **settings)
        return list(writes(sim.calls()))

    assert ntp("a", "b") == ["StartService", "UpdateDateTimeConfig"]
    assert ntp("b", "a") == []
    assert ntp("c") == ["RestartService", "UpdateDateTimeConfig"]


def test_options_keep_their_types_and_may_be_emptied(minion):
    wanted = {
        "Security.AccountLockFailures": ("0", 0),
        "UserVars.SuppressShellWarning": (True, 1),
        "Config.HostAgent.plugins.solo.enableMob": ("true", True),
        "Syslog.global.logDir": ("", ""),
        "Annotations.WelcomeMessage": (42, "42"),
    }
    given = {key: value for key, (value, _) in wanted.items()}
    minion.call("vmware_esxi.set_advanced_configs", given, **ON_H0)
    found = minion.call("vmware_esxi.get_advanced_config", **ON_H0)[H0]
    assert {key: repr(found[key]) for key in wanted} == {k: repr(v) for k, (_, v) in wanted.items()}


def test_lockdown_does_not_loosen_a_strict_one(minion):
    minion.call("vmware_esxi.lockdown_mode", H0, strict=True)
    assert minion.call("vmware_esxi.lockdown_mode", H0) == {
        "lockdownMode": "inLockdown",
        "changes": False,
    }


@pytest.mark.parametrize("then", ["move", "remove"])
def test_a_host_outside_clusters(sim, minion, then):
    minion.call("vmware_esxi.add", "lone", "root", "secret", None, DATACENTER, False)
    if then == "move":
        state = minion.apply("vmware_esxi.present", "lone", cluster_name=CLUSTER)
        assert state["changes"] == {"old": {"cluster": None}, "new": {"cluster": CLUSTER}}
    else:
        minion.call("vmware_esxi.remove", "lone", force=True)
    assert sim.using(DATACENTER, lambda found: len(found.hostFolder.childEntity)) == 1


def test_another_export_replaces_a_mount_only_if_forced(minion):
    minion.call("vmware_datastore.mount_nfs", "isos", **NFS, all_hosts=True)
    assert len(minion.call("vmware_datastore.get", "isos")) == 1
    other = {**NFS, "remote_path": "/new", "version": 4.1, **ON_H0}
    assert "pass force=True" in failure(minion, "datastore.mount_nfs", "isos", **other)
    changes = minion.apply("vmware_datastore.nfs_mounted", "isos", force=True, **other)["changes"]
    assert [changes[H0][side]["remote_path"] for side in ("old", "new")] == ["/isos", "/new"]
    assert minion.call("vmware_datastore.list_nfs_mounts")[H0]["isos"]["version"] == "4.1"


def test_snapshots_of_one_name_are_told_apart_by_id(sim, minion):
    for name in ("daily", "daily", "last"):
        minion.call("vmware_vm.create_snapshot", VM0, name)
    assert "give snapshot_id: 1, 2" in failure(minion, "vm.destroy_snapshot", VM0, "daily")
    sim.inject("RevertToSnapshot_Task", task_fault="locked", times=1)
    assert failure(minion, "vm.revert_snapshot", VM0, "daily", 1) == f"{VM0}: locked"
    minion.call("vmware_vm.revert_snapshot", VM0, "daily", 1)
    found = sim.read(VM0, "snapshot")
    assert found.currentSnapshot == found.rootSnapshotList[0].snapshot

    going = {"snapshot_name": "daily", "snapshot_id": 2, "remove_children": True}
    assert minion.apply("vmware_vm.snapshot_absent", VM0, **going)["changes"]["new"] == {
        "snapshots": ["daily"]
    }
    assert [one["id"] for one in minion.call("vmware_vm.snapshot", VM0)["snapshots"]] == [1]


def test_a_clone_gets_its_cloud_config_and_a_failed_one_is_removed_again(sim, minion):
    sim.call(VM0, "PowerOffVM_Task")
    sim.call(VM0, "MarkAsTemplate")
    order = {"template_name": VM0, "cluster_name": CLUSTER, "datastore_name": "LocalDS_0"}
    order |= {"memory_mb": 64, "userdata": {"packages": ["vim"]}}
    sim.inject("ReconfigVM_Task", task_fault="no memory", times=1)
    first, second = (minion.apply("vmware_vm.present", "web1", **order) for _ in range(2))
    assert (first["result"], first["changes"]) == (False, {})
    assert first["comment"] == "web1: no memory; the half-made VM was removed again"
    assert second["changes"]["new"] == {"present": True, "template": VM0, "memory_mb": 64}
    assert minion.call("vmware_vm.list") == [VM1, "web1"]
    assert minion.call("vmware_vm.list_templates") == [VM0]

    found = {option.key: option.value for option in sim.read("web1", "config.extraConfig")}
    assert (
        base64.b64decode(found["guestinfo.userdata"]) == b'#cloud-config\n{"packages": ["vim"]}\n'
    )
    assert json.loads(base64.b64decode(found["guestinfo.metadata"]))["local-hostname"] == "web1"
