"""A host's VMkernel adapters, and the traffic that each carries, such as vMotion."""

import ipaddress
import itertools
import re
from dataclasses import asdict
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import arguments
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.hosts import network
from saltern.vsphere.jobs.changes import (
    NeedsEarlierState,
    Plan,
    creation,
    differences,
    having,
    removal,
    step,
)
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import NETWORK, PORT_GROUP, SWITCH
from saltern.vsphere.objects import port_groups, switches
from saltern.vsphere.parameters import VmkernelSettings

_TRAFFIC = {
    "enable_management_traffic": "management",
    "enable_vmotion": "vmotion",
    "enable_vsan": "vsan",
    "enable_fault_tolerance": "faultToleranceLogging",
    "enable_provisioning": "vSphereProvisioning",
    "enable_replication": "vSphereReplication",
    "enable_replication_nfc": "vSphereReplicationNFC",
}
_STACKS = {
    "default": "defaultTcpipStack",
    "provisioning": "vSphereProvisioning",
    "vmotion": "vmotion",
}
_ADDRESSES = ("network_ip_address", "network_subnet_mask", "network_default_gateway")
_CONNECTION = ("port_group_name", "dvswitch_name")
_DEVICE = re.compile(r"vmk[0-9]+")


def adapters(host: Target) -> dict[str, dict[str, Any]]:
    carriers = {name: _carriers(host, kind) for name, kind in _TRAFFIC.items()}
    return {
        device: _facts(host, nic) | {name: device in found for name, found in carriers.items()}
        for device, nic in _raw(host).items()
    }


def device_for(host: Target, name: str | None, settings: VmkernelSettings) -> str:
    """A name such as vmk1; any other stands for the adapter on the port group, or the next."""
    if name and _DEVICE.fullmatch(name):
        return name
    if settings.port_group_name is None:
        raise SalternError("give port_group_name, or name an adapter such as vmk1")
    wanted = (settings.port_group_name, settings.dvswitch_name)
    found = [
        key for key, one in adapters(host).items() if tuple(map(one.get, _CONNECTION)) == wanted
    ]
    if len(found) > 1:
        raise SalternError(
            f"{' and '.join(found)} are both on {settings.port_group_name}; name one"
        )
    return found[0] if found else _next_device(host)


def plan(
    host: Target, name: str | None, settings: VmkernelSettings, *, may_create: bool = True
) -> Plan:
    wanted = _checked(settings)
    device = device_for(host, name, settings)
    current = adapters(host).get(device)
    traffic = {key: wanted.pop(key) for key in _TRAFFIC}
    connection = _connection(host, device, settings)
    if current:
        changes = _plan_update(host, device, current, wanted, connection)
    elif may_create:
        changes = _plan_new(host, device, wanted, connection)
    else:
        raise SalternError(f"it has no VMkernel adapter {device}")
    for key, on in traffic.items():
        changes += _plan_traffic(host, device, key, on)
    return changes


def plan_removal(host: Target, device: str) -> Plan:
    require_device_name(device)
    if not (current := adapters(host).get(device)):
        return []
    _keep_management(host, device)
    changes = removal(
        current, lambda: host.write("RemoveVirtualNic", on="networkSystem", device=device)
    )
    return having(changes, ("left", host.ref.id, device))


def require_device_name(name: str) -> None:
    if not _DEVICE.fullmatch(name):
        raise SalternError("name the adapter, such as vmk1")


def has_vmotion(host: Target) -> bool:
    return bool(_carriers(host, "vmotion"))


def plan_vmotion(host: Target, enabled: bool, device: str) -> Plan:
    """Off means on no adapter."""
    if enabled:
        arguments.pick(
            _raw(host), device, "it has no VMkernel adapter", ("vmk", host.ref.id, device)
        )
    devices = [device] if enabled else _carriers(host, "vmotion")

    def make() -> None:
        for one in devices:
            _select(host, one, "vmotion", enabled)

    carriers = _carriers(host, "vmotion")
    return step("vmotion", carriers, sorted({*carriers, device}) if enabled else [], make)


