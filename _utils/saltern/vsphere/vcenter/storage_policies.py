"""VM storage policies. Each has rule sets, which saltext.vmware calls its constraints."""

import copy
from collections.abc import Mapping
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import arguments
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.jobs.changes import Plan, presence, removal, under
from saltern.vsphere.jobs.target import Target

_SERVICE = Ref("PbmServiceInstance", "ServiceInstance")
_STORAGE = {"resourceType": "STORAGE"}
_FIELDS = {"policyName": str, "description": str, "constraints": list[dict[str, Any]]}
_RULE_SETS = "PbmCapabilitySubProfileConstraints"


def listing(vcenter: Target, name: str | None) -> list[dict[str, Any]]:
    return [
        {
            "policyName": policy["name"],
            "description": policy.get("description", ""),
            "constraints": [{"name": key, **rules} for key, rules in _rules(policy).items()],
        }
        for policy in _policies(vcenter).values()
        if name in (None, policy["name"])
    ]


def plan(vcenter: Target, configs: list[Any]) -> Plan:
    checked = [arguments.fields(config, _FIELDS, "a policy") for config in configs]
    names = [config.get("policyName") for config in checked]
    if not all(names) or len(set(names)) < len(names):
        raise SalternError("each policy needs a policyName, and may appear once")
    wanted = [_wanted_rules(config.get("constraints", [])) for config in checked]
    return [
        change
        for config, rules in zip(checked, wanted, strict=True)
        for change in under(config["policyName"], _plan_one(vcenter, config, rules))
    ]


def plan_removal(vcenter: Target, name: str) -> Plan:
    if not (policy := _policies(vcenter).get(name)):
        return []

    def make() -> None:
        # A refusal, as for a policy that is in use, comes in a successful answer.
        for outcome in _write(vcenter, "PbmDelete", profileId=[policy["profileId"]]):
            if "fault" in outcome:
                raise outcome["fault"]

    return removal({}, make)


def _plan_one(vcenter: Target, config: Mapping[str, Any], rules: dict[str, dict[str, Any]]) -> Plan:
    policy = _policies(vcenter).get(config["policyName"])
    if not policy and not rules:
        raise SalternError(f"the new policy {config['policyName']!r} needs constraints")
    held = _rules(policy) if policy else {}
    merged = held | {name: held.get(name, {}) | own for name, own in rules.items()}

    def make(new: dict[str, Any]) -> None:
        spec = {"description": new.get("description"), "constraints": _constraints(policy, rules)}
        if policy:
            _write(vcenter, "PbmUpdate", profileId=policy["profileId"], updateSpec=spec)
        else:
            spec |= {
                "name": config["policyName"],
                "category": "REQUIREMENT",
                "resourceType": _STORAGE,
            }
            _write(vcenter, "PbmCreate", createSpec=spec)

    current = policy and {"description": policy.get("description", ""), "constraints": held}
    return presence(
        current, {"description": config.get("description"), "constraints": merged}, make
    )


def _wanted_rules(constraints: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    rules = {}
    for given in map(dict, constraints):
        name = arguments.check(given.pop("name", None), str, "the name of each of constraints")
        if not given or not all(isinstance(value, bool | int | str) for value in given.values()):
            raise SalternError(f"{name} needs rules, each of them text, a number or a boolean")
        rules[name] = given
    return rules


def _constraints(
    policy: Mapping[str, Any] | None, rules: dict[str, dict[str, Any]]
) -> dict[str, Any]:
    """An update replaces them all, so those that are not named are sent back as they came."""
    sets = {one["name"]: one for one in copy.deepcopy(_rule_sets(policy or {}))}
    for name, wanted in rules.items():
        own = sets.setdefault(name, {"name": name, "capability": []})
        held, capabilities = _instances(own), own["capability"]
        # A new rule set is named for the provider of its rules, such as VSAN.
        namespace = capabilities[0]["id"]["namespace"] if capabilities else name
        for key, value in wanted.items():
            if key in held:
                held[key]["value"] = value
            else:
                constraint = {"propertyInstance": [{"id": key, "value": value}]}
                capabilities.append(
                    {"id": {"namespace": namespace, "id": key}, "constraint": [constraint]}
                )
    return {"_type": _RULE_SETS, "subProfiles": list(sets.values())}


def _rule_sets(policy: Mapping[str, Any]) -> list[dict[str, Any]]:
    return policy.get("constraints", {}).get("subProfiles", [])


def _instances(rule_set: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    constraints = (one for capability in rule_set["capability"] for one in capability["constraint"])
    return {one["id"]: one for constraint in constraints for one in constraint["propertyInstance"]}


def _rules(policy: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        rule_set["name"]: {key: one.get("value") for key, one in _instances(rule_set).items()}
        for rule_set in _rule_sets(policy)
    }


def _manager(vcenter: Target) -> Ref:
    def load() -> Ref:
        return vcenter.query(_SERVICE, "PbmRetrieveServiceContent")["profileManager"]

    return vcenter.batch.shared(_SERVICE, load)


def _policies(vcenter: Target) -> dict[str, dict[str, Any]]:
    def load() -> dict[str, dict[str, Any]]:
        manager = _manager(vcenter)
        ids = vcenter.query(
            manager, "PbmQueryProfile", resourceType=_STORAGE, profileCategory="REQUIREMENT"
        )
        found = vcenter.query(manager, "PbmRetrieveContent", profileIds=ids) if ids else []
        return {policy["name"]: policy for policy in found}

    return vcenter.batch.shared("storage policies", load)


def _write(vcenter: Target, method: str, **given: Any) -> Any:
    try:
        return vcenter.query(_manager(vcenter), method, **given)
    finally:
        vcenter.batch.forget_shared()
