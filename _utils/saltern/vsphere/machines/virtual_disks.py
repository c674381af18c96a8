"""A virtual machine's disks."""

import re
from collections.abc import Mapping
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere.jobs.changes import (
    NeedsEarlierState,
    Plan,
    creation,
    differences,
    having,
    removal,
)
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import DATASTORE
from saltern.vsphere.machines import vms
from saltern.vsphere.objects import datastores
from saltern.vsphere.parameters import DiskSettings

_GB = 2**30
_SLOT = re.compile(r"(scsi|sata|nvme|ide)([0-3]):([0-9]{1,2})")
_LABEL = re.compile(r"Hard disk ([1-9][0-9]{0,2})")
_BUSES = {
    "VirtualAHCIController": "sata",
    "VirtualNVMEController": "nvme",
    "VirtualIDEController": "ide",
}
# A SCSI controller sits at 7 itself.
UNITS = {"scsi": [*range(7), *range(8, 16)], "sata": range(30), "nvme": range(15), "ide": range(2)}
_NEW_CONTROLLER, _NEW_DISK = -100, -101

Device = dict[str, Any]


def listing(vm: Target) -> dict[str, dict[str, Any]]:
    return {_label(disk): _facts(vm, slot, disk) for slot, disk in _disks(vm).items()}


def plan(vm: Target, name: str, settings: DiskSettings) -> Plan:
    """`name` is a label such as "Hard disk 2", or a slot such as scsi0:1."""
    if not (found := _find(vm, name)):
        return _plan_new(vm, name, settings)
    current, disk = _facts(vm, *found), found[1]
    for key in ("datastore_name", "thin"):
        if getattr(settings, key) not in (None, current[key]):
            raise SalternError(f"{name} has {key} {current[key]}, which only a new disk can choose")

    def make(new: dict[str, Any]) -> None:
        changed = disk | (_capacity(new["size_gb"]) if "size_gb" in new else {})
        if "mode" in new:
            changed["backing"] = disk["backing"] | {"diskMode": new["mode"]}
        vms.change_devices(vm, {"operation": "edit", "device": changed})

    changes = differences(current, {"size_gb": settings.size_gb, "mode": settings.mode}, make)
    for change in changes:
        vms.require_vm(vm)
        if change.new.get("size_gb", current["size_gb"]) < current["size_gb"]:
            raise SalternError(f"{name} has {current['size_gb']} GB, and a disk cannot shrink")
        if gone := [("no snapshot", vm.ref.id, str(one["id"])) for one in vms.snapshots(vm)]:
            raise NeedsEarlierState("a disk cannot change while the VM has snapshots", *gone)
        if "mode" in change.new or current["slot"].startswith("ide"):
            vms.require_off(vm, f", and must be off for this change of {name}")
    return changes


def plan_removal(vm: Target, name: str, delete_file: bool) -> Plan:
    if not (found := _find(vm, name)):
        return []
    slot, disk = found
    vms.require_vm(vm)
    if slot.startswith("ide"):
        vms.require_off(vm, ", and must be off to lose an IDE disk")
    operation = {"operation": "remove", "fileOperation": "destroy" if delete_file else None}
    return removal(
        _facts(vm, slot, disk), lambda: vms.change_devices(vm, operation | {"device": disk})
    )


def require_slot(name: str) -> None:
    """vSphere numbers the labels anew when a disk goes, so a second run would take the next."""
    if not _SLOT.fullmatch(name):
        raise SalternError("name the disk by its slot, such as scsi0:1; see vmware_vm.list_disks")


