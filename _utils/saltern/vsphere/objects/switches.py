"""Distributed switches, and the hosts that they span."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere.hosts import network
from saltern.vsphere.inventory import escape
from saltern.vsphere.jobs.changes import (
    NeedsEarlierState,
    Plan,
    creation,
    differences,
    having,
    presence,
    removal,
    step,
)
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import HOST, NETWORK, SWITCH
from saltern.vsphere.objects import containers, port_groups
from saltern.vsphere.parameters import DistributedSwitchSettings

_MULTICAST = {"basic": "legacyFiltering", "snooping": "snooping"}
_CONTACT = {"contact_name": "name", "contact_description": "contact"}
# Each health check, with the names of its switch and its interval.
_CHECKS = {
    "VMwareDVSTeamingHealthCheckConfig": (
        "health_check_teaming_failover",
        "health_teaming_failover_interval",
    ),
    "VMwareDVSVlanMtuHealthCheckConfig": ("health_vlan_mtu", "health_vlan_mtu_interval"),
}
_HEALTH = [name for names in _CHECKS.values() for name in names]
_PREFIX = "Uplink "


def facts(switch: Target) -> dict[str, Any]:
    config = switch.get("config")
    discovery = config.get("linkDiscoveryProtocolConfig", {})
    is_off = discovery.get("operation") == "none"
    modes = {theirs: ours for ours, theirs in _MULTICAST.items()}
    security = port_groups.security(config.get("defaultPortConfig", {}))
    checks = {check["_type"]: check for check in config.get("healthCheckConfig", [])}
    found = {
        "switch_version": config["productInfo"].get("version"),
        "switch_description": config.get("description", ""),
        "mtu": config.get("maxMtu"),
        "uplinks": port_groups.uplinks(switch),
        "discovery_protocol": "disabled" if is_off else discovery.get("protocol"),
        "discovery_operation": None if is_off else discovery.get("operation"),
        "multicast_filtering_mode": modes.get(config.get("multicastFilteringMode")),
        **{ours: config.get("contact", {}).get(theirs, "") for ours, theirs in _CONTACT.items()},
        **{f"network_{name}": value for name, value in security.items()},
        "hosts": switch.names(HOST, switch.get("summary.hostMember")),
        "port_groups": sorted(port_groups.of_switch(switch)),
    }
    for kind, (flag, interval) in _CHECKS.items():
        check = checks.get(kind, {})
        found |= {flag: bool(check.get("enable")), interval: check.get("interval")}
    return found


def plan(place: Target, name: str, settings: DistributedSwitchSettings) -> Plan:
    if settings.discovery_protocol == "disabled" and settings.discovery_operation:
        raise SalternError("discovery_protocol=disabled leaves no room for a discovery_operation")
    if settings.uplink_prefix is not None and settings.uplink_count is None:
        raise SalternError("uplink_prefix needs uplink_count")
    switch = place.lookup(SWITCH, name)
    datacenter = (switch or place).datacenter()
    current = facts(switch) if switch else {}
    wanted: dict[str, Any] = asdict(settings) | {
        "uplinks": _uplinks(current.get("uplinks", []), settings)
    }
    del wanted["uplink_count"], wanted["uplink_prefix"]
    version, health = wanted.pop("switch_version"), {key: wanted.pop(key) for key in _HEALTH}
    product = version and {"version": version}

    def create() -> None:
        spec = {
            "configSpec": {"_type": "VMwareDVSConfigSpec", "name": escape(name)},
            "productInfo": product,
        }
        datacenter.write("CreateDVS_Task", on=datacenter.get("networkFolder"), spec=spec)

    def configure(new: dict[str, Any]) -> None:
        own = datacenter.find(SWITCH, name)
        _reconfigure(own, _spec(own.refresh().get("config"), new))

    def check_health(new: dict[str, Any]) -> None:
        own = datacenter.find(SWITCH, name)
        whole = facts(own) | new
        checks = [
            {"_type": kind, "enable": whole[flag], "interval": whole[interval]}
            for kind, (flag, interval) in _CHECKS.items()
        ]
        own.write("UpdateDVSHealthCheckConfig_Task", healthCheckConfig=checks)

    if switch:
        first = _plan_upgrade(switch, current["switch_version"], version)
    else:
        first = having(
            creation({"switch_version": version} if version else {}, create), (SWITCH, name)
        )
    changes = having(differences(current, wanted, configure), ("uplinks", name))
    return first + changes + differences(current, health, check_health)


def plan_removal(place: Target, name: str, force: bool) -> Plan:
    if not (switch := place.lookup(SWITCH, name)):
        return []
    groups = port_groups.of_switch(switch.refresh()).values()
    for group in groups:
        port_groups.require_unused(group)
    if not force:
        containers.require_empty([group.ref for group in groups])
        if hosts := switch.get("summary.hostMember"):
            left = (("left", host.id, name) for host in hosts)
            raise NeedsEarlierState(
                f"it spans {len(hosts)} hosts; remove them, or pass force=True", *left
            )
    return having(removal({}, lambda: switch.write("Destroy_Task")), ("gone", switch.ref.id))


def plan_member(host: Target, name: str, nics: list[str] | None, *, may_join: bool = True) -> Plan:
    switch = host.find(SWITCH, name)
    proxy = _proxy(host, switch)
    if proxy is None and not may_join:
        raise SalternError(f"it is not a member of {name}")
    entries = proxy["spec"].get("backing", {}).get("pnicSpec", []) if proxy else []
    known = {entry["pnicDevice"]: entry for entry in entries}
    if nics is not None:
        nics = list(dict.fromkeys(nics))
        network.require_free_nics(host, nics, switch.name)
        if len(nics) > len(port_groups.uplinks(switch)):
            raise NeedsEarlierState(f"{name} has fewer than {len(nics)} uplinks", ("uplinks", name))

    def make(_: dict[str, Any]) -> None:
        # An adapter that stays keeps its uplink.
        kept = [known.get(nic, {"pnicDevice": nic}) for nic in nics or []]
        backing = {"_type": "DistributedVirtualSwitchHostMemberPnicBacking", "pnicSpec": kept}
        _change_member(host, switch, operation="edit" if proxy else "add", backing=backing)

    current = proxy and {"nics": list(known)}
    changes = presence(
        current, {"nics": None if current and set(nics or ()) == set(known) else nics}, make
    )
    groups = ((NETWORK, group) for group in port_groups.of_switch(switch)) if changes else ()
    freed = (("free", host.ref.id, nic) for nic in known if nic not in (nics or known))
    return having(changes, ("joined", host.ref.id, name), *groups, *freed)


def plan_member_removal(host: Target, name: str) -> Plan:
    switch = host.lookup(SWITCH, name)
    if not switch or not (proxy := _proxy(host, switch)):
        return []
    for nic in host.get("config.network.vnic") or []:
        if nic["spec"].get("distributedVirtualPort", {}).get("switchUuid") == proxy["dvsUuid"]:
            raise NeedsEarlierState(
                f"{nic['device']} is connected to {name}", ("left", host.ref.id, nic["device"])
            )
    connected = {
        vm for group in port_groups.of_switch(switch).values() for vm in group.get("vm") or []
    }
    if vms := connected & set(host.get("vm") or []):
        raise NeedsEarlierState(
            f"{len(vms)} of its VMs are connected to {name}", *(("gone", vm.id) for vm in vms)
        )
    nics = [entry["pnicDevice"] for entry in proxy["spec"].get("backing", {}).get("pnicSpec", [])]
    changes = removal({"nics": nics}, lambda: _change_member(host, switch, operation="remove"))
    return having(
        changes, ("left", host.ref.id, name), *(("free", host.ref.id, nic) for nic in nics)
    )


def require_member(host: Target, switch: Target) -> None:
    if not _proxy(host, switch):
        raise NeedsEarlierState(
            f"it is not a member of {switch.name}", ("joined", host.ref.id, switch.name)
        )


def _proxy(host: Target, switch: Target) -> dict[str, Any] | None:
    """The host's own part of the switch."""
    proxies = host.get("config.network.proxySwitch") or []
    return next((one for one in proxies if one["dvsUuid"] == switch.get("uuid")), None)


