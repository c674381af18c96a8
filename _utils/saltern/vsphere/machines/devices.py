"""The `devices` of a new virtual machine, as salt-cloud's profiles write them."""

import ipaddress
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from saltern.errors import SalternError
from saltern.vsphere import arguments
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import NETWORK, PORT_GROUP
from saltern.vsphere.machines import adapters, virtual_disks, vms
from saltern.vsphere.machines.placement import Place

# The settings of each device by its number, for each section.
Wanted = dict[str, dict[int, dict[str, Any]]]
Edit = dict[str, Any]

_SCSI = {
    "lsilogic": "VirtualLsiLogicController",
    "lsilogic_sas": "VirtualLsiLogicSASController",
    "paravirtual": "ParaVirtualSCSIController",
}
_CD_MODES = {"passthrough": "RemotePassthrough", "atapi": "RemoteAtapi"}
# What each section's labels begin with, their numbers, and the keys below a label.
_SECTIONS: dict[str, tuple[str, range, dict[str, Any]]] = {
    "network": (
        "Network adapter",
        range(1, 11),
        {
            "name": str,
            "adapter_type": Literal["vmxnet3", "e1000e", "e1000"],
            "switch_type": Literal["standard", "distributed"],
            "mac": str,
            "ip": str,
            "subnet_mask": str,
            "gateway": list[str],
            "domain": str,
        },
    ),
    "scsi": (
        "SCSI controller",
        range(4),
        {
            "type": Literal["lsilogic", "lsilogic_sas", "paravirtual"],
            "bus_sharing": Any,
        },
    ),
    "disk": (
        "Hard disk",
        range(1, 61),
        {
            "size": Any,
            "mode": Literal["dependent", "independent_persistent", "independent_nonpersistent"],
            "thin_provision": bool,
            "eagerly_scrub": bool,
            "controller": str,
            "datastore": str,
        },
    ),
    "cd": (
        "CD/DVD drive",
        range(1, 5),
        {
            "device_type": Literal["datastore_iso_file", "client_device"],
            "mode": Literal["passthrough", "atapi"],
            "iso_path": str,
        },
    ),
}


def parse(given: Mapping[str, Any] | None) -> Wanted:
    sections = arguments.fields(given or {}, dict.fromkeys(_SECTIONS, dict[str, Any]), "devices")
    wanted: Wanted = {}
    for section, (_, _, keys) in _SECTIONS.items():
        found = {
            _number(section, label): arguments.fields(own or {}, keys, f"devices:{section}:{label}")
            for label, own in sections.get(section, {}).items()
        }
        wanted[section] = dict(sorted(found.items()))
    for number, card in wanted["network"].items():
        _check_addresses(f"Network adapter {number}", card)
    return wanted


def edits(vm: Target, host: Callable[[], Target], place: Place, wanted: Wanted) -> list[Edit]:
    """The `deviceChange` that gives the VM these devices. For its source, this is a dry run."""
    if not any(wanted.values()):
        return []
    # A new device has a negative key, by which others in the same request refer to it.
    keys = itertools.count(-100, -1)
    buses = {name: key for key, name in virtual_disks.controllers(vm).items()}
    taken = set(virtual_disks.slots(vm))
    found: list[Edit] = []

    def attach(device: Edit, *candidates: str) -> Edit:
        for bus in (bus for bus in candidates if bus in buses):
            for unit in virtual_disks.UNITS[bus[:-1]]:
                if f"{bus}:{unit}" not in taken:
                    taken.add(f"{bus}:{unit}")
                    slot = {"key": next(keys), "controllerKey": buses[bus], "unitNumber": unit}
                    return {"operation": "add", "device": device | slot}
        raise SalternError(f"there is no free slot on {' or '.join(candidates)}")

    def each(section: str) -> Iterator[tuple[int, str, dict[str, Any]]]:
        return ((n, f"{_SECTIONS[section][0]} {n}", own) for n, own in wanted[section].items())

    for _, label, own in each("network"):
        found += _adapter(adapters.cards(vm).get(label), label, own, host, next(keys))
    by_key = {device["key"]: device for device in vms.devices(vm)}
    for number, label, own in each("scsi"):
        key = buses.setdefault(f"scsi{number}", next(keys))
        found.append(_controller(by_key.get(key), label, own, {"key": key, "busNumber": number}))
    disks = {disk["deviceInfo"]["label"]: disk for disk in _of_type(vm, "VirtualDisk")}
    for _, label, own in each("disk"):
        if label in disks:
            found += _grown_disk(disks[label], label, own)
        else:
            bus = f"scsi{_number('scsi', own.get('controller', 'SCSI controller 0'))}"
            found.append(attach(_new_disk(label, own, place), bus) | {"fileOperation": "create"})
    drives = _of_type(vm, "VirtualCdrom")
    for number, label, own in each("cd"):
        if number <= len(drives):
            found.append({"operation": "edit", "device": drives[number - 1] | _medium(label, own)})
        else:
            found.append(attach({"_type": "VirtualCdrom"} | _medium(label, own), "ide0", "ide1"))
    return found


