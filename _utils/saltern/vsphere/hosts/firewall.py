"""A host's firewall rulesets."""

import ipaddress
from collections.abc import Mapping, Sequence
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import arguments
from saltern.vsphere.jobs.changes import Plan, differences, step, under
from saltern.vsphere.jobs.target import Target

_RULESETS = "config.firewall.ruleset"
_FIELDS = {"name": str, "enabled": bool, "allowed_hosts": dict[str, Any]}
_ALLOWED = {"all_ip": bool, "ip_address": list[str], "ip_network": list[str]}
_PARSERS: dict[str, Any] = {"ip_address": ipaddress.ip_address, "ip_network": ipaddress.ip_network}
_RULE = {
    "port": "port",
    "end_port": "endPort",
    "direction": "direction",
    "port_type": "portType",
    "protocol": "protocol",
}


def rulesets(host: Target, name: str | None = None) -> list[dict[str, Any]]:
    found = host.get(_RULESETS) or []
    return [
        {
            "key": ruleset["key"],
            "service": ruleset.get("service"),
            "enabled": ruleset["enabled"],
            "allowed_hosts": _allowed(ruleset),
            "rule": [
                {ours: rule.get(theirs) for ours, theirs in _RULE.items()}
                for rule in ruleset.get("rule", [])
            ],
        }
        for ruleset in (found if name is None else [_find(host, name)])
    ]


def listed(name: str, value: Any) -> list[Any]:
    """The rulesets of a state: a list, alone or below the state's name, or a mapping by name."""
    if isinstance(value, Mapping):
        if isinstance(value.get(name), list):
            return value[name]
        if "name" in value:
            return [value]
        if all(isinstance(inner, Mapping) for inner in value.values()):
            return [{"name": key, **inner} for key, inner in value.items()]
    if not isinstance(value, list):
        raise SalternError("value must be a list, as in [{name: sshServer, enabled: true}]")
    return value


def plan(host: Target, wanted: Sequence[Any]) -> Plan:
    checked = [arguments.fields(ruleset, _FIELDS, "a ruleset") for ruleset in wanted]
    names = [ruleset.get("name") for ruleset in checked]
    if None in names or len(set(names)) < len(names):
        raise SalternError("each ruleset needs a name, and may appear once")
    for ruleset in checked:
        ruleset["allowed_hosts"] = _wanted_hosts(ruleset.get("allowed_hosts", {}))
    return [change for ruleset in checked for change in _plan_one(host, **ruleset)]


def _plan_one(
    host: Target, name: str, allowed_hosts: dict[str, Any], enabled: bool | None = None
) -> Plan:
    ruleset = _find(host, name)
    current = _allowed(ruleset)
    wanted = allowed_hosts
    if wanted.keys() & _PARSERS.keys() and _networks(wanted) == _networks(current):
        wanted = {"all_ip": wanted.get("all_ip")}

    def restrict(new: dict[str, Any]) -> None:
        allowed = current | new
        networks = (network.split("/") for network in allowed["ip_network"])
        hosts = {
            "allIp": allowed["all_ip"],
            "ipAddress": allowed["ip_address"],
            "ipNetwork": [{"network": base, "prefixLength": int(bits)} for base, bits in networks],
        }
        host.write("UpdateRuleset", on="firewallSystem", id=name, spec={"allowedHosts": hosts})

    def switch() -> None:
        host.write("EnableRuleset" if enabled else "DisableRuleset", on="firewallSystem", id=name)

    restricting = under("allowed_hosts", differences(current, wanted, restrict))
    switching = step("enabled", ruleset["enabled"], enabled, switch)
    owned = f"ESXi owns the ruleset {name!r}, and lets no one"
    if restricting and ruleset.get("ipListUserConfigurable") is False:
        raise SalternError(f"{owned} change its allowed_hosts")
    if switching and ruleset.get("userControllable") is False:
        raise SalternError(f"{owned} turn it on or off. Start or stop its service instead")
    # Restrict first, so that a port is never open to all in between.
    return under(name, restricting + switching)


def _wanted_hosts(value: Any) -> dict[str, Any]:
    wanted = arguments.fields(value, _ALLOWED, "allowed_hosts")
    for key in wanted.keys() & _PARSERS.keys():
        try:
            wanted[key] = [str(_PARSERS[key](item)) for item in wanted[key]]
        except ValueError as error:
            raise SalternError(f"allowed_hosts:{key}: {error}") from None
        # A list of addresses would mean nothing while all are allowed.
        if wanted[key]:
            wanted.setdefault("all_ip", False)
    # The two lists are one list of who may connect, so an entry in the other is drift.
    if wanted.keys() & _PARSERS.keys():
        wanted |= {key: [] for key in _PARSERS if key not in wanted}
    return wanted


def _networks(allowed: Mapping[str, Any]) -> set[Any]:
    """However ESXi orders or spells them. To it, an address and its /32 are the same."""
    return {ipaddress.ip_network(item, strict=False) for key in _PARSERS for item in allowed[key]}


def _find(host: Target, name: str) -> dict[str, Any]:
    known = {ruleset["key"]: ruleset for ruleset in host.get(_RULESETS) or []}
    return arguments.pick(known, name, "it has no firewall ruleset")


def _allowed(ruleset: Mapping[str, Any]) -> dict[str, Any]:
    hosts = ruleset.get("allowedHosts", {"allIp": True})
    return {
        "all_ip": hosts["allIp"],
        "ip_address": hosts.get("ipAddress", []),
        "ip_network": [f"{n['network']}/{n['prefixLength']}" for n in hosts.get("ipNetwork", [])],
    }