def _checked(settings: VmkernelSettings) -> dict[str, Any]:
    wanted = asdict(settings)
    del wanted["vswitch_name"]
    if settings.dvswitch_name is not None and settings.vswitch_name is not None:
        raise SalternError("give dvswitch_name or vswitch_name, and not both")
    if settings.port_group_name is None and (settings.dvswitch_name or settings.vswitch_name):
        raise SalternError("a switch needs a port_group_name")
    for key in _ADDRESSES:
        try:
            if wanted[key] is not None:
                ipaddress.IPv4Address(wanted[key])
        except ValueError as error:
            raise SalternError(f"{key}: {error}") from None
    if settings.network_ip_address or settings.network_subnet_mask:
        if settings.network_type == "dhcp":
            raise SalternError("network_type=dhcp leaves no room for an address")
        wanted["network_type"] = "static"
    return wanted


def _connection(host: Target, device: str, settings: VmkernelSettings) -> dict[str, Any]:
    """The part of a spec that says where the adapter is plugged in."""
    name = settings.port_group_name
    if name is None:
        return {}
    if settings.dvswitch_name is not None:
        switch = host.find(SWITCH, settings.dvswitch_name)
        key = port_groups.find(switch, name).get("key")
        switches.require_member(host, switch)
        return {"distributedVirtualPort": {"switchUuid": switch.get("uuid"), "portgroupKey": key}}
    group = arguments.pick(network.port_groups(host), name, "it has no port group", (NETWORK, name))
    if settings.vswitch_name not in (None, group["vswitch_name"]):
        raise SalternError(
            f"{name} is on {group['vswitch_name']}, and not on {settings.vswitch_name}"
        )
    for other, nic in _raw(host).items():
        if other != device and nic["portgroup"] == name:
            message = f"{other} is on {name}, and a standard port group takes only one adapter"
            raise NeedsEarlierState(message, ("left", host.ref.id, other))
    return {"portgroup": name}


def _plan_new(
    host: Target, device: str, wanted: dict[str, Any], connection: dict[str, Any]
) -> Plan:
    if not connection:
        raise SalternError(f"it has no {device}; to add it, give port_group_name")
    if device != (next_device := _next_device(host)):
        before = ("vmk", host.ref.id, f"vmk{int(device[3:]) - 1}")
        raise NeedsEarlierState(
            f"ESXi would name a new adapter {next_device}, not {device}", before
        )
    spec = _addressing({}, wanted) | {"mtu": wanted["mtu"]}
    spec["netStackInstanceKey"] = _STACKS[wanted["network_tcp_ip_stack"] or "default"]
    spec["distributedVirtualPort"] = connection.get("distributedVirtualPort")
    group = connection.get("portgroup", "")

    def make() -> None:
        if (
            made := host.write("AddVirtualNic", on="networkSystem", portgroup=group, nic=spec)
        ) != device:
            raise SalternError(f"ESXi named the new adapter {made}, not {device}")

    facts = {key: value for key, value in wanted.items() if value is not None}
    return having(creation({"device": device, **facts}, make), ("vmk", host.ref.id, device))


def _plan_update(
    host: Target,
    device: str,
    current: dict[str, Any],
    wanted: dict[str, Any],
    connection: dict[str, Any],
) -> Plan:
    if wanted["network_tcp_ip_stack"] not in (None, current["network_tcp_ip_stack"]):
        raise SalternError(f"{device} cannot change its TCP/IP stack; remove it first")
    if connection and current["dvswitch_name"] and not wanted["dvswitch_name"]:
        # To a standard switch, where the port group may have the same name.
        wanted = wanted | {"dvswitch_name": ""}
    changed = {key for key, value in wanted.items() if value not in (None, current[key])}
    spec = {"mtu": wanted["mtu"]} | (connection if changed & set(_CONNECTION) else {})
    if changed & {"network_type", *_ADDRESSES}:
        given = {key: value for key, value in wanted.items() if value is not None}
        spec |= _addressing(_raw(host)[device]["spec"], current | given)
    changes = differences(
        current,
        wanted,
        lambda _: host.write("UpdateVirtualNic", on="networkSystem", device=device, nic=spec),
    )
    return having(changes, ("left", host.ref.id, device)) if changed & set(_CONNECTION) else changes