def _number(section: str, label: str) -> int:
    word, numbers, _ = _SECTIONS[section]
    match = re.fullmatch(rf"{word} ([0-9]|[1-9][0-9])", label)
    if not match or int(match[1]) not in numbers:
        first, last = (f"'{word} {number}'" for number in (numbers[0], numbers[-1]))
        raise SalternError(f"devices has {label!r}, where it takes a label from {first} to {last}")
    return int(match[1])


def _of_type(vm: Target, kind: str) -> list[dict[str, Any]]:
    return [device for device in vms.devices(vm) if device["_type"] == kind]


def _check_addresses(label: str, card: Mapping[str, Any]) -> None:
    if ("ip" in card) != ("subnet_mask" in card):
        raise SalternError(f"{label} needs both ip and subnet_mask, or neither")
    if "mac" in card:
        adapters.require_mac(card["mac"])
    try:
        if "ip" in card:
            ipaddress.IPv4Address(card["subnet_mask"])
            ipaddress.IPv4Interface(f"{card['ip']}/{card['subnet_mask']}")
        for gateway in card.get("gateway", []):
            ipaddress.IPv4Address(gateway)
    except ValueError as error:
        raise SalternError(f"{label} has a wrong ip, subnet_mask or gateway: {error}") from None


def _adapter(
    card: Edit | None, label: str, own: Mapping[str, Any], host: Callable[[], Target], key: int
) -> list[Edit]:
    new: Edit = {}
    if "name" in own:
        kind = {"standard": NETWORK, "distributed": PORT_GROUP}.get(own.get("switch_type", ""))
        network = adapters.find_network(host(), own["name"], kind)
        new = {"backing": adapters.backing_of(network), "externalId": None}
    elif not card:
        raise SalternError(f"{label} is new, so it needs the name of its network")
    if "mac" in own:
        new |= {"addressType": "manual", "macAddress": own["mac"].lower()}
    new["connectable"] = {"startConnected": True, "connected": False, "allowGuestControl": True}
    kind = f"Virtual{own.get('adapter_type', 'vmxnet3').capitalize()}"
    if card and ("adapter_type" not in own or card["_type"] == kind):
        return [{"operation": "edit", "device": card | new}]
    # An adapter cannot change its type, so another takes its place.
    fresh = {"_type": kind, "key": key, "unitNumber": adapters.unit_of(label)}
    fresh |= {"addressType": "generated", "backing": card and card["backing"]}
    going = [{"operation": "remove", "device": card}] if card else []
    return [*going, {"operation": "add", "device": fresh | new}]


