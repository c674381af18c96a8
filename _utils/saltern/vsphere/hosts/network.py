"""A host's DNS client, standard switches and port groups."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import arguments
from saltern.vsphere.jobs.changes import (
    Effect,
    NeedsEarlierState,
    Plan,
    differences,
    having,
    presence,
    removal,
)
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import NETWORK
from saltern.vsphere.parameters import DnsSettings, PortGroupSettings, SwitchSettings

_DNS = "config.network.dnsConfig"
_SWITCHES, _GROUPS = "config.network.vswitch", "config.network.portgroup"
_DNS_FIELDS = {
    "dhcp": "dhcp",
    "virtual_nic": "virtualNicDevice",
    "host_name": "hostName",
    "domain_name": "domainName",
    "ip": "address",
    "search_domains": "searchDomain",
}
SECURITY = {
    "promiscuous": "allowPromiscuous",
    "mac_changes": "macChanges",
    "forged_transmits": "forgedTransmits",
}
_DEFAULT_PORTS = 128


def dns(host: Target) -> dict[str, Any]:
    config: dict[str, Any] = {"address": [], "searchDomain": []} | (host.get(_DNS) or {})
    return {ours: config.get(theirs) for ours, theirs in _DNS_FIELDS.items()}


def plan_dns(host: Target, settings: DnsSettings) -> Plan:
    servers, dhcp = settings.servers, settings.dhcp
    try:
        servers = servers and [str(ipaddress.ip_address(server)) for server in servers]
    except ValueError as error:
        raise SalternError(f"servers: {error}") from None
    if settings.hostname is not None and not re.fullmatch(r"[^.\s]+", settings.hostname):
        raise SalternError("hostname must be one word without dots; the rest is the domain_name")
    wanted: dict[str, Any] = {"ip": servers, "search_domains": settings.search_domains}
    wanted |= {"host_name": settings.hostname, "domain_name": settings.domain_name}
    # While DHCP is on, the host ignores all of these.
    if any(value is not None for value in wanted.values()):
        if dhcp:
            raise SalternError("dhcp=True leaves no room for other DNS settings")
        dhcp = False
    config = host.get(_DNS) or {}

    def make(new: dict[str, Any]) -> None:
        changed = config | {_DNS_FIELDS[key]: value for key, value in new.items()}
        device = (changed.get("virtualNicDevice") or "vmk0") if changed.get("dhcp") else None
        changed["virtualNicDevice"] = device
        host.write("UpdateDnsConfig", on="networkSystem", config=changed)

    return differences(dns(host), wanted | {"dhcp": dhcp}, make)


def switches(host: Target) -> dict[str, dict[str, Any]]:
    found, groups = _raw(host)
    return {
        name: {
            "mtu": switch.get("mtu"),
            "num_ports": switch["spec"]["numPorts"],
            "nics": switch["spec"].get("bridge", {}).get("nicDevice", []),
            "port_groups": [key for key, spec in groups.items() if spec["vswitchName"] == name],
            **_security(switch["spec"]),
        }
        for name, switch in found.items()
    }


def port_groups(host: Target) -> dict[str, dict[str, Any]]:
    return {
        name: {"vswitch_name": spec["vswitchName"], "vlan_id": spec["vlanId"], **_security(spec)}
        for name, spec in _raw(host)[1].items()
    }


def plan_switch(host: Target, name: str, settings: SwitchSettings) -> Plan:
    current, wanted = switches(host).get(name), asdict(settings)
    old_spec = _raw(host)[0][name]["spec"] if current else {"numPorts": _DEFAULT_PORTS}

    def make(new: dict[str, Any]) -> None:
        spec = _with_security(old_spec, new)
        spec["mtu"] = new.get("mtu", current and current["mtu"])
        spec["numPorts"] = new.get("num_ports", spec["numPorts"])
        if "nics" in new:
            spec = _with_uplinks(spec, new["nics"])
        method = "UpdateVirtualSwitch" if current else "AddVirtualSwitch"
        host.write(method, on="networkSystem", vswitchName=name, spec=spec)

    if current and wanted["nics"] is not None and set(wanted["nics"]) == set(current["nics"]):
        wanted["nics"] = None
    require_free_nics(host, wanted["nics"] or [], name)
    freed = _freed(host, current, wanted["nics"]) if wanted["nics"] is not None else []
    return having(presence(current, wanted, make), ("switch", host.ref.id, name), *freed)


def require_free_nics(host: Target, nics: list[str], switch_name: str) -> None:
    """A physical adapter is an uplink of one switch at most, standard or distributed."""
    if not nics:
        return
    physical, distributed = host.read("config.network.pnic", "config.network.proxySwitch")
    known = {nic["device"]: nic["key"] for nic in physical or []}
    users = [(one["name"], one) for one in _raw(host)[0].values()]
    users += [(one["dvsName"], one) for one in distributed or []]
    for nic in nics:
        key = arguments.pick(known, nic, "it has no physical adapter")
        for name, switch in users:
            if name != switch_name and key in switch.get("pnic", []):
                raise NeedsEarlierState(f"{nic} is an uplink of {name}", ("free", host.ref.id, nic))


def _freed(host: Target, switch: Mapping[str, Any] | None, kept: list[str]) -> list[Effect]:
    return [("free", host.ref.id, nic) for nic in (switch or {}).get("nics", []) if nic not in kept]


def _require_unused(host: Target, groups: list[str]) -> None:
    for nic in host.get("config.network.vnic") or []:
        if nic["portgroup"] in groups:
            message = f"{nic['device']} is connected to {nic['portgroup']}"
            raise NeedsEarlierState(message, ("left", host.ref.id, nic["device"]))
    for group in host.get(_GROUPS) or []:
        kinds = {port["type"] for port in group.get("port", [])}
        if group["spec"]["name"] in groups and "virtualMachine" in kinds:
            raise SalternError(f"running VMs are connected to {group['spec']['name']}")


def plan_switch_removal(host: Target, name: str, force: bool) -> Plan:
    current = switches(host).get(name)
    if current is None:
        return []
    if current["port_groups"] and not force:
        groups = ", ".join(current["port_groups"])
        raise NeedsEarlierState(
            f"{name} holds the port groups {groups}; remove them, or pass force=True",
            *(("no port group", host.ref.id, group) for group in current["port_groups"]),
        )
    _require_unused(host, current["port_groups"])
    plan = removal(
        current, lambda: host.write("RemoveVirtualSwitch", on="networkSystem", vswitchName=name)
    )
    return having(plan, *_freed(host, current, []))


def plan_port_group(host: Target, name: str, settings: PortGroupSettings) -> Plan:
    current, wanted = port_groups(host).get(name), asdict(settings)
    switch = settings.vswitch_name
    arguments.pick(_raw(host)[0], switch, "it has no switch", ("switch", host.ref.id, switch))
    old_spec = _raw(host)[1].get(name, {"name": name, "vlanId": 0, "policy": {}})

    def make(new: dict[str, Any]) -> None:
        spec = _with_security(old_spec, new) | {"vswitchName": wanted["vswitch_name"]}
        spec["vlanId"] = new.get("vlan_id", spec["vlanId"])
        if current:
            host.write("UpdatePortGroup", on="networkSystem", pgName=name, portgrp=spec)
        else:
            host.write("AddPortGroup", on="networkSystem", portgrp=spec)

    return having(presence(current, wanted, make), (NETWORK, name))


def plan_port_group_removal(host: Target, name: str) -> Plan:
    current = port_groups(host).get(name)
    if current is None:
        return []
    _require_unused(host, [name])
    plan = removal(current, lambda: host.write("RemovePortGroup", on="networkSystem", pgName=name))
    return having(plan, ("no port group", host.ref.id, name))


def _raw(host: Target) -> tuple[dict[str, Any], dict[str, Any]]:
    found, groups = host.read(_SWITCHES, _GROUPS)
    return (
        {switch["name"]: switch for switch in found or []},
        {group["spec"]["name"]: group["spec"] for group in groups or []},
    )


def _security(spec: Mapping[str, Any]) -> dict[str, bool | None]:
    security = spec.get("policy", {}).get("security", {})
    return {ours: security.get(theirs) for ours, theirs in SECURITY.items()}


def _with_security(spec: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """An update replaces the whole spec, so all that is not ours is sent back as it came."""
    changed = {theirs: new[ours] for ours, theirs in SECURITY.items() if ours in new}
    if not changed:
        return dict(spec)
    policy = spec.get("policy", {})
    return {**spec, "policy": policy | {"security": policy.get("security", {}) | changed}}


def _with_uplinks(spec: Mapping[str, Any], nics: list[str]) -> dict[str, Any]:
    bridge = spec.get("bridge", {"_type": "HostVirtualSwitchBondBridge"}) | {"nicDevice": nics}
    changed = {**spec, "bridge": bridge if nics else None}
    # The teaming order may name only uplinks, and an uplink that it leaves out carries nothing.
    if teaming := spec.get("policy", {}).get("nicTeaming"):
        order, before = teaming.get("nicOrder", {}), spec.get("bridge", {}).get("nicDevice", [])
        kept = {
            role: [nic for nic in order.get(role, []) if nic in nics]
            for role in ("activeNic", "standbyNic")
        }
        kept["activeNic"] += [nic for nic in nics if nic not in before]
        changed["policy"] = spec["policy"] | {"nicTeaming": teaming | {"nicOrder": kept}}
    return changed
