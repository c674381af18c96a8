"""Virtual machines."""

from __future__ import annotations

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import DATACENTER, ROOT, VM
from saltern.vsphere.loader import Decorators, Plan, Target, cloning, ovf, relocation, vms
from saltern.vsphere.parameters import CloneSettings, Count, OvfSettings, RelocationSettings

declare("any", "vcenter", "vm")
_vms = Decorators(VM, lambda: (__opts__, __pillar__, __grains__, __context__))
_datacenters = _vms.of(DATACENTER)
_vcenter = _vms.of(ROOT)


@platforms("any", "vcenter")
@_vcenter.state()
def present(vcenter: Target, name: str, settings: CloneSettings) -> Plan:
    """The VM `name` exists, cloned from the template if need be, and has this size.

    On `host_name`, or where DRS puts it in `cluster_name` or `resource_pool`. `userdata` (a
    cloud-config mapping, or text) and `metadata` go to cloud-init in the guest. With `deploy`,
    `minion` or `grains`, the guest becomes an accepted minion. docs/vsphere_cloud.md has the rest.

    Example:

        web1:
          vmware_vm.present:
            - template_name: debian13
            - cluster_name: prod
            - power_on: True
    """
    return cloning.plan(vcenter, name, settings, may_exist=True)


@_vms.state("name", optional=True)
def absent(vm: Target, force: bool = False) -> Plan:
    """There is no VM `name`, nor its disks or its key. Unless it is off, that takes `force: True`.

    Example:

        web1:
          vmware_vm.absent
    """
    return cloning.plan_removal(vm, force)


@_vms.state("name")
def power_state(vm: Target, power: vms.PowerState, timeout: int = 0) -> Plan:
    """The VM has the `power` powered-on, powered-off, suspend, or shutdown (by the guest).

    Example:

        web1:
          vmware_vm.power_state:
            - power: powered-on
    """
    return vms.plan_power(vm, power, timeout)


@_vms.state("name")
def configured(
    vm: Target,
    num_cpus: Count | None = None,
    memory_mb: Count | None = None,
    cores_per_socket: Count | None = None,
) -> Plan:
    """The VM has these CPUs and memory. vSphere refuses it on a running VM without hot add.

    Example:

        web1:
          vmware_vm.configured:
            - num_cpus: 4
    """
    return vms.plan_size(
        vm, num_cpus=num_cpus, memory_mb=memory_mb, cores_per_socket=cores_per_socket
    )


@_vms.state("name")
def snapshot_present(
    vm: Target,
    snapshot_name: str,
    description: str = "",
    include_memory: bool = False,
    quiesce: bool = False,
) -> Plan:
    """The VM has a snapshot of this name.

    Example:

        web1:
          vmware_vm.snapshot_present:
            - snapshot_name: golden
    """
    return vms.plan_snapshot(vm, snapshot_name, description, include_memory, quiesce)


@_vms.state("name")
def snapshot_absent(
    vm: Target, snapshot_name: str, snapshot_id: int | None = None, remove_children: bool = False
) -> Plan:
    """The VM has no snapshot of this name. If it has several, give `snapshot_id`.

    Example:

        web1:
          vmware_vm.snapshot_absent:
            - snapshot_name: golden
    """
    return vms.plan_snapshot_removal(vm, snapshot_name, snapshot_id, remove_children)


@_vms.state("name")
def relocate(vm: Target, settings: RelocationSettings) -> Plan:
    """The VM is on this host and datastore, and in this resource pool and folder.

    Example:

        web1:
          vmware_vm.relocate:
            - datastore_name: lun8
            - folder: prod/web
    """
    return relocation.plan(vm, settings)


@platforms("any", "vcenter")
@_datacenters.state(anywhere=True)
def ovf_deployed(
    place: Target, name: str, host_name: str, path: str, settings: OvfSettings
) -> Plan:
    """The VM `name` exists, made from this OVF or OVA if need be.

    The path is on the minion. `networks` maps the OVF's networks to the host's, and `properties`
    sets the OVF's properties.

    Example:

        fw1:
          vmware_vm.ovf_deployed:
            - host_name: esx1.example.org
            - path: /srv/images/fw.ova
    """
    return ovf.plan(place, name, host_name, path, settings, may_exist=True)
