"""The port groups of a distributed switch."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import arguments
from saltern.vsphere.hosts.network import SECURITY
from saltern.vsphere.inventory import escape
from saltern.vsphere.jobs.changes import NeedsEarlierState, Plan, having, presence, removal
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import HOST, NETWORK, SWITCH
from saltern.vsphere.parameters import DistributedPortGroupSettings

_BINDINGS = {"static": "earlyBinding", "ephemeral": "ephemeral"}
_ORDER = {"active_uplinks": "activeUplinkPort", "standby_uplinks": "standbyUplinkPort"}
_VLAN, _TRUNK = (f"VmwareDistributedVirtualSwitch{kind}Spec" for kind in ("VlanId", "TrunkVlan"))
_OWN = {"inherited": False}


def of_switch(switch: Target) -> dict[str, Target]:
    """By name, without the one that holds the uplinks."""
    refs, hidden = (refs or [] for refs in switch.read("portgroup", "config.uplinkPortgroup"))
    switch.batch.add(refs)
    groups = (switch.other(ref, *switch.names(NETWORK, [ref])) for ref in refs if ref not in hidden)
    return {group.name: group for group in groups}


def find(switch: Target, name: str) -> Target:
    """By name, or by key."""
    groups = of_switch(switch)
    keys = {group.ref.id: group for group in groups.values()}
    return arguments.pick(keys | groups, name, f"{switch.name} has no port group", (NETWORK, name))


def uplinks(switch: Target) -> list[str]:
    return (switch.get("config.uplinkPortPolicy") or {}).get("uplinkPortName", [])


def facts(group: Target) -> dict[str, Any]:
    config = group.get("config")
    ports = config.get("defaultPortConfig", {})
    vlan, teaming = ports.get("vlan", {}), ports.get("uplinkTeamingPolicy", {})
    ranges = vlan.get("vlanId", []) if vlan.get("_type") == _TRUNK else []
    order = teaming.get("uplinkPortOrder", {})
    return {
        "key": config["key"],
        "vlan_id": vlan.get("vlanId") if vlan.get("_type") == _VLAN else None,
        "vlan_trunk": _spelt([(one["start"], one["end"]) for one in ranges]) or None,
        "binding": "ephemeral" if config["type"] == "ephemeral" else "static",
        "num_ports": config["numPorts"],
        "description": config.get("description", ""),
        **security(ports),
        "load_balancing": teaming.get("policy", {}).get("value"),
        **{ours: order.get(theirs, []) for ours, theirs in _ORDER.items()},
    }


def details(switch: Target, name: str, host_name: str | None) -> dict[str, Any]:
    """The facts, and what saltext.vmware returns: `name`, `vlan`, and a host's uplinks."""
    group, nics = find(switch, name), []
    if host_name is not None:
        for proxy in switch.find(HOST, host_name).get("config.network.proxySwitch") or []:
            if proxy["dvsUuid"] == switch.get("uuid"):
                nics = [
                    one["pnicDevice"]
                    for one in proxy["spec"].get("backing", {}).get("pnicSpec", [])
                ]
    found = facts(group)
    return found | {
        "name": group.name,
        "vlan": found["vlan_trunk"] or found["vlan_id"],
        "pnic": nics,
    }


def plan(
    place: Target, name: str, switch_name: str, settings: DistributedPortGroupSettings
) -> Plan:
    if settings.vlan_id is not None and settings.vlan_trunk is not None:
        raise SalternError("give vlan_id or vlan_trunk, and not both")
    trunk = None if settings.vlan_trunk is None else _ranges(settings.vlan_trunk)
    wanted = asdict(settings) | {"vlan_trunk": trunk and _spelt(trunk)}
    switch = place.find(SWITCH, switch_name)
    group = of_switch(switch).get(name)
    if not group and any(one.ref.type != NETWORK for one in _namesakes(switch, name)):
        raise SalternError(f"another switch has a port group {name!r}")
    current = facts(group) if group else None
    wanted |= _order(switch, current, settings)
    # Its number of ports grows as they are needed, and an ephemeral group has none.
    if current and (
        current["num_ports"] >= (settings.num_ports or 0) or current["binding"] == "ephemeral"
    ):
        wanted["num_ports"] = None

    def make(new: dict[str, Any]) -> None:
        config = (group or switch).refresh().get("config")
        ports = security_spec(config.get("defaultPortConfig", {}), new)
        if "vlan_id" in new:
            ports["vlan"] = {"_type": _VLAN, **_OWN, "vlanId": new["vlan_id"]}
        if trunk and "vlan_trunk" in new:
            ranges = [{"start": start, "end": end} for start, end in trunk]
            ports["vlan"] = {"_type": _TRUNK, **_OWN, "vlanId": ranges}
        if teaming := _teaming(wanted, new):
            now = config.get("defaultPortConfig", {}).get("uplinkTeamingPolicy", {})
            ports["uplinkTeamingPolicy"] = now | _OWN | teaming
        spec = {
            "description": new.get("description"),
            "numPorts": new.get("num_ports"),
            "type": _BINDINGS.get(new.get("binding", "" if group else "static")),
            "defaultPortConfig": {"_type": "VMwareDVSPortSetting", **ports},
        }
        if group:
            spec["configVersion"] = config.get("configVersion")
            group.write("ReconfigureDVPortgroup_Task", spec=spec)
        else:
            spec |= {"name": escape(name), "autoExpand": spec["type"] != "ephemeral"}
            switch.write("AddDVPortgroup_Task", spec=[spec])

    changes = presence(current, wanted, make)
    if group and changes and "binding" in changes[0].new:
        require_unused(group)
    return having(changes, (NETWORK, name))


