"""Every vSphere write as a case, with probes that read the simulator through pyvmomi."""

from collections.abc import Callable
from dataclasses import dataclass, field

from support.simulator import NEW_HOST_THUMBPRINT, property_of
from support.vsphere import CLUSTER, DATACENTER, H1, H2, VM0, VM1

ON_H2 = {"host_name": H2}


@dataclass
class Case:
    # Each is (function, name or first argument or None, further arguments).
    state: tuple
    function: tuple
    old: dict
    new: dict
    # Reads the setting from a pyvmomi object, or from None if there is no such object.
    probe: Callable
    after: object
    subject: str = H2
    neighbour: str = H1
    prepare: Callable = lambda sim, minion: None
    # For what is not idempotent by nature.
    repeats: bool = False
    on_identity: bool = True
    id: str = field(init=False)

    def __post_init__(self):
        self.id = self.function[0].removeprefix("vmware_")


def at(path, pick=lambda value: value):
    return lambda found: pick(property_of(found, path))


def keyed(path, key, pick, name=lambda item: item.key):
    return at(path, lambda items: next((pick(i) for i in items or [] if name(i) == key), None))


def service(key, attribute):
    return keyed("config.service.service", key, lambda found: getattr(found, attribute))


def option(key):
    return keyed("config.option", key, lambda found: found.value)


def ruleset(key, pick):
    return keyed("config.firewall.ruleset", key, pick)


def vswitch(key, pick):
    return keyed("config.network.vswitch", key, pick, name=lambda found: found.name)


def port_group(key, pick):
    return keyed("config.network.portgroup", key, pick, name=lambda found: found.spec.name)


def nfs_volumes(mounts):
    volumes = (mount.volume for mount in mounts or [])
    return [(v.name, v.remoteHost, v.remotePath) for v in volumes if hasattr(v, "remoteHost")]


def users(host):
    found = property_of(host, "configManager.userDirectory").RetrieveUserGroups(
        searchStr="", exactMatch=False, findUsers=True, findGroups=False
    )
    return {user.principal: user.fullName for user in found}


def snapshots(tree):
    return [snapshot.name for snapshot in tree or []]


def exists(found):
    return found is not None


def parent_name(found):
    return found and property_of(property_of(found, "parent"), "name")


def placement(vm):
    return vm and (vm.runtime.host.name, vm.summary.config.numCpu, vm.runtime.powerState)


def first(function, /, *args, **kwargs):
    return lambda sim, minion: minion.call(function, *args, **kwargs)


def in_maintenance(sim, minion):
    sim.call(H2, "EnterMaintenanceMode_Task", timeout=0)


def in_standby(sim, minion):
    sim.call(H2, "PowerDownHostToStandBy_Task", timeoutSec=0)


def spare_cluster(sim, minion):
    minion.call("vmware_cluster.create", "spare", DATACENTER)


def all_of(*steps):
    return lambda sim, minion: [step(sim, minion) for step in steps]


def powered_off(sim, minion):
    sim.call(VM0, "PowerOffVM_Task")


def template(sim, minion):
    powered_off(sim, minion)
    sim.call(VM0, "MarkAsTemplate")


def on_host(state, function, **rest):
    """A case for a host's setting; the filter is added."""
    state = (f"vmware_{state[0]}", state[1], {**state[2], **ON_H2})
    return Case(state, (f"vmware_{function[0]}", function[1], {**function[2], **ON_H2}), **rest)


def named(state, function, arguments=None, state_arguments=None, subject=H2, **rest):
    """A case whose state and function both take the object's name first."""
    arguments = arguments or {}
    state = (f"vmware_{state}", subject, arguments if state_arguments is None else state_arguments)
    return Case(state, (f"vmware_{function}", subject, arguments), subject=subject, **rest)


def on_vm(*args, **kwargs):
    return named(*args, subject=VM0, neighbour=VM1, **kwargs)


def on_cluster(*args, **kwargs):
    return named(*args, subject=CLUSTER, neighbour="spare", prepare=spare_cluster, **kwargs)


