"""Virtual machines: disks, network adapters and boot options."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import VM
from saltern.vsphere.loader import Decorators, Target, adapters, boot, changes, virtual_disks
from saltern.vsphere.parameters import AdapterSettings, DiskSettings

__virtualname__ = "vmware_vm"

declare("any", "vcenter", "vm")
_vms = Decorators(VM, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_vms.read("vm_name")
def list_disks(vm: Target) -> dict[str, Any]:
    """List a VM's disks by label, with their slots, sizes and files.

    CLI Example:

        salt vc1 vmware_vm.list_disks web1
    """
    return virtual_disks.listing(vm)


@_vms.write("vm_name")
def set_disk(vm: Target, disk: str, settings: DiskSettings) -> bool:
    """Add a disk, grow it, or change its mode.

    `disk` is a label such as 'Hard disk 2', or a slot such as scsi0:1. A new disk needs `size_gb`,
    and is thin unless `thin` is False.

    CLI Example:

        salt vc1 vmware_vm.set_disk web1 scsi0:1 size_gb=100
    """
    return changes.ensure(virtual_disks.plan(vm, disk, settings))


@_vms.write("vm_name")
def remove_disk(vm: Target, disk: str, delete_file: bool = False) -> bool:
    """Take a disk off a VM. Its file stays on the datastore, unless `delete_file` is True.

    CLI Example:

        salt vc1 vmware_vm.remove_disk web1 scsi0:1
    """
    return changes.ensure(virtual_disks.plan_removal(vm, disk, delete_file))


@_vms.read("vm_name")
def list_network_adapters(vm: Target) -> dict[str, Any]:
    """List a VM's network adapters by label.

    CLI Example:

        salt vc1 vmware_vm.list_network_adapters web1
    """
    return adapters.listing(vm)


@_vms.write("vm_name")
def set_network_adapter(vm: Target, adapter: str, settings: AdapterSettings) -> bool:
    """Add a network adapter, or change the settings that are given.

    `adapter` is a label such as 'Network adapter 2'. A new one needs `network_name`, and is a
    connected vmxnet3 by default.

    CLI Example:

        salt vc1 vmware_vm.set_network_adapter web1 'Network adapter 2' network_name=backup
    """
    return changes.ensure(adapters.plan(vm, adapter, settings))


@_vms.write("vm_name")
def remove_network_adapter(vm: Target, adapter: str) -> bool:
    """Remove a network adapter.

    CLI Example:

        salt vc1 vmware_vm.remove_network_adapter web1 'Network adapter 2'
    """
    return changes.ensure(adapters.plan_removal(vm, adapter))


@_vms.read("vm_name")
def get_boot_options(vm: Target) -> dict[str, Any]:
    """Return a VM's boot order and options.

    CLI Example:

        salt vc1 vmware_vm.get_boot_options web1
    """
    return boot.options(vm)


@_vms.write("vm_name")
def boot_manager(
    vm: Target,
    order: list[boot.Device] | None = None,
    delay: int | None = None,
    enter_bios_setup: bool | None = None,
    retry_delay: int | None = None,
    efi_secure_boot_enabled: bool | None = None,
) -> dict[str, str]:
    """Set the boot options that are given. `order` lists cdrom, disk, ethernet and floppy.

    Delays are in milliseconds. A `retry_delay` turns retries on, and 0 turns them off.

    CLI Example:

        salt vc1 vmware_vm.boot_manager web1 ethernet,disk
    """
    plan = boot.plan(
        vm,
        order,
        delay=delay,
        enter_bios_setup=enter_bios_setup,
        retry_enabled=None if retry_delay is None else retry_delay > 0,
        retry_delay=retry_delay or None,
        efi_secure_boot_enabled=efi_secure_boot_enabled,
    )
    return {"status": "changed" if changes.apply(plan) else "already configured this way"}
