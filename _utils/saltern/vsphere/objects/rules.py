"""A cluster's DRS rules, which keep VMs together or apart."""

from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import arguments
from saltern.vsphere.jobs.changes import Plan, presence, removal
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import CLUSTER, VM

_TYPES = {True: "ClusterAffinityRuleSpec", False: "ClusterAntiAffinityRuleSpec"}
_COMMON = {
    "name": "name",
    "uuid": "ruleUuid",
    "key": "key",
    "enabled": "enabled",
    "mandatory": "mandatory",
    "in_compliance": "inCompliance",
}
# Rules about groups are read, and not written.
_OF_GROUPS = {
    "ClusterVmHostRuleInfo": {
        "vm_group_name": "vmGroupName",
        "affine_host_group_name": "affineHostGroupName",
        "anti_affine_host_group_name": "antiAffineHostGroupName",
    },
    "ClusterDependencyRuleInfo": {"vm_group": "vmGroup", "depends_on_vm_group": "dependsOnVmGroup"},
}
_GROUP_TYPES = {
    "ClusterVmHostRuleInfo": "vm_host_rule",
    "ClusterDependencyRuleInfo": "dependency_rule",
}


def info(cluster: Target, name: str | None) -> Any:
    facts = [_facts(cluster, rule) for rule in _rules(cluster)]
    if name is None:
        return facts
    return arguments.pick({one["name"]: one for one in facts}, name, "it has no rule")


def plan(
    cluster: Target,
    name: str,
    affinity: bool,
    vm_names: list[str],
    enabled: bool | None,
    mandatory: bool | None,
) -> Plan:
    if len(set(vm_names)) < 2:
        raise SalternError("vm_names must name at least two VMs")
    tree = cluster.batch.inventory(VM)
    refs = sorted({tree.one(VM, one, {CLUSTER: cluster.ref.id}).ref for one in vm_names})
    rule = find(cluster, name)
    if rule and rule["_type"] != _TYPES[affinity]:
        raise SalternError(f"the rule {name!r} is of another kind; remove it first")
    current = rule and _facts(cluster, rule) | {"mandatory": bool(rule.get("mandatory"))}
    wanted = {"vms": cluster.names(VM, refs), "enabled": enabled, "mandatory": mandatory}

    def make(new: dict[str, Any]) -> None:
        flags = {key: new[key] for key in ("enabled", "mandatory") if key in new}
        whole = rule or {"_type": _TYPES[affinity], "name": name, "enabled": True}
        _change(cluster, operation="edit" if rule else "add", info=whole | flags | {"vm": refs})

    return presence(current, wanted, make)


def plan_removal(cluster: Target, name: str) -> Plan:
    if not (rule := find(cluster, name)):
        return []
    return removal({}, lambda: _change(cluster, operation="remove", removeKey=rule["key"]))


def find(cluster: Target, name: str) -> dict[str, Any] | None:
    found = [rule for rule in _rules(cluster) if rule.get("name") == name]
    if len(found) > 1:
        raise SalternError(f"it has {len(found)} rules named {name!r}; rename all but one")
    return found[0] if found else None


def _rules(cluster: Target) -> list[dict[str, Any]]:
    return cluster.get("configurationEx").get("rule", [])


def _facts(cluster: Target, rule: dict[str, Any]) -> dict[str, Any]:
    kind = rule["_type"]
    facts = {
        ours: rule.get(theirs) for ours, theirs in (_COMMON | _OF_GROUPS.get(kind, {})).items()
    }
    if kind not in _TYPES.values():
        return facts | {"type": _GROUP_TYPES.get(kind, kind)}
    vms = cluster.names(VM, rule.get("vm"))
    return facts | {"type": "vm_affinity_rule", "affinity": kind == _TYPES[True], "vms": vms}


def _change(cluster: Target, **change: Any) -> None:
    spec = {"_type": "ClusterConfigSpecEx", "rulesSpec": [change]}
    cluster.write("ReconfigureComputeResource_Task", spec=spec, modify=True)