def plan_removal(place: Target, name: str, switch_name: str) -> Plan:
    switch = place.lookup(SWITCH, switch_name)
    if not switch or not (group := of_switch(switch).get(name)):
        return []
    require_unused(group)

    def make() -> None:
        group.write("Destroy_Task")
        switch.refresh()

    return having(removal({}, make), ("gone", group.ref.id))


def require_unused(group: Target) -> None:
    vms, hosts = (refs or [] for refs in group.read("vm", "host"))
    if vms:
        gone = (("gone", vm.id) for vm in vms)
        raise NeedsEarlierState(f"{len(vms)} VMs are connected to {group.name}", *gone)
    group.batch.add(hosts)
    for host in hosts:
        (nics,) = group.other(host, host.id).peek("config.network.vnic")
        for nic in nics or []:
            if nic["spec"].get("distributedVirtualPort", {}).get("portgroupKey") == group.ref.id:
                (name,) = group.names(HOST, [host])
                message = f"{nic['device']} of {name} is connected to {group.name}"
                raise NeedsEarlierState(message, ("left", host.id, nic["device"]))


def security(ports: Mapping[str, Any]) -> dict[str, bool | None]:
    policy = ports.get("macManagementPolicy", {})
    return {ours: policy.get(theirs) for ours, theirs in SECURITY.items()}


def security_spec(ports: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    changed = {theirs: new[ours] for ours, theirs in SECURITY.items() if ours in new}
    return changed and {
        "macManagementPolicy": ports.get("macManagementPolicy", {}) | _OWN | changed
    }


def _namesakes(switch: Target, name: str) -> list[Target]:
    return [network for network in switch.everything(NETWORK) if network.name == name]


def _order(
    switch: Target, current: Mapping[str, Any] | None, settings: DistributedPortGroupSettings
) -> dict[str, list[str]]:
    """Both lists, if either is given. An uplink that one list takes leaves the other."""
    active, standby, known = settings.active_uplinks, settings.standby_uplinks, uplinks(switch)
    if active is None and standby is None:
        return {}
    for name in [*(active or []), *(standby or [])]:
        arguments.pick(
            dict.fromkeys(known), name, f"{switch.name} has no uplink", ("uplinks", switch.name)
        )
    if set(active or []) & set(standby or []):
        raise SalternError("an uplink cannot be both active and on standby")
    now = current or {"active_uplinks": known, "standby_uplinks": []}
    if active is None:
        active = [name for name in now["active_uplinks"] if name not in (standby or [])]
    if standby is None:
        standby = [name for name in now["standby_uplinks"] if name not in active]
    return {"active_uplinks": active, "standby_uplinks": standby}


def _teaming(wanted: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    teaming = {}
    if "load_balancing" in new:
        teaming["policy"] = _OWN | {"value": new["load_balancing"]}
    if new.keys() & _ORDER.keys():
        teaming["uplinkPortOrder"] = _OWN | {
            theirs: wanted[ours] for ours, theirs in _ORDER.items()
        }
    return teaming


def _ranges(texts: list[str]) -> list[tuple[int, int]]:
    matches = [re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", text) for text in texts]
    ranges = [(int(match[1]), int(match[2] or match[1])) for match in matches if match]
    if not texts or len(ranges) < len(texts) or not all(low <= high < 4095 for low, high in ranges):
        raise SalternError("vlan_trunk lists VLANs from 0 to 4094, as in [10, 20-29]")
    return ranges


def _spelt(ranges: list[tuple[int, int]]) -> list[str]:
    """In one spelling, however the ranges were cut or ordered."""
    merged: list[list[int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1][1] = max(merged[-1][1], high)
        else:
            merged.append([low, high])
    return [str(low) if low == high else f"{low}-{high}" for low, high in merged]
