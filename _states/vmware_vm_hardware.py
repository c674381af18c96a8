"""Virtual machines: disks, network adapters and boot options."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import VM
from saltern.vsphere.loader import Decorators, Plan, Target, adapters, boot, virtual_disks
from saltern.vsphere.parameters import AdapterSettings, DiskSettings

__virtualname__ = "vmware_vm"

declare("any", "vcenter", "vm")
_vms = Decorators(VM, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_vms.state("name")
def disk_present(vm: Target, disk: str, settings: DiskSettings) -> Plan:
    """The VM has this disk, with these settings.

    `disk` is a label such as 'Hard disk 2', or a slot such as scsi0:1. A new disk needs `size_gb`,
    and is thin unless `thin` is False.

    Example:

        web1:
          vmware_vm.disk_present:
            - disk: 'scsi0:1'
            - size_gb: 100
    """
    return virtual_disks.plan(vm, disk, settings)


@_vms.state("name")
def disk_absent(vm: Target, disk: str, delete_file: bool = False) -> Plan:
    """The VM has no disk in this slot. The disk's file stays, unless `delete_file` is True.

    Example:

        web1:
          vmware_vm.disk_absent:
            - disk: 'scsi0:1'
    """
    virtual_disks.require_slot(disk)
    return virtual_disks.plan_removal(vm, disk, delete_file)


@_vms.state("name")
def network_adapter_present(vm: Target, adapter: str, settings: AdapterSettings) -> Plan:
    """The VM has this network adapter, with these settings.

    `adapter` is a label such as 'Network adapter 2'. A new one needs `network_name`, and is a
    connected vmxnet3 by default.

    Example:

        web1:
          vmware_vm.network_adapter_present:
            - adapter: Network adapter 2
            - network_name: backup
    """
    return adapters.plan(vm, adapter, settings)


@_vms.state("name")
def network_adapter_absent(vm: Target, adapter: str) -> Plan:
    """The VM does not have this network adapter.

    Example:

        web1:
          vmware_vm.network_adapter_absent:
            - adapter: Network adapter 2
    """
    return adapters.plan_removal(vm, adapter)


@_vms.state("name")
def set_boot_manager(
    vm: Target,
    boot_order: list[boot.Device] | None = None,
    delay: int | None = None,
    enter_bios_setup: bool | None = None,
    retry_enabled: bool | None = None,
    retry_delay: int | None = None,
    efi_secure_boot_enabled: bool | None = None,
) -> Plan:
    """The VM has these boot options. See the function `vmware_vm.boot_manager`.

    Example:

        web1:
          vmware_vm.set_boot_manager:
            - boot_order: [ethernet, disk]
    """
    return boot.plan(
        vm,
        boot_order,
        delay=delay,
        enter_bios_setup=enter_bios_setup,
        retry_enabled=retry_enabled,
        retry_delay=retry_delay,
        efi_secure_boot_enabled=efi_secure_boot_enabled,
    )
