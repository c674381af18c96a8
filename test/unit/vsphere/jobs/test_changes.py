"""A write changes only what it was given, and `test=True` predicts the real run."""

import json
import subprocess

import pytest
from pyVmomi import vim

from support import REPO, write_tree
from support.estate import BIN
from support.vsphere import CLUSTER, DATACENTER, H0, H2, VM0, VM1, minion_options, writes

ON_H0 = {"host_name": H0}
NFS = {"remote_host": "nas", "remote_path": "/isos", **ON_H0}
PERCENTAGES = {"cpu_failover_resources_percent": 25, "memory_failover_resources_percent": 20}


def reserving(**settings):
    return {"admission_control_policy": {"reservation_based_admission_control": settings}}


@pytest.mark.one_salt
@pytest.mark.parametrize("enabled", [True, False])
def test_one_option_of_a_cluster_changes_alone(minion, enabled):
    options = {"drs": {"vmotion_rate": 2}, "ha": {"isolation_response": "shutdown"}}
    for part, option in options.items():
        module = f"vmware_cluster_{part}"
        minion.call(f"{module}.configure", CLUSTER, enable=enabled)
        before = minion.call(f"{module}.get", CLUSTER)
        assert minion.apply(f"{module}.configured", CLUSTER)["changes"] == {}
        minion.call(f"{module}.configure", CLUSTER, **option)
        assert minion.call(f"{module}.get", CLUSTER) == before | option | {"enabled": enabled}


@pytest.mark.one_salt
def test_what_a_hosts_state_leaves_out_stays(sim, minion):
    minion.call("vmware_datastore.mount_nfs", "isos", read_only=True, version=4.1, **NFS)
    assert minion.apply("vmware_datastore.nfs_mounted", "isos", force=True, **NFS)["changes"] == {}
    minion.call("vmware_esxi.service_start", "ntpd", **ON_H0)
    sim.calls()
    minion.apply("vmware_esxi.ntp_config", "time", ntp_servers=["a"], **ON_H0)
    assert writes(sim.calls()) == {"UpdateDateTimeConfig": 1}


@pytest.mark.one_salt
def test_admission_percentages_hold(sim, minion):
    def held():
        policy = sim.read(CLUSTER, "configurationEx.dasConfig.admissionControlPolicy")
        return policy.cpuFailoverResourcesPercent, policy.memoryFailoverResourcesPercent

    minion.call("vmware_cluster_ha.configure", CLUSTER, **reserving(autocompute_percentages=True))
    assert held() == (33, 33)
    minion.call("vmware_cluster_ha.configure", CLUSTER, **reserving(**PERCENTAGES))
    assert held() == (25, 20)
    minion.call("vmware_cluster_ha.configure", CLUSTER, **reserving(failover_level=2))
    assert held() == (25, 20)


@pytest.mark.one_salt
def test_any_other_allowed_host_is_drift(minion):
    def allow(**hosts):
        value = {"sshServer": {"allowed_hosts": hosts}}
        changes = minion.apply("vmware_esxi.firewall_config", "x", value=value, **ON_H0)["changes"]
        return changes and changes[H0]["new"]["sshServer"]["allowed_hosts"]

    allow(ip_network=["192.0.2.0/24"], ip_address=["198.51.100.7"])
    assert allow(ip_network=["198.51.100.7/32", "192.0.2.0/24"]) == {}
    assert allow(ip_network=["192.0.2.0/24"]) == {"ip_address": []}
    assert allow(all_ip=True) == {"all_ip": True}
    assert allow(ip_network=["192.0.2.0/24"]) == {"all_ip": False}
    assert allow(ip_address=["2001:DB8::1"]) == {"ip_address": ["2001:db8::1"], "ip_network": []}
    assert allow(ip_address=["2001:db8:0::1"]) == {}