def _plan_new(vm: Target, name: str, settings: DiskSettings) -> Plan:
    if settings.size_gb is None:
        raise SalternError(f"it has no {name}; to add it, give size_gb")
    vms.require_vm(vm)
    number = len(_disks(vm)) + 1
    label = _LABEL.fullmatch(name)
    if label and int(label[1]) != number:
        message = f"its next disk would be Hard disk {number}, not {name}"
        raise NeedsEarlierState(message, ("disk", vm.ref.id, f"Hard disk {int(label[1]) - 1}"))
    slot = _next_slot(vm) if label else name
    controller, additions = _controller(vm, slot)
    if slot.startswith("ide"):
        vms.require_off(vm, ", and must be off to get an IDE disk")
    backing = {
        "_type": "VirtualDiskFlatVer2BackingInfo",
        "fileName": "",
        "diskMode": settings.mode or "persistent",
        "thinProvisioned": settings.thin is not False,
    }
    if settings.datastore_name is not None:
        store = datastores.find(vms.host_of(vm), settings.datastore_name)
        backing |= {"fileName": f"[{settings.datastore_name}]", "datastore": store}
    disk = {"_type": "VirtualDisk", "key": _NEW_DISK, "backing": backing}
    disk |= {"controllerKey": controller, "unitNumber": int(slot.partition(":")[2])}
    disk |= _capacity(settings.size_gb)
    additions.append({"operation": "add", "fileOperation": "create", "device": disk})
    facts = {"slot": slot, "size_gb": settings.size_gb}
    changes = creation(facts, lambda: vms.change_devices(vm, *additions))
    return having(changes, ("disk", vm.ref.id, name))


def _controller(vm: Target, slot: str) -> tuple[int, list[dict[str, Any]]]:
    """The key of the slot's controller, and the change that adds it if it is missing."""
    parts = _SLOT.fullmatch(slot)
    assert parts
    bus, number, unit = parts[1], int(parts[2]), int(parts[3])
    if unit not in UNITS[bus] or slot in slots(vm):
        raise SalternError(f"the slot {slot} cannot take a disk")
    keys = {name: key for key, name in controllers(vm).items()}
    if f"{bus}{number}" in keys:
        return keys[f"{bus}{number}"], []
    if bus != "scsi":
        raise SalternError(f"it has no controller {bus}{number}")
    added = {"_type": "ParaVirtualSCSIController", "key": _NEW_CONTROLLER, "busNumber": number}
    return _NEW_CONTROLLER, [{"operation": "add", "device": added | {"sharedBus": "noSharing"}}]


def _next_slot(vm: Target) -> str:
    """Behind the last disk, so that no other changes its label."""
    last = _SLOT.fullmatch(next(reversed(_disks(vm)), ""))
    if not last or last[1] == "ide":
        return "scsi0:0"
    for unit in UNITS[last[1]]:
        if unit > int(last[3]) and (slot := f"{last[1]}{last[2]}:{unit}") not in slots(vm):
            return slot
    raise SalternError(f"{last[1]}{last[2]} is full; name a slot such as scsi1:0")


def _find(vm: Target, name: str) -> tuple[str, Device] | None:
    if not (_SLOT.fullmatch(name) or _LABEL.fullmatch(name)):
        raise SalternError("disk must be a label such as 'Hard disk 2', or a slot such as scsi0:1")
    disks = _disks(vm).items()
    return next(((slot, disk) for slot, disk in disks if name in (slot, _label(disk))), None)


def controllers(vm: Target) -> dict[int, str]:
    buses = (
        (one, "scsi" if "sharedBus" in one else _BUSES.get(one["_type"])) for one in vms.devices(vm)
    )
    return {one["key"]: f"{bus}{one['busNumber']}" for one, bus in buses if bus}


def slots(vm: Target) -> dict[str, Device]:
    """What is attached to the disk controllers, CD drives included."""
    buses = controllers(vm)
    return {
        f"{buses[one['controllerKey']]}:{one['unitNumber']}": one
        for one in vms.devices(vm)
        if one.get("controllerKey") in buses
    }


def _disks(vm: Target) -> dict[str, Device]:
    disks = [(slot, one) for slot, one in slots(vm).items() if one["_type"] == "VirtualDisk"]
    return dict(sorted(disks, key=lambda pair: (len(_label(pair[1])), _label(pair[1]))))


def _label(disk: Device) -> str:
    return disk["deviceInfo"]["label"]


def _facts(vm: Target, slot: str, disk: Mapping[str, Any]) -> dict[str, Any]:
    backing, size = disk["backing"], disk["capacityInKB"] * 1024 / _GB
    store = backing.get("datastore")
    return {
        "slot": slot,
        "size_gb": int(size) if size.is_integer() else size,
        "datastore_name": store and vm.names(DATASTORE, [store])[0],
        "file": backing.get("fileName"),
        "thin": bool(backing.get("thinProvisioned")),
        "mode": backing.get("diskMode"),
    }


def _capacity(size_gb: int) -> dict[str, int]:
    return {"capacityInBytes": size_gb * _GB, "capacityInKB": size_gb * _GB // 1024}
