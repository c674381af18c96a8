"""VMs as salt-cloud lists them, with the keys of Salt's `vmware` driver."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from saltern.vsphere import inventory
from saltern.vsphere.client import wire
from saltern.vsphere.client.session import Session
from saltern.vsphere.client.wire import Fault, Ref
from saltern.vsphere.kinds import VM

Node = dict[str, Any]
Values = Mapping[str, Any]

_UNKNOWN = "N/A"
_POWER, _SYSTEM = "runtime.powerState", "config.guestFullName"
_CPUS, _MEMORY = "config.hardware.numCPU", "config.hardware.memoryMB"
_BASIC = ("name", _POWER, _SYSTEM, _CPUS, _MEMORY, "guest.ipAddress")
_TEXTS = {
    "guest_id": "config.guestId",
    "hostname": "guest.hostName",
    "path": "config.files.vmPathName",
    "tools_status": "guest.toolsStatus",
}
_LISTS = ("config.hardware.device", "layoutEx.file", "guest.net")
_FULL = (*_BASIC, *_TEXTS.values(), *_LISTS, "summary.storage")
_DEVICE = ("unitNumber", "controllerKey", "addressType", "macAddress", "busNumber")
_DEVICE_SIZES = ("videoRamSizeInKB", "capacityInKB")
_LINK = ("startConnected", "allowGuestControl", "connected", "status")
# These are the words by which salt-cloud picks the VMs of a map for an action.
_STATES = {"poweredOn": "running", "poweredOff": "stopped", "suspended": "stopped"}
# A VM's few short values take half a kilobyte, and all of them about twenty.
_LONG_PAGE, _SHORT_PAGE = 5000, 1000


def names(session: Session) -> dict[str, Node]:
    def node(values: Values) -> Node:
        return {"id": values["name"], "state": _STATES.get(values.get(_POWER, ""), "unknown")}

    return _listing(session, ("name", _POWER), node, _LONG_PAGE)


def basic(session: Session) -> dict[str, Node]:
    return _listing(session, _BASIC, _basic, _LONG_PAGE)


def full(session: Session) -> dict[str, Node]:
    return _listing(session, _FULL, _full, _SHORT_PAGE)


def one(session: Session, ref: Ref) -> Node:
    return _full(_readable(session.collect([{"obj": ref}], {VM: _FULL}).get(ref, {"name": ref.id})))


def templates(session: Session) -> dict[str, Node]:
    def node(values: Values) -> Node:
        facts = {"guest_fullname": _SYSTEM, "cpus": _CPUS, "ram": _MEMORY, "name": "name"}
        found = {key: values.get(path, _UNKNOWN) for key, path in facts.items()}
        return found if values.get("config.template") else {}

    found = _listing(session, (*_BASIC, "config.template"), node, _LONG_PAGE)
    return {name: facts for name, facts in found.items() if facts}


def _listing(
    session: Session, paths: Sequence[str], node: Callable[[Values], Node], page: int
) -> dict[str, Node]:
    """VMs that share a name are listed under their ids too, for only that can tell them apart."""
    read = inventory.walk(session, {VM: paths}, [VM], page).items()
    found = {ref: values for ref, raw in read if "name" in (values := _readable(raw))}
    counts = Counter(values["name"] for values in found.values())
    nodes = {}
    for ref, values in found.items():
        nodes[values["name"]] = node(values)
        if counts[values["name"]] > 1:
            nodes[ref.id] = node(values)
    return nodes


def _readable(values: Values) -> dict[str, Any]:
    found = {path: value for path, value in values.items() if not isinstance(value, Fault)}
    return found | ({"name": inventory.unescape(found["name"])} if "name" in found else {})


def _basic(values: Values) -> Node:
    cpus, address = values.get(_CPUS, _UNKNOWN), values.get("guest.ipAddress")
    memory = f"{values[_MEMORY]} MB" if _MEMORY in values else _UNKNOWN
    return {
        "id": values["name"],
        "image": f"{values[_SYSTEM]} (Detected)" if _SYSTEM in values else _UNKNOWN,
        "size": f"cpu: {cpus}\nram: {memory}",
        "size_dict": {"cpu": cpus, "memory": memory},
        "state": values.get(_POWER, _UNKNOWN),
        "private_ips": [address] if address else [],
        "public_ips": [],
    }


def _full(values: Values) -> Node:
    devices, files, nics = (values.get(path) or [] for path in _LISTS)
    storage = values.get("summary.storage") or {}
    more = {
        **{key: values.get(path, _UNKNOWN) for key, path in _TEXTS.items()},
        "private_ips": [address for nic in nics for address in nic.get("ipAddress", [])],
        "mac_addresses": [device["macAddress"] for device in devices if "macAddress" in device],
        "devices": {facts["label"]: facts for facts in map(_device, devices)},
        "storage": {
            key: storage.get(key, _UNKNOWN) for key in ("committed", "uncommitted", "unshared")
        },
        "files": {
            file["key"]: {key: file[key] for key in ("key", "name", "size", "type")}
            for file in files
        },
        "networks": {
            nic.get("network", _UNKNOWN): {
                "connected": nic["connected"],
                "ip_addresses": nic.get("ipAddress", []),
                "mac_address": nic.get("macAddress"),
            }
            for nic in nics
        },
    }
    return _basic(values) | wire.plain(more)


def _device(device: Values) -> Node:
    info, link = device.get("deviceInfo", {}), device.get("connectable", {})
    # pyvmomi's name for it.
    kind = device["_type"].replace("VirtualMachine", "Virtual")
    facts = {"key": device["key"], "type": kind, "summary": info.get("summary")}
    facts["label"] = info.get("label", str(device["key"]))
    facts |= {key: device[key] for key in (*_DEVICE, *_DEVICE_SIZES) if key in device}
    facts |= {key: link.get(key) for key in _LINK if link}
    if "busNumber" in device:
        facts["deviceKeys"] = device.get("device", [])
    if "capacityInKB" in device:
        facts |= {key: device["backing"].get(key) for key in ("diskMode", "fileName")}
    return facts