def _addressing(spec: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """IPv6 is left out, and so stays as it is."""
    address, mask, gateway = (wanted[key] for key in _ADDRESSES)
    found: dict[str, Any] = {"ip": {"dhcp": True}}
    if wanted["network_type"] != "dhcp":
        if not (address and mask):
            raise SalternError(
                "give network_ip_address and network_subnet_mask, or network_type=dhcp"
            )
        try:
            subnet = ipaddress.IPv4Interface(f"{address}/{mask}").network
        except ValueError as error:
            raise SalternError(f"network_subnet_mask: {error}") from None
        if gateway and ipaddress.IPv4Address(gateway) not in subnet:
            raise SalternError(f"the gateway {gateway} is outside {subnet}")
        found["ip"] = {"dhcp": False, "ipAddress": address, "subnetMask": mask}
    if gateway:
        routes = spec.get("ipRouteSpec", {}).get("ipRouteConfig", {})
        found["ipRouteSpec"] = {"ipRouteConfig": routes | {"defaultGateway": gateway}}
    return found


def _plan_traffic(host: Target, device: str, key: str, on: bool | None) -> Plan:
    kind = _TRAFFIC[key]
    changes = step(
        key, device in _carriers(host, kind), on, lambda: _select(host, device, kind, on)
    )
    if changes and kind == "management":
        if on:
            return having(changes, ("managed", host.ref.id))
        _keep_management(host, device)
    return changes


def _keep_management(host: Target, device: str) -> None:
    if _carriers(host, "management") == [device]:
        message = f"{device} is its only management adapter, and vCenter would lose the host"
        raise NeedsEarlierState(message, ("managed", host.ref.id))


def _select(host: Target, device: str, kind: str, on: bool | None) -> None:
    method = "SelectVnicForNicType" if on else "DeselectVnicForNicType"
    host.write(method, on="virtualNicManager", nicType=kind, device=device)


def _carriers(host: Target, kind: str) -> list[str]:
    configs = host.get("config.virtualNicManagerInfo.netConfig") or []
    return sorted(
        nic["device"]
        for config in configs
        if config["nicType"] == kind
        for nic in config.get("candidateVnic", [])
        if nic["key"] in config.get("selectedVnic", [])
    )


def _raw(host: Target) -> dict[str, dict[str, Any]]:
    return {nic["device"]: nic for nic in host.get("config.network.vnic") or []}


def _next_device(host: Target) -> str:
    taken = _raw(host)
    return next(name for name in map("vmk{}".format, itertools.count()) if name not in taken)


def _facts(host: Target, nic: dict[str, Any]) -> dict[str, Any]:
    spec, group, switch = nic["spec"], nic["portgroup"], None
    if port := spec.get("distributedVirtualPort"):
        proxies = host.get("config.network.proxySwitch") or []
        switch = next(
            (one["dvsName"] for one in proxies if one["dvsUuid"] == port["switchUuid"]), None
        )
        (group,) = host.names(NETWORK, [Ref(PORT_GROUP, port.get("portgroupKey", ""))])
    address, stack = spec.get("ip", {}), spec.get("netStackInstanceKey", _STACKS["default"])
    return {
        "port_group_name": group,
        "dvswitch_name": switch,
        "mac": spec.get("mac"),
        "mtu": spec.get("mtu"),
        "network_type": "dhcp" if address.get("dhcp") else "static",
        "network_ip_address": address.get("ipAddress"),
        "network_subnet_mask": address.get("subnetMask"),
        "network_default_gateway": spec.get("ipRouteSpec", {})
        .get("ipRouteConfig", {})
        .get("defaultGateway"),
        "network_tcp_ip_stack": next((ours for ours in _STACKS if _STACKS[ours] == stack), stack),
    }
