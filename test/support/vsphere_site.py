"""The writes to what a site builds on its hosts: tags, access, switches, storage and VM hardware.

Each is a case with a probe that reads the simulator through pyvmomi, or past the client.
"""

import io
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, field

from pyVmomi import vim

from support.simulator import property_of
from support.vsphere import CLUSTER, DATACENTER, H0, H1, H2, VM0, VM1
from support.vsphere_cases import keyed

KEY = "AAAAA-BBBBB-CCCCC-DDDDD-EEEEE"
POWER_ON = "VirtualMachine.Interact.PowerOn"
STORE0, STORE1 = "LocalDS_0", "LocalDS_1"
ON_H2, IN_CLUSTER = {"host_name": H2}, {"cluster_name": CLUSTER}
STATIC = {"network_ip_address": "192.0.2.5", "network_subnet_mask": "255.255.255.0"}
DESCRIPTOR = """<?xml version="1.0" encoding="UTF-8"?>
<Envelope xmlns="http://schemas.dmtf.org/ovf/envelope/1"
  xmlns:ovf="http://schemas.dmtf.org/ovf/envelope/1"
  xmlns:rasd="http://schemas.dmtf.org/wbem/wscim/1/cim-schema/2/CIM_ResourceAllocationSettingData">
<References><File ovf:id="file" ovf:href="fw.vmdk"/></References>
<DiskSection><Info/>
  <Disk ovf:diskId="disk" ovf:fileRef="file" ovf:capacity="1048576"/></DiskSection>
<NetworkSection><Info/><Network ovf:name="outside"/></NetworkSection>
<VirtualSystem ovf:id="fw"><Info>Pare-feu réseau</Info><VirtualHardwareSection><Info/><System/>
<Item><rasd:InstanceID>1</rasd:InstanceID><rasd:ResourceType>3</rasd:ResourceType>
  <rasd:VirtualQuantity>2</rasd:VirtualQuantity></Item>
<Item><rasd:InstanceID>2</rasd:InstanceID><rasd:ResourceType>6</rasd:ResourceType>
  <rasd:ResourceSubType>lsilogic</rasd:ResourceSubType></Item>
<Item><rasd:InstanceID>3</rasd:InstanceID><rasd:ResourceType>17</rasd:ResourceType>
  <rasd:Parent>2</rasd:Parent><rasd:HostResource>ovf:/disk/disk</rasd:HostResource></Item>
<Item><rasd:InstanceID>4</rasd:InstanceID><rasd:ResourceType>10</rasd:ResourceType>
  <rasd:ResourceSubType>vmxnet3</rasd:ResourceSubType>
  <rasd:Connection>outside</rasd:Connection></Item>
</VirtualHardwareSection></VirtualSystem></Envelope>
"""
DISK = bytes(range(256)) * 10_000


def write_appliance(folder):
    """fw.ovf with its disk, and fw.ova with both."""
    files = {"fw.ovf": DESCRIPTOR.encode(), "fw.vmdk": DISK}
    with tarfile.open(folder / "fw.ova", "w") as archive:
        for name, content in files.items():
            (folder / name).write_bytes(content)
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


@dataclass
class Step:
    function: str
    args: tuple
    kwargs: dict


def do(function, /, *args, **kwargs):
    return Step(function if function.startswith("storage_") else f"vmware_{function}", args, kwargs)


@dataclass
class Write:
    # The same change as a state and as a function. Either may be missing.
    state: Step | None
    function: Step | None
    probe: Callable
    after: object
    prepare: tuple = ()
    # The identity on which the state runs as well, without its filters.
    identity: str | None = None
    # A second call of the function is an error, or is not idempotent by nature.
    once: bool = False
    id: str = field(init=False)

    def __post_init__(self):
        self.id = (self.function or self.state).function.removeprefix("vmware_")


def same(state, function, name, probe, after, **rest):
    """A case whose state and function take the same arguments."""
    more = {key: rest.pop(key) for key in ("prepare", "identity", "once") if key in rest}
    return Write(do(state, name, **rest), do(function, name, **rest), probe, after, **more)