FAILURES = [
    ("esxi.service", "ssh", {"running": True, "profile": "nope", **ON_H0}, "No vSphere profile"),
    ("datacenter.present", "ams", {"profile": "nope"}, "No vSphere profile"),
    ("datacenter.present", "ams", {"profil": "nope"}, "Did you mean 'profile'"),
    ("esxi.port_group_present", "a", {"vswitch_name": "vSwitch9", **ON_H0}, "has no switch"),
    ("esxi.port_group_absent", "Management Network", ON_H0, "vmk0 is connected"),
    ("esxi.vswitch_absent", "vSwitch0", {"force": True, **ON_H0}, "vmk0 is connected"),
    ("esxi.vswitch_present", "b", {"nics": ["vmnic9"], **ON_H0}, "no physical adapter"),
    ("esxi.vswitch_present", "b", {"nics": ["vmnic0"], **ON_H0}, "uplink of vSwitch0"),
    ("esxi.vswitch_present", "b", {"mtu": 90000, **ON_H0}, "from 1280"),
    ("esxi.dns_config", "x", {"hostname": "a.example.org", **ON_H0}, "without dots"),
    ("esxi.advanced_configs", "x", {"configs": {"UserVars.ESXiShellTimeOut": 10**6}, **ON_H0},
        "from 0 to 86400"),
    ("esxi.advanced_configs", "x", {"configs": {"Config.HostAgent.log.level": "loud"}, **ON_H0},
        "must be one of: none"),
    ("esxi.user_present", "audit", {"password": "", **ON_H0}, "password is empty"),
    ("cluster_ha.configured", CLUSTER, reserving(cpu_failover_resources_percent=101), "to 100"),
    ("cluster_ha.configured", CLUSTER, reserving(autocompute_percentages=True, **PERCENTAGES),
        "leaves no room"),
    ("vm.configured", VM1, {"num_cpus": 2}, "must be off"),
    ("vm.configured", VM0, {"num_cpus": 3, "cores_per_socket": 2}, "multiple of 2"),
    ("vm.power_state", VM0, {"power": "powered-on"}, "it is a template"),
    ("vm.power_state", VM1, {"power": "shutdown"}, "VMware Tools does not run"),
    ("vm.snapshot_present", VM0, {"snapshot_name": "a"}, "it is a template"),
    ("vm.present", "a", {"template_name": VM0, "memory_mb": 1023, **ON_H0}, "multiple of 4"),
]  # fmt: skip


@pytest.mark.one_salt
def test_a_preview_fails_as_the_real_run_does(sim, minion):
    sim.call(VM0, "PowerOffVM_Task")
    sim.call(VM0, "MarkAsTemplate")
    sim.call(VM1, "ReconfigVM_Task", spec=vim.vm.ConfigSpec(annotation="no tools"))
    sim.calls()
    for function, name, arguments, message in FAILURES:
        for test in (True, False):
            state = minion.apply(f"vmware_{function}", name, test=test, **arguments)
            assert (state["result"], message in state["comment"]) == (False, True), state
    assert writes(sim.calls()) == {}


@pytest.mark.one_salt
def test_a_running_vm_grows_where_hot_add_is_on(sim, minion):
    sim.call(VM0, "ReconfigVM_Task", spec=vim.vm.ConfigSpec(memoryHotAddEnabled=True))
    assert minion.apply("vmware_vm.configured", VM0, memory_mb=64)["result"] is True
    assert minion.apply("vmware_vm.configured", VM0, memory_mb=32, test=True)["result"] is False


@pytest.mark.one_salt
def test_a_run_that_would_pass_is_not_previewed_as_failing(minion):
    run = [
        ("esxi.vswitch_present", "vSwitch1", ON_H0),
        ("esxi.port_group_present", "a", {"vswitch_name": "vSwitch1", **ON_H0}),
        ("vm.power_state", VM0, {"power": "powered-off"}),
        ("vm.configured", VM0, {"num_cpus": 2}),
        ("vm.absent", VM0, {}),
        ("esxi.disconnected", H2, {}),
        ("esxi.absent", H2, {}),
    ]
    for test, result in ((True, None), (False, True)):
        for function, name, arguments in run:
            state = minion.apply(f"vmware_{function}", name, test=test, **arguments)
            assert state["result"] is result, state


@pytest.mark.one_salt
def test_an_earlier_state_hides_no_mistake(sim, minion):
    def preview(function, name, **arguments):
        return minion.apply(f"vmware_{function}", name, test=True, **arguments)["result"]

    minion.use({"default": sim.login, "west": sim.login})
    assert preview("cluster.present", "new", datacenter_name=DATACENTER) is None
    assert preview("cluster_ha.configured", "new", **reserving(failover_level=1)) is None
    assert preview("cluster_ha.configured", "new", **reserving(fail_level=1)) is False
    assert preview("cluster_ha.configured", "new", enable=True, profile="west") is False
    assert preview("cluster.present", "other", datacenter_name="new") is False
    assert preview("esxi.present", "esx9", cluster_name="new") is False
    assert preview("esxi.dns_config", "x", servers=["ns1"], cluster_name="new") is False


def test_salt_call_previews_a_wrong_profile_or_argument_as_an_error(sim, tmp_path):
    options = minion_options(tmp_path, utils_dirs=[str(REPO / "_utils")])
    (tmp_path / "minion").write_text(json.dumps(options | {"saltext.vmware": sim.login}))
    mistakes = {"profile": "nope", "runing": True, "startup_policy": "never"}
    states = {
        key: {"vmware_esxi.service": [{"name": "ssh"}, {"running": True}, ON_H0, {key: value}]}
        for key, value in mistakes.items()
    }
    write_tree(tmp_path, {"states/wrong.sls": f"# platforms: [any]\n{json.dumps(states)}"})
    argv = [BIN / "salt-call", "-c", tmp_path, "--out=json", "state.apply", "wrong", "test=True"]
    done = subprocess.run(argv, capture_output=True, text=True)
    results = json.loads(done.stdout)["local"].values()
    assert {one["__id__"]: one["result"] for one in results} == dict.fromkeys(mistakes, False)
