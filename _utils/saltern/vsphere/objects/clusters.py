"""A cluster's DRS and HA settings."""

import copy
from collections.abc import Mapping
from typing import Annotated, Any

from salt.utils.data import traverse_dict
from salt.utils.dictupdate import set_dict_key_value

from saltern.errors import SalternError
from saltern.vsphere import arguments
from saltern.vsphere.jobs.changes import Plan, differences, having
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import CLUSTER, HOST
from saltern.vsphere.objects import containers
from saltern.vsphere.parameters import DrsSettings, HaSettings

_DRS = {
    "enabled": "enabled",
    "enable_vm_behavior_overrides": "enableVmBehaviorOverrides",
    "default_vm_behavior": "defaultVmBehavior",
    "vmotion_rate": "vmotionRate",
}
_TOOLS = "defaultVmSettings:vmToolsMonitoringSettings"
_STORAGE = "defaultVmSettings:vmComponentProtectionSettings"
_HA = {
    "enabled": "enabled",
    "host_monitoring": "hostMonitoring",
    "vm_monitoring": "vmMonitoring",
    "vm_component_protecting": "vmComponentProtecting",
    "admission_control_enabled": "admissionControlEnabled",
    "isolation_response": "defaultVmSettings:isolationResponse",
    "restart_priority": "defaultVmSettings:restartPriority",
    "restart_priority_timeout": "defaultVmSettings:restartPriorityTimeout",
    "vm_min_up_time": f"{_TOOLS}:minUpTime",
    "vm_max_failure_window": f"{_TOOLS}:maxFailureWindow",
    "vm_max_failures": f"{_TOOLS}:maxFailures",
    "vm_failure_interval": f"{_TOOLS}:failureInterval",
    "enable_apd_timeout_for_hosts": f"{_STORAGE}:enableAPDTimeoutForHosts",
    "vm_reaction_on_apd_cleared": f"{_STORAGE}:vmReactionOnAPDCleared",
    "vm_storage_protection_for_apd": f"{_STORAGE}:vmStorageProtectionForAPD",
    "vm_storage_protection_for_pdl": f"{_STORAGE}:vmStorageProtectionForPDL",
    "vm_terminate_delay_for_apd_sec": f"{_STORAGE}:vmTerminateDelayForAPDSec",
}
_Percent = Annotated[int, range(101)]
# Each setting of admission control: its name in the API, and its type.
_COMMON: dict[str, tuple[str, Any]] = {
    "failover_level": ("failoverLevel", int),
    "resource_reduction_to_tolerate_percent": ("resourceReductionToToleratePercent", _Percent),
}
_HOSTS = _COMMON | {"failover_hosts": ("failoverHosts", list[str])}
_PERCENTAGES = _COMMON | {
    "autocompute_percentages": ("autoComputePercentages", bool),
    "cpu_failover_resources_percent": ("cpuFailoverResourcesPercent", _Percent),
    "memory_failover_resources_percent": ("memoryFailoverResourcesPercent", _Percent),
}
_TYPE = "ClusterFailover{}AdmissionControlPolicy".format
_POLICIES = {
    "slot_based_admission_control": (_TYPE("Level"), _COMMON),
    "failover_host_admission_control": (_TYPE("Host"), _HOSTS),
    "reservation_based_admission_control": (_TYPE("Resources"), _PERCENTAGES),
}
_REQUIRED = {
    "failoverLevel": 1,
    "cpuFailoverResourcesPercent": 0,
    "memoryFailoverResourcesPercent": 0,
}


def facts(cluster: Target) -> dict[str, Any]:
    found: dict[str, Any] = {"hosts": containers.names(cluster, HOST)}
    for name, settings in (("drs", drs(cluster)), ("ha", ha(cluster))):
        found[f"{name}_enabled"] = settings["enabled"]
        found |= {name: settings} if settings["enabled"] else {}
    return found | {"vsan_enabled": bool(_part(cluster, "vsanConfigInfo").get("enabled"))}


def drs(cluster: Target) -> dict[str, Any]:
    settings = _flat(_part(cluster, "drsConfig"), _DRS)
    return settings | {"vmotion_rate": _turned(settings["vmotion_rate"])}


def plan_drs(cluster: Target, settings: DrsSettings) -> Plan:
    current, config = drs(cluster), _part(cluster, "drsConfig")
    if current["enabled"] and settings.enable is False and not settings.force:
        root = cluster.other(cluster.get("resourcePool"), cluster.name)
        if root.get("resourcePool"):
            raise SalternError("without DRS it would lose its resource pools; pass force=True")

    def make(new: dict[str, Any]) -> None:
        rate = {"vmotion_rate": _turned(new["vmotion_rate"])} if "vmotion_rate" in new else {}
        _reconfigure(cluster, "drsConfig", _updated(config, _DRS, new | rate))

    advanced = _advanced(current, settings.advanced_settings)
    plan = differences(current, _wanted(settings, _DRS) | advanced, make)
    return having(plan, ("drs", cluster.ref.id)) if settings.enable else plan