def read(name, path, pick=lambda value: value):
    return lambda sim: pick(sim.read(name, path))


def on(name, probe):
    return lambda sim: sim.using(name, probe)


def content(pick):
    return on(None, lambda root: pick(vim.ServiceInstance("ServiceInstance", root._stub).content))


def parent_of(name):
    return on(name, lambda found: found and property_of(found.parent, "name"))


def tagged(part, pick=sorted):
    return lambda sim: pick(sim.tags()[part])


def privileges(found):
    roles = [role for role in found.authorizationManager.roleList if role.name == "operator"]
    return [[one for one in role.privilege if not one.startswith("System.")] for role in roles]


def licensed(found):
    return [
        one.assignedLicense.licenseKey
        for one in found.licenseManager.licenseAssignmentManager.QueryAssignedLicenses()
    ]


def policies(sim):
    return [tuple(rule) for rule in sim.policies().get("gold", [])]


def devices(kind, pick):
    return read(
        VM0,
        "config.hardware.device",
        lambda all_: [pick(one) for one in all_ if isinstance(one, kind)],
    )


def vmk1(pick):
    return on(H2, keyed("config.network.vnic", "vmk1", pick, name=lambda nic: nic.device))


def carriers(kind):
    selected = keyed(
        "config.virtualNicManagerInfo.netConfig",
        kind,
        lambda one: one.selectedVnic,
        lambda one: one.nicType,
    )
    return on(H2, lambda host: [key.rpartition("-")[2] for key in selected(host)])


def policy(**rules):
    return {"policyName": "gold", "constraints": [{"name": "VSAN", **rules}]}


def uplinks(proxies):
    return [[one.pnicDevice for one in proxy.spec.backing.pnicSpec] for proxy in proxies or []]


def rules(config):
    return [
        (rule.name, type(rule).__name__.rpartition(".")[2], len(rule.vm), rule.enabled)
        for rule in config.rule
    ]


