"""Virtual machines and templates."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import DATACENTER, ROOT, VM
from saltern.vsphere.loader import Decorators, Target, changes, cloning, ovf, relocation, vms
from saltern.vsphere.parameters import CloneSettings, Count, OvfSettings, RelocationSettings

__func_alias__ = {"list_": "list"}

declare("any", "vcenter", "vm")
_vms = Decorators(VM, lambda: (__opts__, __pillar__, __grains__, __context__))
_datacenters = _vms.of(DATACENTER)
_vcenter = _vms.of(ROOT)


def _names(found: dict[str, str | None]) -> list[str]:
    return [name for name in found.values() if name is not None]


@_vms.read(combine=_names)
def list_(vm: Target) -> str | None:
    """List the names of the VMs, without templates.

    CLI Example:

        salt vc1 vmware_vm.list cluster_name=prod
    """
    return vms.name_if(vm, template=False)


@_vms.read(combine=_names)
def list_templates(vm: Target) -> str | None:
    """List the names of the templates.

    CLI Example:

        salt vc1 vmware_vm.list_templates
    """
    return vms.name_if(vm, template=True)


@_vms.read("vm_name", many=True)
def info(vm: Target) -> dict[str, Any]:
    """Return a VM's size, power, addresses and place; without a name, those of all.

    CLI Example:

        salt -G platform:vm vmware_vm.info
    """
    return vms.info(vm)


@_vms.write("vm_name")
def power_state(vm: Target, state: vms.PowerAction, timeout: int = 0) -> dict[str, Any]:
    """Set the power: powered-on, powered-off, suspend, reset, or shutdown (by the guest).

    CLI Example:

        salt vc1 vmware_vm.power_state web1 shutdown timeout=300
    """
    return vms.power(vm, state, timeout)


@_vms.write("vm_name")
def configure(
    vm: Target,
    num_cpus: Count | None = None,
    memory_mb: Count | None = None,
    cores_per_socket: Count | None = None,
) -> bool:
    """Set CPUs and memory. vSphere refuses it on a running VM without hot add.

    CLI Example:

        salt vc1 vmware_vm.configure web1 num_cpus=4 memory_mb=8192
    """
    return changes.ensure(
        vms.plan_size(vm, num_cpus=num_cpus, memory_mb=memory_mb, cores_per_socket=cores_per_socket)
    )


@_vms.read("vm_name")
def snapshot(vm: Target) -> dict[str, Any]:
    """List a VM's snapshots, parents first.

    CLI Example:

        salt vc1 vmware_vm.snapshot web1
    """
    return {"snapshots": vms.snapshots(vm)}


@_vms.write("vm_name")
def create_snapshot(
    vm: Target,
    snapshot_name: str,
    description: str = "",
    include_memory: bool = False,
    quiesce: bool = False,
) -> dict[str, str]:
    """Take a snapshot.

    CLI Example:

        salt vc1 vmware_vm.create_snapshot web1 before-upgrade
    """
    vms.create_snapshot(vm, snapshot_name, description, include_memory, quiesce)
    return {"snapshot": "created"}


@_vms.write("vm_name")
def destroy_snapshot(
    vm: Target, snapshot_name: str, snapshot_id: int | None = None, remove_children: bool = False
) -> dict[str, str]:
    """Delete a snapshot. If several have the name, give `snapshot_id`.

    CLI Example:

        salt vc1 vmware_vm.destroy_snapshot web1 before-upgrade
    """
    vms.require_snapshot(vm, snapshot_name, snapshot_id)
    changes.apply(vms.plan_snapshot_removal(vm, snapshot_name, snapshot_id, remove_children))
    return {"snapshot": "destroyed"}


@_vms.write("vm_name")
def revert_snapshot(
    vm: Target, snapshot_name: str, snapshot_id: int | None = None
) -> dict[str, str]:
    """Go back to a snapshot. All that has happened in the VM since is lost.

    CLI Example:

        salt vc1 vmware_vm.revert_snapshot web1 before-upgrade
    """
    found = vms.require_snapshot(vm, snapshot_name, snapshot_id)
    vm.write("RevertToSnapshot_Task", on=found["snapshot"])
    return {"snapshot": "reverted"}


@platforms("any", "vcenter")
@_vcenter.write()
def deploy_template(vcenter: Target, vm_name: str, settings: CloneSettings) -> dict[str, bool]:
    """Clone a template or a VM into a new VM. The arguments are those of `vmware_vm.present`.

    CLI Example:

        salt vc1 vmware_vm.deploy_template web1 debian13 esx1.example.org power_on=True
    """
    return {"deployed": changes.ensure(cloning.plan(vcenter, vm_name, settings, may_exist=False))}


@_vms.write("vm_name")
def destroy(vm: Target, force: bool = False) -> bool:
    """Delete a VM with its disks and its minion's key. Unless it is off, pass `force=True`.

    CLI Example:

        salt vc1 vmware_vm.destroy web1
    """
    return changes.ensure(cloning.plan_removal(vm, force))


@_vms.read("vm_name")
def path(vm: Target) -> str:
    """Return a VM's path in the inventory, such as /ams/vm/prod/web1.

    CLI Example:

        salt vc1 vmware_vm.path web1
    """
    return vms.path(vm)


@_vms.write("vm_name")
def relocate(vm: Target, settings: RelocationSettings) -> dict[str, str]:
    """Move a VM to another host, datastore, resource pool or folder of its datacenter.

    CLI Example:

        salt vc1 vmware_vm.relocate web1 esx2.example.org lun8
    """
    changes.apply(relocation.plan(vm, settings))
    return {"virtual_machine": "moved"}


@platforms("any", "vcenter")
@_datacenters.write(anywhere=True)
def deploy_ovf(
    place: Target, vm_name: str, host_name: str, ovf_path: str, settings: OvfSettings
) -> dict[str, bool]:
    """Make a new VM from an OVF descriptor and the files beside it.

    The path is on the minion. `networks` maps the OVF's networks to the host's, and `properties`
    sets the OVF's properties.

    CLI Example:

        salt vc1 vmware_vm.deploy_ovf fw1 esx1.example.org /srv/images/fw.ovf
    """
    plan = ovf.plan(place, vm_name, host_name, ovf_path, settings, may_exist=False)
    return {"deployed": changes.ensure(plan)}


@platforms("any", "vcenter")
@_datacenters.write(anywhere=True)
def deploy_ova(
    place: Target, vm_name: str, host_name: str, ova_path: str, settings: OvfSettings
) -> dict[str, bool]:
    """Make a new VM from an OVA archive.

    The path is on the minion. `networks` maps the OVF's networks to the host's, and `properties`
    sets the OVF's properties.

    CLI Example:

        salt vc1 vmware_vm.deploy_ova fw1 esx1.example.org /srv/images/fw.ova
    """
    plan = ovf.plan(place, vm_name, host_name, ova_path, settings, may_exist=False)
    return {"deployed": changes.ensure(plan)}