def ha(cluster: Target) -> dict[str, Any]:
    config = _part(cluster, "dasConfig")
    policy = config.get("admissionControlPolicy", {})
    name = next((name for name in _POLICIES if _POLICIES[name][0] == policy.get("_type")), None)
    known = _POLICIES[name][1] if name else {}
    admission = {key: policy.get(field) for key, (field, _) in known.items()}
    if "failover_hosts" in admission:
        admission["failover_hosts"] = cluster.names(HOST, admission["failover_hosts"])
    return _flat(config, _HA) | {"admission_control_policy": name, **admission}


def plan_ha(cluster: Target, settings: HaSettings) -> Plan:
    wanted = _wanted(settings, _HA)
    admission = _admission(settings.admission_control_policy)
    current, config = ha(cluster), _part(cluster, "dasConfig")
    policy = _policy(cluster, config, admission) if admission else None
    if admission and wanted["admission_control_enabled"] is None:
        wanted["admission_control_enabled"] = True

    def make(new: dict[str, Any]) -> None:
        changed = _updated(config, _HA, new)
        if "vm_monitoring" in new:
            set_dict_key_value(changed, f"{_TOOLS}:vmMonitoring", new["vm_monitoring"])
        if new.keys() & admission.keys():
            changed["admissionControlPolicy"] = policy
        _reconfigure(cluster, "dasConfig", changed)

    advanced = _advanced(current, settings.advanced_options)
    return differences(current, wanted | admission | advanced, make)


def _wanted(settings: DrsSettings | HaSettings, paths: Mapping[str, str]) -> dict[str, Any]:
    return {name: getattr(settings, "enable" if name == "enabled" else name) for name in paths}


def _admission(value: Any) -> dict[str, Any]:
    """`{policy: {settings}}` in the flat form that `ha` returns."""
    given = arguments.fields(value or {}, dict.fromkeys(_POLICIES, Any), "admission_control_policy")
    if len(given) > 1:
        raise SalternError("admission_control_policy takes one policy")
    for name, settings in given.items():
        kinds = {key: kind for key, (_, kind) in _POLICIES[name][1].items()}
        flat = arguments.fields(settings, kinds, name)
        flat.get("failover_hosts", []).sort()
        # vCenter computes the percentages itself, and ignores ours, until it is told not to.
        fixed = flat.keys() & _PERCENTAGES.keys() - _COMMON.keys() - {"autocompute_percentages"}
        if fixed and flat.setdefault("autocompute_percentages", False):
            raise SalternError("autocompute_percentages leaves no room for percentages of your own")
        return {"admission_control_policy": name, **flat}
    return {}


def _policy(
    cluster: Target, config: Mapping[str, Any], wanted: Mapping[str, Any]
) -> dict[str, Any]:
    kind, known = _POLICIES[wanted["admission_control_policy"]]
    names = {key: field for key, (field, _) in known.items()}
    policy = {"_type": kind} | {name: _REQUIRED.get(name) for name in names.values()}
    if config.get("admissionControlPolicy", {}).get("_type") == kind:
        policy |= config["admissionControlPolicy"]
    policy |= {name: wanted[key] for key, name in names.items() if key in wanted}
    if "failover_hosts" in wanted:
        tree, inside = cluster.locate()[0], {CLUSTER: cluster.ref.id}
        hosts: Any = [tree.one(HOST, name, inside).ref for name in wanted["failover_hosts"]]
        policy["failoverHosts"] = hosts
    return policy


def _part(cluster: Target, name: str) -> dict[str, Any]:
    # The path cannot go deeper: the property's declared type has neither DRS nor HA.
    return cluster.get("configurationEx").get(name, {})


def _turned(rate: int | None) -> int | None:
    """The API counts the migration threshold the other way round from the vSphere Client."""
    return rate and 6 - rate


def _flat(config: Mapping[str, Any], paths: Mapping[str, str]) -> dict[str, Any]:
    settings = {name: traverse_dict(config, path) for name, path in paths.items()}
    options = {option["key"]: option.get("value") for option in config.get("option", [])}
    return settings | {"enabled": bool(settings["enabled"]), "advanced_settings": options}


def _advanced(current: Mapping[str, Any], wanted: Mapping[str, Any] | None) -> dict[str, Any]:
    """A cluster's options are all text, and those that are not named stay."""
    texts = {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in (wanted or {}).items()
    }
    return {"advanced_settings": current["advanced_settings"] | texts}


def _updated(
    config: Mapping[str, Any], paths: Mapping[str, str], new: Mapping[str, Any]
) -> dict[str, Any]:
    changed = copy.deepcopy(dict(config))
    for name in new.keys() & paths.keys():
        set_dict_key_value(changed, paths[name], new[name])
    if "advanced_settings" in new:
        options = new["advanced_settings"].items()
        changed["option"] = [{"key": key, "value": value} for key, value in options]
    return changed


def _reconfigure(cluster: Target, name: str, config: Mapping[str, Any]) -> None:
    # The rest stays as it is, and holds deprecated fields that may contradict the change.
    current = _part(cluster, name)
    changed = {key: value for key, value in config.items() if value != current.get(key)}
    spec = {"_type": "ClusterConfigSpecEx", name: changed}
    cluster.write("ReconfigureComputeResource_Task", spec=spec, modify=True)