def _controller(present: Edit | None, label: str, own: Mapping[str, Any], slot: Edit) -> Edit:
    # Unquoted, YAML reads `no` as a boolean.
    word = "no" if own.get("bus_sharing") is False else own.get("bus_sharing")
    word = arguments.check(word, Literal["no", "virtual", "physical"] | None, "bus_sharing")
    sharing = {"sharedBus": f"{word}Sharing"} if word else {}
    if present:
        if "type" in own and _SCSI[own["type"]] != present["_type"]:
            raise SalternError(f"{label} comes from the source, and cannot change its type")
        return {"operation": "edit", "device": present | sharing}
    if "type" not in own:
        raise SalternError(f"{label} is new, so it needs a type")
    device = {"_type": _SCSI[own["type"]], "sharedBus": "noSharing"} | slot | sharing
    return {"operation": "add", "device": device}


def _capacity(label: str, size: object) -> dict[str, int]:
    if not re.fullmatch(r"[0-9]{1,5}(\.[0-9]+)?", str(size)) or float(str(size)) < 0.001:
        raise SalternError(f"{label} needs a size in GB, such as 40 or 0.5")
    kilobytes = round(float(str(size)) * 1024) * 1024
    return {"capacityInKB": kilobytes, "capacityInBytes": kilobytes * 1024}


def _mode(own: Mapping[str, Any]) -> dict[str, str]:
    return (
        {"diskMode": "persistent" if own["mode"] == "dependent" else own["mode"]}
        if "mode" in own
        else {}
    )


def _grown_disk(disk: Edit, label: str, own: Mapping[str, Any]) -> list[Edit]:
    backing = disk["backing"]
    fixed = {"thin_provision": "thinProvisioned", "eagerly_scrub": "eagerlyScrub"}
    for key in ("controller", "datastore", *fixed):
        if key in own and (key not in fixed or own[key] != bool(backing.get(fixed[key]))):
            raise SalternError(f"{label} comes from the source, and cannot choose its {key}")
    new: Edit = _capacity(label, own["size"]) if "size" in own else {}
    if new and new["capacityInKB"] < disk["capacityInKB"]:
        size = disk["capacityInKB"] / 2**20
        raise SalternError(f"{label} has {size:g} GB in the source, and a disk cannot shrink")
    changed = disk | new | {"backing": backing | _mode(own)}
    return [{"operation": "edit", "device": changed}] if changed != disk else []


def _new_disk(label: str, own: Mapping[str, Any], place: Place) -> Edit:
    if own.get("thin_provision") and own.get("eagerly_scrub"):
        raise SalternError(f"{label} cannot have both thin_provision and eagerly_scrub")
    backing = {
        "_type": "VirtualDiskFlatVer2BackingInfo",
        "fileName": "",
        "diskMode": "persistent",
        "thinProvisioned": own.get("thin_provision", False),
        "eagerlyScrub": own.get("eagerly_scrub", False),
    } | _mode(own)
    if "datastore" in own:
        store, name = place.datastore(own["datastore"])
        backing |= {"fileName": f"[{name}]", "datastore": store}
    return {"_type": "VirtualDisk", "backing": backing} | _capacity(label, own.get("size"))


def _medium(label: str, own: Mapping[str, Any]) -> Edit:
    is_iso = own.get("device_type") == "datastore_iso_file"
    if is_iso and re.fullmatch(r"\[.+\] ?.+", own.get("iso_path", "")):
        backing = {"_type": "VirtualCdromIsoBackingInfo", "fileName": own["iso_path"]}
    elif own.get("device_type") == "client_device":
        mode = own.get("mode", "passthrough")
        backing = {"_type": f"VirtualCdrom{_CD_MODES[mode]}BackingInfo", "deviceName": ""}
        backing |= {"exclusive": False} if mode == "passthrough" else {}
    else:
        raise SalternError(
            f"{label} needs the device_type client_device, or datastore_iso_file with an "
            "iso_path such as '[lun7] images/tools.iso'"
        )
    link = {"startConnected": is_iso, "connected": False, "allowGuestControl": True}
    return {"backing": backing, "connectable": link}