CATEGORY = (do("tag.create_category", "env", "esxi,vm"),)
TAGS = (*CATEGORY, do("tag.create", "prod", "env"), do("tag.create", "test", "env"))
OWNER = (do("custom_attribute.create", "owner"),)
ROLE = (do("esxi.add_role", "operator", POWER_ON),)
FOLDERS = (do("folder.create", "prod/web", None, "vm"), do("folder.create", "old", None, "vm"))
POOL = (do("resource_pool.configure", "batch", CLUSTER),)
RULE = (do("cluster_drs.vm_affinity_rule", "web", False, [VM0, VM1], CLUSTER),)
SWITCH = (do("dvswitch.configure", None, "dvs1"),)
GROUP = (*SWITCH, do("dvportgroup.configure", "web", "dvs1", 20))
JOINED = (*GROUP, do("dvswitch.add_hosts", "dvs1", "vmnic1", all_hosts=True))
POD = (do("datastore_cluster.configure", "pod", [STORE0, STORE1], True),)
STORAGE_GROUP = (do("esxi.set_port_group", "Storage", "vSwitch0", **ON_H2),)
VMK1 = (*STORAGE_GROUP, do("esxi.create_vmkernel_adapter", "Storage", **STATIC, **ON_H2))
SECOND_DISK = (do("vm.set_disk", VM0, "Hard disk 2", 1),)
DISKS = devices(
    vim.vm.device.VirtualDisk, lambda disk: (disk.unitNumber, disk.capacityInKB // 2**20)
)
CARDS = devices(
    vim.vm.device.VirtualEthernetCard,
    lambda card: (card.unitNumber, type(card.backing).__name__.rpartition(".")[2]),
)
STANDARD, DISTRIBUTED = "NetworkBackingInfo", "DistributedVirtualPortBackingInfo"
APPLIANCE = read(
    "fw1", "summary.config", lambda found: found and (found.numCpu, found.numVirtualDisks)
)
PERMISSIONS = read(
    H2, "permission", lambda found: [(one.principal, one.group, one.roleId) for one in found or []]
)
MODE = read(STORE0, "summary.maintenanceMode")

WRITES = [
    same("tag.present_category", "tag.create_category", "env", associable_types=["esxi"],
        probe=tagged("categories",
        lambda found: [one["associable_types"] for one in found.values()]),
        after=[["HostSystem"]]),
    same("tag.present_category", "tag.update_category", "env", prepare=CATEGORY,
        associable_types=["vm", "esxi", "Datastore"], cardinality="MULTIPLE",
        probe=tagged("categories",
        lambda found: (len(found["env"]["associable_types"]), found["env"]["cardinality"])),
        after=(3, "MULTIPLE")),
    same("tag.absent_category", "tag.delete_category", "env", force=True, prepare=TAGS, once=True,
        probe=tagged("categories"), after=[]),
    Write(do("tag.present", "env:a:b"), do("tag.create", "a:b", "env"), tagged("tags"), ["env:a:b"],
        CATEGORY),
    same("tag.present", "tag.update", "prod", description="Live", prepare=TAGS,
        probe=tagged("tags", lambda found: [one["description"] for one in found.values()]),
        after=["Live", ""]),
    same("tag.absent", "tag.delete", "env:test", tagged("tags"), ["env:prod"], prepare=TAGS,
        once=True),
    same("tag.attached", "tag.attach", "env:prod", tagged("objects", dict), {H2: ["env:prod"]},
        prepare=TAGS, identity=H2, **ON_H2),
    same("tag.detached", "tag.detach", "prod", tagged("objects"), [VM1], identity=VM0,
        prepare=(*TAGS, do("tag.attach", "prod", object_type="vm", **IN_CLUSTER)),
        object_type="vm", object_name=VM0),
    same("custom_attribute.present", "custom_attribute.create", "owner", for_type="vm",
        probe=content(lambda found: [(one.name,
        one.managedObjectType) for one in found.customFieldsManager.field]),
        after=[("owner", vim.VirtualMachine)]),
    same("custom_attribute.absent", "custom_attribute.delete", "owner", prepare=OWNER,
        probe=content(lambda found: len(found.customFieldsManager.field)), after=0),
    Write(do("custom_attribute.assigned", "x", values={"owner": 42}, **ON_H2),
        do("custom_attribute.set", {"owner": 42}, **ON_H2),
        read(H2, "customValue", lambda found: [one.value for one in found or []]), ["42"], OWNER,
        H2),

    same("esxi.role_present", "esxi.add_role", "operator", content(privileges), [[POWER_ON]],
        privilege_ids=[POWER_ON, "System.Read"]),
    same("esxi.role_present", "esxi.update_role", "operator", content(privileges), [[]],
        privilege_ids=[], prepare=ROLE),
    same("esxi.role_absent", "esxi.remove_role", "operator", content(privileges), [], prepare=ROLE),
    same("permission.present", "permission.grant", "ops@example.org", PERMISSIONS,
        [("EXAMPLE.ORG\\ops", True, -2)], role="ReadOnly", group=True, identity=H2, **ON_H2),
    same("permission.absent", "permission.revoke", "Audit", PERMISSIONS, [], identity=H2, **ON_H2,
        prepare=(do("permission.grant", "audit", "ReadOnly", **ON_H2),)),
    Write(do("license_mgr.present", "x", license_key=KEY, esxi_hostname=H2),
        do("license_mgr.add", KEY.lower(), esxi_hostname=H2), content(licensed), [KEY]),
    Write(do("license_mgr.absent", "x", license_key=KEY), do("license_mgr.remove", KEY),
        content(lambda found: len(found.licenseManager.licenses)), 1,
        (do("license_mgr.add", KEY),)),
    Write(do("esxi.licensed", "x", license_key=KEY, **ON_H2), None, content(licensed), [KEY],
        identity=H2),
    Write(do("storage_policy.config", "x", config=[policy(stripeWidth=2)]),
        do("storage_policy.save", policy(stripeWidth=2)), policies, [("VSAN", "stripeWidth", 2)]),
    Write(do("storage_policy.config", "x", config=[policy(stripeWidth=3, checksumDisabled=True)]),
        None,
        policies, [("VSAN", "stripeWidth", 3), ("VSAN", "kept", "a"),
        ("VSAN", "checksumDisabled", True)],
        (do("storage_policy.save", policy(stripeWidth=2, kept="a")),)),
    same("storage_policy.absent", "storage_policy.delete", "gold", policies, [],
        prepare=(do("storage_policy.save", policy(stripeWidth=2)),)),

    same("folder.present", "folder.create", "prod/web", parent_of("web"), "prod", type="host",
        identity=DATACENTER),
    same("folder.absent", "folder.destroy", "prod/web", parent_of("web"), None, type="vm",
        prepare=FOLDERS),
    Write(do("folder.manage", "a", task="create", type="network", dc_name=DATACENTER), None,
        parent_of("a"), "network"),
    same("folder.rename", "folder.rename", "prod/web", parent_of("www"), "prod",
        new_folder_name="www", type="vm", prepare=FOLDERS),
    same("folder.move", "folder.move", "prod/web", parent_of("web"), "old",
        destination_folder_name="old", type="vm", prepare=FOLDERS),
    same("resource_pool.present", "resource_pool.configure", "batch/night", parent_of("night"),
        "batch",
        prepare=POOL, identity=CLUSTER, **IN_CLUSTER),
    same("resource_pool.present", "resource_pool.configure", "batch", prepare=POOL, **IN_CLUSTER,
        cpu_shares=500, memory_limit=1024, memory_expandable=False,
        probe=read("batch", "config",
        lambda c: (c.cpuAllocation.shares.shares, c.cpuAllocation.limit, c.memoryAllocation.limit)),
        after=(500, -1, 1024)),
    same("resource_pool.absent", "resource_pool.delete", "batch", parent_of("batch"), None,
        prepare=POOL, **IN_CLUSTER),
    same("cluster_drs.rule_present", "cluster_drs.vm_affinity_rule", "web", identity=CLUSTER,
        **IN_CLUSTER,
        affinity=True, vm_names=[VM1, VM0],
        probe=read(CLUSTER, "configurationEx", rules),
        after=[("web", "AffinityRuleSpec", 2, True)]),
    same("cluster_drs.rule_present", "cluster_drs.vm_affinity_rule", "web", prepare=RULE,
        **IN_CLUSTER,
        affinity=False, vm_names=[VM1, VM0], enabled=False,
        probe=read(CLUSTER, "configurationEx", rules),
        after=[("web", "AntiAffinityRuleSpec", 2, False)]),
    same("cluster_drs.rule_absent", "cluster_drs.remove_rule", "web",
        read(CLUSTER, "configurationEx", rules), [],
        prepare=RULE, **IN_CLUSTER),

    Write(do("dvswitch.present", "dvs1", mtu=9000, uplink_count=3, uplink_prefix="up"),
        do("dvswitch.configure", DATACENTER, "dvs1", 3, "up", mtu=9000),
        read("dvs1", "config", lambda c: c and (c.maxMtu, list(c.uplinkPortPolicy.uplinkPortName))),
        (9000, ["up1", "up2", "up3"]), identity=DATACENTER),
    same("dvswitch.absent", "dvswitch.remove", "dvs1", parent_of("dvs1"), None, prepare=SWITCH),
    same("dvswitch.host_present", "dvswitch.add_hosts", "dvs1",
        read(H2, "config.network.proxySwitch", uplinks),
        [["vmnic1"]], nics=["vmnic1"], prepare=SWITCH, identity=H2, **ON_H2),
    same("dvswitch.host_present", "dvswitch.update_hosts", "dvs1",
        read(H2, "config.network.proxySwitch", uplinks),
        [[]], nics=[], prepare=JOINED, **ON_H2),
    same("dvswitch.host_absent", "dvswitch.remove_hosts", "dvs1",
        read("dvs1", "summary.hostMember", len), 2,
        prepare=JOINED, **ON_H2),
    same("dvportgroup.present", "dvportgroup.configure", "web", switch_name="dvs1", vlan_id=20,
        prepare=SWITCH,
        probe=read("web", "config", lambda c: c and (c.defaultPortConfig.vlan.vlanId, c.type)),
        after=(20, "earlyBinding"), identity=DATACENTER),
    same("dvportgroup.present", "dvportgroup.configure", "web", switch_name="dvs1", prepare=GROUP,
        vlan_trunk=["20-29", 10, 30], standby_uplinks=["uplink2"], promiscuous=True,
        probe=read("web", "config.defaultPortConfig", lambda ports: (
            list(ports.uplinkTeamingPolicy.uplinkPortOrder.activeUplinkPort),
        ports.macManagementPolicy.allowPromiscuous,
            ports.uplinkTeamingPolicy.policy.value, type(ports.vlan).__name__.rpartition(".")[2])),
        after=(["uplink1"], True, "loadbalance_srcid", "TrunkVlanSpec")),
    same("dvportgroup.absent", "dvportgroup.remove", "web", parent_of("web"), None,
        switch_name="dvs1", prepare=GROUP),

    same("datastore_cluster.present", "datastore_cluster.configure", "pod", parent_of(STORE1),
        "pod",
        datastores=[STORE1], automation_level="automated", space_threshold=70, identity=DATACENTER),
    same("datastore_cluster.present", "datastore_cluster.configure", "pod", parent_of(STORE0),
        "datastore",
        datastores=[STORE1], prepare=POD),
    same("datastore_cluster.absent", "datastore_cluster.delete", "pod", parent_of(STORE0),
        "datastore",
        force=True, prepare=POD),
    Write(do("datastore.maintenance_mode", STORE0, enter_maintenance_mode=True),
        do("datastore.maintenance_mode", STORE0), MODE, "inMaintenance", POD, DATACENTER),
    Write(do("datastore.maintenance_mode", STORE0, enter_maintenance_mode=False),
        do("datastore.exit_maintenance_mode", STORE0, DATACENTER), MODE, "normal",
        (*POD, do("datastore.maintenance_mode", STORE0))),

    Write(do("esxi.vmkernel_adapter_present", "vmk1", port_group_name="Storage", enable_vsan=True,
        **STATIC, **ON_H2),
        do("esxi.create_vmkernel_adapter", "Storage", enable_vsan=True, **STATIC, **ON_H2),
        carriers("vsan"), ["vmk1"], STORAGE_GROUP, H2),
    same("esxi.vmkernel_adapter_present", "esxi.update_vmkernel_adapter", "vmk1",
        prepare=(*VMK1, *JOINED), **ON_H2,
        port_group_name="web", dvswitch_name="dvs1", mtu=9000, network_default_gateway="192.0.2.1",
        probe=vmk1(lambda nic: (nic.portgroup, nic.spec.mtu, nic.spec.ip.ipAddress)),
        after=("", 9000, "192.0.2.5")),
    same("esxi.vmkernel_adapter_absent", "esxi.delete_vmkernel_adapter", "vmk1", vmk1(bool), None,
        prepare=VMK1, **ON_H2),
    Write(do("esxi.vmotion_configured", "x", enabled=True, device="vmk1", **ON_H2),
        do("esxi.vmotion_enable", "vmk1", **ON_H2), carriers("vmotion"), ["vmk1"], VMK1, H2),
    Write(do("esxi.vmotion_configured", "x", enabled=False, **ON_H2),
        do("esxi.vmotion_disable", **ON_H2),
        carriers("vmotion"), [], (do("esxi.vmotion_enable", **ON_H2),)),
    Write(do("esxi.vsan_config", "x", enabled=True, **ON_H2), do("esxi.vsan_enable", **ON_H2),
        read(H2, "config.vsanHostConfig.enabled"), True, identity=H2),
    Write(do("esxi.vsan_config", "x", enabled=True, add_disks_to_vsan=True, **ON_H2),
        do("esxi.vsan_add_disks", **ON_H2),
        read(H2, "config.vsanHostConfig.storageInfo.diskMapping", lambda found: len(found or [])),
        1),
    Write(do("esxi.acceptance_level", "x", level="vmware_accepted", **ON_H2),
        do("esxi.set_acceptance_level", "vmware_accepted", **ON_H2),
        on(H2, lambda host: property_of(host,
        "configManager.imageConfigManager").HostImageConfigGetAcceptance()),
        "vmware_accepted", identity=H2),
    Write(do("esxi.firewall_configs", "x", config=[{"name": "syslog", "enabled": True}], **ON_H2),
        None,
        on(H2, keyed("config.firewall.ruleset", "syslog", lambda found: found.enabled)), True),

    same("vm.disk_present", "vm.set_disk", VM0, DISKS, [(0, 0), (1, 5)], disk="Hard disk 2",
        size_gb=5,
        datastore_name=STORE1, identity=VM0),
    same("vm.disk_present", "vm.set_disk", VM0, DISKS, [(0, 0), (3, 5)], disk="scsi1:3", size_gb=5),
    same("vm.disk_present", "vm.set_disk", VM0, DISKS, [(0, 0), (1, 2)], disk="scsi0:1", size_gb=2,
        prepare=SECOND_DISK),
    same("vm.disk_absent", "vm.remove_disk", VM0, DISKS, [(0, 0)], disk="scsi0:1", delete_file=True,
        prepare=SECOND_DISK),
    same("vm.network_adapter_present", "vm.set_network_adapter", VM0, CARDS,
        [(7, STANDARD), (9, STANDARD)],
        adapter="Network adapter 3", network_name="VM Network", mac="00:50:56:AA:02:03",
        identity=VM0),
    same("vm.network_adapter_present", "vm.set_network_adapter", VM0, CARDS, [(7, DISTRIBUTED)],
        adapter="Network adapter 1", network_name="web", prepare=JOINED),
    same("vm.network_adapter_absent", "vm.remove_network_adapter", VM0, CARDS, [],
        adapter="Network adapter 1"),
    Write(do("vm.set_boot_manager", VM0, boot_order=["floppy", "ethernet", "disk"], delay=500),
        do("vm.boot_manager", VM0, "floppy,ethernet,disk", 500),
        read(VM0, "config.bootOptions",
        lambda found: found and (len(found.bootOrder), found.bootDelay)), (2, 500),
        identity=VM0),
    same("vm.relocate", "vm.relocate", VM0, new_host_name=H1, datastore_name=STORE1,
        resource_pool="batch",
        folder="prod/web", prepare=(*POOL, *FOLDERS), identity=VM0,
        probe=on(VM0, lambda vm: [property_of(one, "name") for one in (vm.runtime.host,
        *vm.datastore, vm.resourcePool, vm.parent)]),
        after=[H1, STORE1, "batch", "web"]),
    Write(do("vm.ovf_deployed", "fw1", host_name=H0, path="{folder}/fw.ova", datastore_name=STORE1,
        power_on=True),
        do("vm.deploy_ova", "fw1", H0, "{folder}/fw.ova", STORE1), APPLIANCE, (2, 1), once=True),
    Write(None, do("vm.deploy_ovf", "fw1", H0, "{folder}/fw.ovf", STORE1,
        {"outside": "VM Network"}),
        APPLIANCE, (2, 1), once=True),
]  # fmt: skip

# One of everything, for the reads and the refusals.
FURNITURE = (
    *(*TAGS, *OWNER, *ROLE, *FOLDERS, *POOL, *RULE, *JOINED, *VMK1),
    do("datastore_cluster.configure", "pod", [STORE1]),
    do("tag.attach", "env:prod", **ON_H2),
    do("custom_attribute.set", {"owner": "ops"}, **ON_H2),
    do("permission.grant", "audit", "operator", object_type="folder", object_name="prod/web"),
    do("license_mgr.add", KEY, esxi_hostname=H2),
    do("storage_policy.save", policy(stripeWidth=2)),
    do("esxi.vsan_add_disks", **ON_H2),
    do("vm.relocate", VM1, resource_pool="batch", folder="prod/web"),
    do("vm.set_network_adapter", VM1, "Network adapter 1", "web"),
    do("vm.set_disk", VM0, "Hard disk 1", 10),
    do("vm.create_snapshot", VM1, "golden"),
)

# The call, the way into its result, and what is there.
READS = [
    (do("tag.list"), len, 2),
    (do("tag.list_category"), len, 1),
    (do("tag.get", "env:prod"), ["name"], "prod"),
    (do("tag.get_category", "env"), ["associable_types"], ["HostSystem", "VirtualMachine"]),
    (do("tag.list_attached", object_type="esxi"), [], {H0: {}, H1: {}, H2: {"env": ["prod"]}}),
    (do("custom_attribute.list"), [], [{"name": "owner", "for_type": None}]),
    (do("custom_attribute.get", object_type="esxi", object_name=H2), [], {"owner": "ops"}),
    (do("esxi.list_roles"), lambda names: "operator" in names, True),
    (do("esxi.get_role", "operator"), ["privilege_ids", 0], POWER_ON),
    (do("permission.list", "folder", "web"), [],
        [{"principal": "audit", "group": False, "role": "operator", "propagate": True}]),
    (do("license_mgr.list"), ["licenses", -1], KEY),
    (do("esxi.get_license"), [H2, "key"], "...EEEEE"),
    (do("storage_policy.find", "gold"), [0, "constraints"], [{"name": "VSAN", "stripeWidth": 2}]),
    (do("folder.list"), [], ["/DC0/vm/old", "/DC0/vm/prod", "/DC0/vm/prod/web"]),
    (do("resource_pool.list", CLUSTER), ["batch", "cpu_shares"], "normal"),
    (do("cluster_drs.rule_info", CLUSTER, DATACENTER, "web"), ["vms"], [VM0, VM1]),
    (do("dvswitch.list"), [], ["dvs1"]),
    (do("dvswitch.get", "dvs1"), ["hosts"], [H0, H1, H2]),
    (do("dvportgroup.list", "dvs1"), list, ["web"]),
    (do("dvportgroup.get", "dvs1", "web", H0), lambda found: (found["vlan"], found["pnic"]),
        (20, ["vmnic1"])),
    (do("datastore.list_datastore_clusters"), [], ["pod"]),
    (do("datastore_cluster.get", "pod"), ["datastores"], [STORE1]),
    (do("esxi.get_vmkernel_adapters"), [H2], ["vmk0", "vmk1"]),
    (do("esxi.list_vmkernel_adapters"), [H0, "vmk0", "enable_management_traffic"], True),
    (do("esxi.get_vmotion_enabled"), [H0], {"VMotion Enabled": False}),
    (do("esxi.get_vsan_enabled"), [H0], False),
    (do("esxi.get_vsan_eligible_disks"), [H0, "Eligible"], ["naa.cache", "naa.capacity"]),
    (do("esxi.list_diskgroups"), [H2],
        [{"cache_disk": "naa.cache", "capacity_disks": ["naa.capacity"]}]),
    (do("esxi.list_disks", scsi_addresses="vmhba0:C0:T0:L0"), [H0, 0, "id"], "mpx.vmhba0:C0:T0:L0"),
    (do("esxi.list_pkgs", "esx-base"), [H0, "esx-base", "vendor"], "VMware"),
    (do("esxi.get_acceptance_level"), [H0], "partner"),
    (do("esxi.get_capabilities"), [H0, "vmotion_supported"], True),
    (do("vm.path", VM1), [], f"/DC0/vm/prod/web/{VM1}"),
    (do("vm.list_disks", VM0), ["Hard disk 1", "slot"], "scsi0:0"),
    (do("vm.list_network_adapters", VM1), ["Network adapter 1", "network_name"], "web"),
    (do("vm.get_boot_options", VM0), ["order"], []),
]  # fmt: skip

# Each has a test of its own.
APART = {
    f"vmware_esxi.{name}" for name in ("backup_config", "get_host_datetime", "update_host_datetime")
}
FUNCTIONS = {
    *APART,
    *(case.function.function for case in WRITES if case.function),
    *(step.function for step, *_ in READS),
}
STATES = {case.state.function for case in WRITES if case.state}
