"""A virtual machine's network adapters."""

import re
from dataclasses import asdict
from typing import Any

from saltern.errors import SalternError, suggestion
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.jobs.changes import NeedsEarlierState, Plan, presence, removal
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import NETWORK, PORT_GROUP
from saltern.vsphere.machines import vms
from saltern.vsphere.parameters import AdapterSettings

_LABEL = re.compile(r"Network adapter ([1-9]|10)")
_MAC = re.compile(r"([0-9a-f]{2}:){5}[0-9a-f]{2}")
# "Network adapter 1" is the device at this unit of the PCI bus, and the others follow it.
_FIRST_UNIT = 7


def listing(vm: Target) -> dict[str, dict[str, Any]]:
    return {label: _facts(vm, card) for label, card in cards(vm).items()}


def cards(vm: Target) -> dict[str, dict[str, Any]]:
    return {one["deviceInfo"]["label"]: one for one in vms.devices(vm) if "addressType" in one}


def plan(vm: Target, label: str, settings: AdapterSettings) -> Plan:
    unit = unit_of(label)
    wanted = asdict(settings) | {"mac": settings.mac and settings.mac.lower()}
    if settings.mac is not None:
        require_mac(settings.mac)
    card = cards(vm).get(label)
    current = card and _facts(vm, card)
    if not current and settings.network_name is None:
        raise SalternError(f"it has no {label}; to add it, give network_name")
    if current and settings.adapter_type not in (None, current["adapter_type"]):
        raise SalternError(
            f"{label} is of type {current['adapter_type']}; remove it to change that"
        )
    backing = None
    if settings.network_name is not None:
        network = find_network(vms.host_of(vm), settings.network_name)
        wanted["network_name"] = network.name
        if not card or _network(card) != network.ref:
            backing = backing_of(network)
            # A standard and a distributed port group may share their name.
            if current and current["network_name"] == network.name:
                wanted["network_name"] = network.ref.id

    def make(new: dict[str, Any]) -> None:
        kind = f"Virtual{(settings.adapter_type or 'vmxnet3').capitalize()}"
        device = dict(card or {"_type": kind, "key": -1, "unitNumber": unit})
        if "network_name" in new:
            # The port of an NSX network belongs to that network.
            device |= {"backing": backing, "externalId": None}
        if "mac" in new:
            device |= {"addressType": "manual", "macAddress": new["mac"]}
        elif not card:
            device["addressType"] = "generated"
        if "connected" in new or not card:
            on = new.get("connected", True)
            link = {"startConnected": on, "connected": on and vm.get(vms.POWER) == "poweredOn"}
            device["connectable"] = device.get("connectable", {"allowGuestControl": True}) | link
        vms.change_devices(vm, {"operation": "edit" if card else "add", "device": device})

    changes = presence(current, wanted, make)
    for change in changes:
        vms.require_vm(vm)
        if card and "mac" in change.new:
            vms.require_off(vm, ", and must be off for a new MAC address")
    return changes


def plan_removal(vm: Target, label: str) -> Plan:
    unit_of(label)
    if not (card := cards(vm).get(label)):
        return []
    vms.require_vm(vm)
    change = {"operation": "remove", "device": card}
    return removal(_facts(vm, card), lambda: vms.change_devices(vm, change))


def require_mac(address: str) -> None:
    if not _MAC.fullmatch(address.lower()):
        raise SalternError("mac must be a quoted address such as '00:50:56:01:02:03'")


def find_network(host: Target, name: str, kind: str | None = None) -> Target:
    """Of the networks that the host is connected to, by name or id."""
    nodes = host.batch.inventory(NETWORK).nodes
    reachable = [nodes[ref] for ref in host.get("network") or [] if ref in nodes]
    reachable = [node for node in reachable if kind in (None, node.ref.type)]
    found = [node for node in reachable if node.is_called(name)]
    if len(found) > 1:
        ids = ", ".join(node.ref.id for node in found)
        raise SalternError(f"the network name {name!r} is ambiguous; give one of the ids {ids}")
    if not found:
        hint = suggestion(name, (node.name for node in reachable))
        raise NeedsEarlierState(f"{host.name} has no network {name!r}.{hint}", (NETWORK, name))
    return host.other(found[0].ref, found[0].name)


def unit_of(label: str) -> int:
    if not (match := _LABEL.fullmatch(label)):
        raise SalternError(
            "adapter must be a label from 'Network adapter 1' to 'Network adapter 10'"
        )
    return _FIRST_UNIT + int(match[1]) - 1


def backing_of(network: Target) -> dict[str, Any]:
    if network.ref.type == PORT_GROUP:
        key, switch = network.read("key", "config.distributedVirtualSwitch")
        port = {"portgroupKey": key, "switchUuid": network.other(switch, network.name).get("uuid")}
        return {"_type": "VirtualEthernetCardDistributedVirtualPortBackingInfo", "port": port}
    if network.ref.type != NETWORK:
        raise SalternError(f"{network.name} is an opaque network of NSX, which is not supported")
    kind = "VirtualEthernetCardNetworkBackingInfo"
    return {"_type": kind, "deviceName": network.name, "network": network.ref}


def _network(card: dict[str, Any]) -> Ref | None:
    backing = card.get("backing", {})
    if key := backing.get("port", {}).get("portgroupKey"):
        return Ref(PORT_GROUP, key)
    return backing.get("network")


def _facts(vm: Target, card: dict[str, Any]) -> dict[str, Any]:
    network, link = _network(card), card.get("connectable", {})
    running = vm.get(vms.POWER) == "poweredOn"
    return {
        "network_name": vm.names(NETWORK, [network])[0]
        if network
        else card.get("backing", {}).get("deviceName"),
        "adapter_type": card["_type"].removeprefix("Virtual").lower(),
        "mac": card.get("macAddress", "").lower(),
        "connected": bool(link.get("connected" if running else "startConnected")),
    }