def _change_member(host: Target, switch: Target, **change: Any) -> None:
    try:
        _reconfigure(switch, {"host": [{"host": host.ref, **change}]})
    finally:
        host.refresh()


def _reconfigure(switch: Target, spec: Mapping[str, Any]) -> None:
    # A change must name the version that it starts from, so only one can be under way.
    with switch.batch.gate(switch.ref):
        version = switch.refresh().get("config.configVersion")
        whole = {"_type": "VMwareDVSConfigSpec", "configVersion": version, **spec}
        switch.write("ReconfigureDvs_Task", spec=whole)


def _uplinks(current: list[str], settings: DistributedSwitchSettings) -> list[str] | None:
    """Without a prefix, the uplinks that there are keep their names."""
    if settings.uplink_count is None:
        return None
    prefix = _PREFIX if settings.uplink_prefix is None else settings.uplink_prefix
    kept = current if settings.uplink_prefix is None else []
    numbered = (f"{prefix}{number + 1}" for number in range(len(kept), 2 * settings.uplink_count))
    return list(dict.fromkeys((*kept, *numbered)))[: settings.uplink_count]


def _plan_upgrade(switch: Target, current: str, wanted: str | None) -> Plan:
    def numbers(version: str) -> list[int]:
        return [int(part) for part in version.split(".") if part.isdecimal()]

    if wanted is not None and numbers(wanted) < numbers(current):
        raise SalternError(f"it has version {current}, and cannot go back to {wanted}")
    order: dict[str, Any] = {"operation": "upgrade", "productSpec": {"version": wanted}}
    method = "PerformDvsProductSpecOperation_Task"
    return step("switch_version", current, wanted, lambda: switch.write(method, **order))


def _spec(config: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """What it leaves unset stays as it is."""
    spec = {
        "description": new.get("switch_description"),
        "maxMtu": new.get("mtu"),
        "multicastFilteringMode": _MULTICAST.get(new.get("multicast_filtering_mode", "")),
    }
    if "uplinks" in new:
        spec["uplinkPortPolicy"] = {
            "_type": "DVSNameArrayUplinkPortPolicy",
            "uplinkPortName": new["uplinks"],
        }
    if contact := {theirs: new[ours] for ours, theirs in _CONTACT.items() if ours in new}:
        spec["contact"] = config.get("contact", {}) | contact
    if new.keys() & {"discovery_protocol", "discovery_operation"}:
        now = config.get("linkDiscoveryProtocolConfig", {})
        protocol = new.get("discovery_protocol", now.get("protocol", "cdp"))
        operation = new.get(
            "discovery_operation", now.get("operation", "none").replace("none", "listen")
        )
        if protocol == "disabled":
            protocol, operation = now.get("protocol", "cdp"), "none"
        spec["linkDiscoveryProtocolConfig"] = {"protocol": protocol, "operation": operation}
    security = {key.removeprefix("network_"): value for key, value in new.items()}
    if policy := port_groups.security_spec(config.get("defaultPortConfig", {}), security):
        spec["defaultPortConfig"] = {"_type": "VMwareDVSPortSetting", **policy}
    return spec
