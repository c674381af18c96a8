"""The states that the pillar `vsphere:baseline` asks for."""

from collections.abc import Mapping
from typing import Any

from saltern.errors import suggestion

# A section holds the arguments of one state.
_WHOLE = {
    "license": "vmware_esxi.licensed",
    "acceptance": "vmware_esxi.acceptance_level",
    "dns": "vmware_esxi.dns_config",
    "firewall": "vmware_esxi.firewall_config",
    "ntp": "vmware_esxi.ntp_config",
    "syslog": "vmware_esxi.syslog_config",
    "ssh": "vmware_esxi.service",
    "options": "vmware_esxi.advanced_configs",
    "vmotion": "vmware_esxi.vmotion_configured",
    "vsan": "vmware_esxi.vsan_config",
    "tags": "vmware_tag.attached",
    "attributes": "vmware_custom_attribute.assigned",
    "lockdown": "vmware_esxi.lockdown_mode",
}
# Or it maps names to the arguments of the first state, or to the word `absent` for the second.
_BY_NAME = {
    "vswitches": ("vmware_esxi.vswitch_present", "vmware_esxi.vswitch_absent"),
    "dvswitches": ("vmware_dvswitch.host_present", "vmware_dvswitch.host_absent"),
    "port_groups": ("vmware_esxi.port_group_present", "vmware_esxi.port_group_absent"),
    "vmkernel_adapters": (
        "vmware_esxi.vmkernel_adapter_present",
        "vmware_esxi.vmkernel_adapter_absent",
    ),
    "nfs": ("vmware_datastore.nfs_mounted", "vmware_datastore.nfs_unmounted"),
    "services": ("vmware_esxi.service", None),
    "users": ("vmware_esxi.user_present", "vmware_esxi.user_absent"),
    "permissions": ("vmware_permission.present", "vmware_permission.absent"),
}
# What a later section needs comes first. What is to be absent goes the other way round.
_ORDER = (
    *("license", "acceptance", "vswitches", "dvswitches", "port_groups", "vmkernel_adapters"),
    *("vmotion", "dns", "firewall", "ntp", "syslog", "ssh", "services", "options", "nfs", "vsan"),
    *("users", "permissions", "tags", "attributes", "lockdown"),
)
_DEFAULTS: dict[str, dict[str, Any]] = {
    "ntp": {"service_running": True, "service_policy": "on", "service_restart": True},
    "ssh": {"name": "TSM-SSH"},
}
_RENAMED = {
    ("ntp", "servers"): "ntp_servers",
    ("license", "key"): "license_key",
    ("lockdown", "enabled"): "enter_lockdown_mode",
}
_ABSENT = "absent"


def states(baseline: Any) -> dict[str, Any]:
    """As Salt's high data, in the order in which they run."""
    baseline = baseline or {}
    if wrong := _mistakes(baseline):
        comment = (
            f"vsphere:baseline maps each of {', '.join(_ORDER)} to a mapping; look at: {wrong}"
        )
        return {"esxi_baseline_pillar": _state("test.fail_without_changes", {"comment": comment})}
    present: dict[str, Any] = {}
    absent: dict[str, Any] = {}
    for section in (section for section in _ORDER if baseline.get(section)):
        if section in _WHOLE:
            arguments = _arguments(section, baseline[section])
            # Lockdown shuts out whoever would mend the rest by hand, so it waits for all of it.
            if (
                section == "lockdown"
                and arguments.get("enter_lockdown_mode")
                and (absent or present)
            ):
                arguments["require"] = [*absent, *present]
            present[f"esxi_{section}"] = _state(_WHOLE[section], arguments)
            continue
        for name, settings in baseline[section].items():
            label, (making, removing) = f"esxi_{section} {name}", _BY_NAME[section]
            if settings == _ABSENT:
                absent = {label: _state(str(removing), {"name": str(name)})} | absent
            else:
                present[label] = _state(making, {**(settings or {}), "name": str(name)})
    nothing = {"comment": "This host's pillar has no vsphere:baseline"}
    return absent | present or {
        "esxi_baseline_pillar": _state("test.succeed_without_changes", nothing)
    }


def _mistakes(baseline: Any) -> str:
    if not isinstance(baseline, Mapping):
        return "(itself)"
    wrong = []
    for section, settings in baseline.items():
        if section not in _ORDER:
            wrong.append(f"{section}.{suggestion(section, _ORDER)}")
        elif not isinstance(settings, Mapping | None):
            wrong.append(section)
        elif section in _BY_NAME:
            may_be_absent = _BY_NAME[section][1] is not None
            wrong += [
                f"{section}:{name}"
                for name, inner in (settings or {}).items()
                if not isinstance(inner, Mapping | None)
                and not (may_be_absent and inner == _ABSENT)
            ]
    return ", ".join(wrong)


def _arguments(section: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    if whole := {"firewall": "value", "options": "configs", "attributes": "values"}.get(section):
        return {whole: settings}
    if section == "tags":
        lists = ((key, one if isinstance(one, list) else [one]) for key, one in settings.items())
        return {
            "tags": [f"{key}:{name}" for key, names in lists for name in names],
            "replace": True,
        }
    given = {_RENAMED.get((section, key), key): value for key, value in settings.items()}
    return _DEFAULTS.get(section, {}) | given


def _state(function: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {function: [{key: value} for key, value in arguments.items()]}
