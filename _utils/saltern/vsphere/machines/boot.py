"""A virtual machine's boot options."""

from typing import Any, Literal

from saltern.errors import SalternError
from saltern.vsphere.jobs.changes import Plan, differences
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.machines import adapters, vms

Device = Literal["cdrom", "disk", "ethernet", "floppy"]

_OPTIONS = {
    "delay": "bootDelay",
    "enter_bios_setup": "enterBIOSSetup",
    "retry_enabled": "bootRetryEnabled",
    "retry_delay": "bootRetryDelay",
    "efi_secure_boot_enabled": "efiSecureBootEnabled",
}
_ENTRY = "VirtualMachineBootOptionsBootable{}Device".format
_NAMES = {_ENTRY(name.title()): name for name in ("cdrom", "disk", "ethernet", "floppy")}


def options(vm: Target) -> dict[str, Any]:
    config = vm.get("config.bootOptions") or {}
    order = [_NAMES.get(entry["_type"]) for entry in config.get("bootOrder", [])]
    found = {ours: config.get(theirs) for ours, theirs in _OPTIONS.items()}
    return {"order": [name for name in dict.fromkeys(order) if name], **found}


def plan(vm: Target, order: list[Device] | None, **wanted: int | bool | None) -> Plan:
    if order == []:
        raise SalternError("the boot order needs at least one device")
    # A kind of device that the VM lacks is passed over, so that one order fits many VMs.
    entries = {name: entry for name in order or [] if (entry := _entry(vm, name))}
    if order and not entries:
        raise SalternError(f"it has no {' or '.join(order)} to boot from")

    def make(new: dict[str, Any]) -> None:
        changed = {_OPTIONS[key]: value for key, value in new.items() if key != "order"}
        changed |= {"bootOrder": list(entries.values())} if "order" in new else {}
        current = vm.get("config.bootOptions") or {}
        vm.write("ReconfigVM_Task", spec={"bootOptions": current | changed})

    changes = differences(options(vm), {"order": list(entries) or None, **wanted}, make)
    for change in changes:
        vms.require_vm(vm)
        if change.new.get("efi_secure_boot_enabled") and vm.get("config.firmware") != "efi":
            raise SalternError("its firmware is not EFI, so it has no secure boot")
        if "efi_secure_boot_enabled" in change.new:
            vms.require_off(vm, ", and must be off for a change of secure boot")
    return changes


def _entry(vm: Target, name: str) -> dict[str, Any] | None:
    """For the first device of that kind."""
    if name == "ethernet":
        keys = [card["key"] for card in adapters.cards(vm).values()]
    else:
        keys = [one["key"] for one in vms.devices(vm) if one["_type"] == f"Virtual{name.title()}"]
    if not keys:
        return None
    key = {"deviceKey": min(keys)} if name in ("disk", "ethernet") else {}
    return {"_type": _ENTRY(name.title()), **key}