SSH_RULE = {"name": "sshServer", "allowed_hosts": {"ip_network": ["192.0.2.0/24"]}}
NFS = {"remote_host": "nas.example.org", "remote_path": "/isos"}
NFS_FACTS = {**NFS, "read_only": False, "version": "3"}
NEW_HOST = {
    "cluster_name": CLUSTER,
    "password": "new-secret",
    "ssl_thumbprint": NEW_HOST_THUMBPRINT,
}
INHERITED = {"promiscuous": None, "mac_changes": None, "forged_transmits": None}
EMPTY = {"nics": [], "port_groups": []}
USER = {"description": "", "group": False, "user_id": 1000, "shell_access": None}
CLONE = {"template_name": VM0, "host_name": H2, "num_cpus": 4, "power_on": True}
VM_NETWORK = {"vswitch_name": "vSwitch0", "vlan_id": 7, "promiscuous": True}

CASES = [
    on_host(
        ("esxi.service", "ssh", {"running": True}),
        ("esxi.service_start", "TSM-SSH", {}),
        old={"running": False}, new={"running": True},
        probe=service("TSM-SSH", "running"), after=True,
    ),
    on_host(
        ("esxi.service", "DCUI", {"running": False}),
        ("esxi.service_stop", "DCUI", {}),
        old={"running": True}, new={"running": False},
        probe=service("DCUI", "running"), after=False,
    ),
    on_host(
        ("esxi.service", "ntpd", {"startup_policy": True}),
        ("esxi.service_policy", "ntpd", {"startup_policy": True}),
        old={"startup_policy": "off"}, new={"startup_policy": "on"},
        probe=service("ntpd", "policy"), after="on",
    ),
    on_host(
        ("esxi.ntp_config", "time", {"service_running": True, "service_restart": True}),
        ("esxi.service_restart", "ntpd", {}),
        old={"service_running": False}, new={"service_running": True},
        probe=service("ntpd", "running"), after=True, repeats=True,
    ),
    on_host(
        ("esxi.ntp_config", "time", {"service_running": False, "ntp_servers": ["a", "b"]}),
        ("esxi.set_ntp_config", ["a", "b"], {}),
        old={"ntp_servers": []}, new={"ntp_servers": ["a", "b"]},
        probe=at("config.dateTimeInfo.ntpConfig.server"), after=["a", "b"],
    ),
    on_host(
        ("esxi.dns_config", "dns", {"servers": ["192.0.2.53"]}),
        ("esxi.set_dns_config", "192.0.2.53", {}),
        old={"ip": ["8.8.8.8"], "dhcp": True}, new={"ip": ["192.0.2.53"], "dhcp": False},
        probe=at("config.network.dnsConfig", lambda dns: (list(dns.address), dns.hostName)),
        after=(["192.0.2.53"], "localhost"),
    ),
    on_host(
        ("esxi.syslog_config", "logs", {"log_hosts": ["udp://a", "udp://b"], "rotate": 20}),
        ("esxi.set_syslog_config", ["udp://a", "udp://b"], {"rotate": 20}),
        old={"log_hosts": [], "rotate": 8},
        new={"log_hosts": ["udp://a", "udp://b"], "rotate": 20},
        probe=option("Syslog.global.logHost"), after="udp://a,udp://b",
    ),
    on_host(
        ("esxi.advanced_configs", "x", {"configs": {"UserVars.ESXiShellTimeOut": "900"}}),
        ("esxi.set_advanced_config", "UserVars.ESXiShellTimeOut", {"config_value": 900}),
        old={"UserVars.ESXiShellTimeOut": 0}, new={"UserVars.ESXiShellTimeOut": 900},
        probe=option("UserVars.ESXiShellTimeOut"), after=900,
    ),
    on_host(
        ("esxi.advanced_configs", "x", {"configs": {"Annotations.WelcomeMessage": "<é&>\r\n"}}),
        ("esxi.set_advanced_configs", {"Annotations.WelcomeMessage": "<é&>\r\n"}, {}),
        old={"Annotations.WelcomeMessage": ""}, new={"Annotations.WelcomeMessage": "<é&>\r\n"},
        probe=option("Annotations.WelcomeMessage"), after="<é&>\r\n",
    ),
    on_host(
        ("esxi.firewall_config", "rules", {"value": {"rules": [SSH_RULE]}}),
        ("esxi.set_firewall_config", SSH_RULE, {}),
        old={"sshServer": {"allowed_hosts": {"ip_network": [], "all_ip": True}}},
        new={"sshServer": {"allowed_hosts": {"ip_network": ["192.0.2.0/24"], "all_ip": False}}},
        probe=ruleset("sshServer", lambda found: (found.enabled, found.allowedHosts.allIp)),
        after=(True, False),
    ),
    on_host(
        ("esxi.firewall_config", "rules", {"value": {"syslog": {"enabled": True}}}),
        ("esxi.set_all_firewall_configs", [{"name": "syslog", "enabled": True}], {}),
        old={"syslog": {"enabled": False}}, new={"syslog": {"enabled": True}},
        probe=ruleset("syslog", lambda found: found.enabled), after=True,
    ),
    on_host(
        ("esxi.vswitch_present", "vSwitch1", {"mtu": 9000, "nics": ["vmnic1"]}),
        ("esxi.set_vswitch", "vSwitch1", {"mtu": 9000, "nics": "vmnic1"}),
        old={"present": False, "mtu": None, "nics": None},
        new={"present": True, "mtu": 9000, "nics": ["vmnic1"]},
        probe=vswitch("vSwitch1", lambda found: (found.mtu, found.spec.bridge.nicDevice[0])),
        after=(9000, "vmnic1"),
    ),
    on_host(
        ("esxi.vswitch_present", "vSwitch0", {"nics": ["vmnic1"], "mac_changes": False}),
        ("esxi.set_vswitch", "vSwitch0", {"nics": ["vmnic1"], "mac_changes": False}),
        old={"nics": ["vmnic0"], "mac_changes": True},
        new={"nics": ["vmnic1"], "mac_changes": False},
        probe=vswitch("vSwitch0", lambda found: (
            list(found.spec.policy.nicTeaming.nicOrder.activeNic),
            found.spec.policy.security.forgedTransmits,
        )),
        after=(["vmnic1"], True),
    ),
    on_host(
        ("esxi.vswitch_absent", "vSwitch1", {}),
        ("esxi.remove_vswitch", "vSwitch1", {}),
        prepare=first("vmware_esxi.set_vswitch", "vSwitch1", all_hosts=True),
        old={"present": True, "mtu": 1500, "num_ports": 128, **EMPTY, **INHERITED},
        new={"present": False},
        probe=vswitch("vSwitch1", exists), after=None,
    ),
    on_host(
        ("esxi.port_group_present", "Storage", {"vswitch_name": "vSwitch0", "vlan_id": 20}),
        ("esxi.set_port_group", "Storage", {"vswitch_name": "vSwitch0", "vlan_id": 20}),
        old={"present": False, "vswitch_name": None, "vlan_id": None},
        new={"present": True, "vswitch_name": "vSwitch0", "vlan_id": 20},
        probe=port_group("Storage", lambda found: found.spec.vlanId), after=20,
    ),
    on_host(
        ("esxi.port_group_present", "VM Network", VM_NETWORK),
        ("esxi.set_port_group", "VM Network", VM_NETWORK),
        old={"vlan_id": 0, "promiscuous": None}, new={"vlan_id": 7, "promiscuous": True},
        probe=port_group("VM Network", lambda found: found.spec.policy.security.allowPromiscuous),
        after=True,
    ),
    on_host(
        ("esxi.port_group_absent", "VM Network", {}),
        ("esxi.remove_port_group", "VM Network", {}),
        old={"present": True, "vswitch_name": "vSwitch0", "vlan_id": 0, **INHERITED},
        new={"present": False},
        probe=port_group("VM Network", exists), after=None,
    ),
    on_host(
        ("esxi.user_present", "audit", {"password": "new-secret", "description": "Auditor"}),
        ("esxi.add_user", "audit", {"password": "new-secret", "description": "Auditor"}),
        old={"present": False, "description": None, "password": None},
        new={"present": True, "description": "Auditor", "password": "(set)"},
        probe=users, after={"root": "Administrator", "audit": "Auditor"}, repeats=True,
    ),
    on_host(
        ("esxi.user_present", "audit", {"password": "new-secret", "description": "Auditor"}),
        ("esxi.update_user", "audit", {"description": "Auditor"}),
        prepare=first("vmware_esxi.add_user", "audit", "new-secret", all_hosts=True),
        old={"description": ""}, new={"description": "Auditor"},
        probe=users, after={"root": "Administrator", "audit": "Auditor"}, repeats=True,
    ),
    on_host(
        ("esxi.user_absent", "audit", {}),
        ("esxi.remove_user", "audit", {}),
        prepare=first("vmware_esxi.add_user", "audit", "new-secret", all_hosts=True),
        old={"present": True, **USER}, new={"present": False},
        probe=users, after={"root": "Administrator"},
    ),
    on_host(
        ("datastore.nfs_mounted", "isos", NFS),
        ("datastore.mount_nfs", "isos", NFS),
        old={"mounted": False}, new={"mounted": True, **NFS_FACTS},
        probe=at("config.fileSystemVolume.mountInfo", nfs_volumes),
        after=[("isos", "nas.example.org", "/isos")],
    ),
    on_host(
        ("datastore.nfs_unmounted", "isos", {}),
        ("datastore.unmount_nfs", "isos", {}),
        prepare=first("vmware_datastore.mount_nfs", "isos", **NFS, all_hosts=True),
        old={"mounted": True, **NFS_FACTS}, new={"mounted": False},
        probe=at("config.fileSystemVolume.mountInfo", nfs_volumes), after=[],
    ),
    named(
        "esxi.maintenance_mode", "esxi.maintenance_mode",
        {"maintenance_spec": "noAction"}, {"enter_maintenance_mode": True},
        old={"maintenance_mode": False}, new={"maintenance_mode": True},
        probe=at("runtime.inMaintenanceMode"), after=True,
    ),
    named(
        "esxi.maintenance_mode", "esxi.exit_maintenance_mode",
        {}, {"enter_maintenance_mode": False},
        prepare=first("vmware_esxi.maintenance_mode", all_hosts=True),
        old={"maintenance_mode": True}, new={"maintenance_mode": False},
        probe=at("runtime.inMaintenanceMode"), after=False,
    ),
    named(
        "esxi.lockdown_mode", "esxi.lockdown_mode", {}, {"enter_lockdown_mode": True},
        old={"lockdown_mode": "disabled"}, new={"lockdown_mode": "normal"},
        probe=at("config.lockdownMode"), after="lockdownNormal",
    ),
    named(
        "esxi.lockdown_mode", "esxi.exit_lockdown_mode", {}, {"enter_lockdown_mode": False},
        prepare=first("vmware_esxi.lockdown_mode", strict=True, all_hosts=True),
        old={"lockdown_mode": "strict"}, new={"lockdown_mode": "disabled"},
        probe=at("config.lockdownMode"), after="lockdownDisabled",
    ),
    *(
        on_host(
            ("esxi.power_state", "x", {"power": state}),
            ("esxi.power_state", state, {}),
            prepare=all_of(in_maintenance, *more),
            old={"power_state": old}, new={"power_state": state},
            probe=at("runtime.powerState"), after=after,
        )
        for old, state, after, more in [
            ("poweron", "shutdown", "unknown", []),
            ("poweron", "standby", "standBy", []),
            ("standby", "poweron", "poweredOn", [in_standby]),
        ]
    ),
    named(
        "esxi.disconnected", "esxi.disconnect",
        old={"connection_state": "connected"}, new={"connection_state": "disconnected"},
        probe=at("runtime.connectionState"), after="disconnected",
    ),
    named(
        "esxi.connected", "esxi.connect",
        prepare=first("vmware_esxi.disconnect", all_hosts=True),
        old={"connection_state": "disconnected"}, new={"connection_state": "connected"},
        probe=at("runtime.connectionState"), after="connected",
    ),
    named(
        "esxi.in_cluster", "esxi.move", {"cluster_name": "spare"},
        prepare=all_of(spare_cluster, in_maintenance),
        old={"cluster": CLUSTER}, new={"cluster": "spare"}, probe=parent_name, after="spare",
    ),
    named(
        "esxi.present", "esxi.add", NEW_HOST, subject="esx9", on_identity=False,
        old={"present": False}, new={"present": True, "cluster": CLUSTER, "datacenter": DATACENTER},
        probe=parent_name, after=CLUSTER,
    ),
    named(
        "esxi.absent", "esxi.remove", prepare=in_maintenance, repeats=True,
        old={"present": True, "cluster": CLUSTER},
        new={"present": False}, probe=exists, after=False,
    ),
    named(
        "datacenter.present", "datacenter.create", subject="ams", neighbour=DATACENTER,
        old={"present": False}, new={"present": True}, probe=exists, after=True, on_identity=False,
    ),
    named(
        "datacenter.absent", "datacenter.delete", subject="ams", neighbour=DATACENTER,
        prepare=first("vmware_datacenter.create", "ams"), repeats=True,
        old={"present": True, "hosts": []}, new={"present": False}, probe=exists, after=False,
    ),
    named(
        "cluster.present", "cluster.create",
        {"datacenter": DATACENTER}, {"datacenter_name": DATACENTER},
        subject="spare", neighbour=CLUSTER, on_identity=False,
        old={"present": False}, new={"present": True, "datacenter": DATACENTER},
        probe=exists, after=True,
    ),
    named(
        "cluster.absent", "cluster.delete", subject="spare", neighbour=CLUSTER,
        prepare=spare_cluster, repeats=True,
        old={"present": True, "hosts": []}, new={"present": False}, probe=exists, after=False,
    ),
    on_cluster(
        "cluster_drs.configured", "cluster_drs.configure",
        {"enable": True, "vmotion_rate": 5, "advanced_settings": {"MaxVcpusPerCore": 4}},
        old={"vmotion_rate": None, "advanced_settings": {}},
        new={"vmotion_rate": 5, "advanced_settings": {"MaxVcpusPerCore": "4"}},
        probe=at("configurationEx.drsConfig", lambda drs: (drs.vmotionRate, len(drs.option))),
        after=(1, 1),
    ),
    on_cluster(
        "cluster_ha.configured", "cluster_ha.configure", {"enable": True, "vm_max_failures": 2},
        old={"enabled": False, "vm_max_failures": None},
        new={"enabled": True, "vm_max_failures": 2},
        probe=at("configurationEx.dasConfig", lambda ha: (
            ha.enabled and ha.defaultVmSettings.vmToolsMonitoringSettings.maxFailures
        )),
        after=2,
    ),
    *(
        on_vm(
            "vm.power_state", "vm.power_state", {"state": state}, {"power": state},
            prepare=all_of(*more),
            old={"power_state": old}, new={"power_state": new},
            probe=at("runtime.powerState"), after=new,
        )
        for state, old, new, more in [
            ("powered-off", "poweredOn", "poweredOff", []),
            ("shutdown", "poweredOn", "poweredOff", []),
            ("suspend", "poweredOn", "suspended", []),
            ("powered-on", "poweredOff", "poweredOn", [powered_off]),
        ]
    ),
    on_vm(
        "vm.configured", "vm.configure", {"num_cpus": 2, "memory_mb": 2048}, prepare=powered_off,
        old={"num_cpus": 1, "memory_mb": 32}, new={"num_cpus": 2, "memory_mb": 2048},
        probe=at("config.hardware", lambda size: (size.numCPU, size.memoryMB)), after=(2, 2048),
    ),
    on_vm(
        "vm.snapshot_present", "vm.create_snapshot", {"snapshot_name": 2024}, repeats=True,
        old={"snapshots": []}, new={"snapshots": ["2024"]},
        probe=at("snapshot.rootSnapshotList", snapshots), after=["2024"],
    ),
    on_vm(
        "vm.snapshot_absent", "vm.destroy_snapshot", {"snapshot_name": "a/b"}, repeats=True,
        prepare=all_of(*(first("vmware_vm.create_snapshot", vm, "a/b") for vm in (VM0, VM1))),
        old={"snapshots": ["a/b"]}, new={"snapshots": []},
        probe=at("snapshot.rootSnapshotList", snapshots), after=[],
    ),
    on_vm(
        "vm.absent", "vm.destroy", prepare=powered_off, repeats=True,
        old={"present": True, "power_state": "poweredOff"}, new={"present": False},
        probe=exists, after=False,
    ),
    named(
        "vm.present", "vm.deploy_template", CLONE, subject="web1", neighbour=VM1,
        prepare=template, repeats=True, on_identity=False,
        old={"present": False},
        new={"present": True, "template": VM0, "num_cpus": 4, "power_state": "poweredOn"},
        probe=placement,
        after=(H2, 4, "poweredOn"),
    ),
]  # fmt: skip
