"""A host's advanced options, and syslog, which is set through them."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from saltern.errors import SalternError, suggestion
from saltern.vsphere import arguments
from saltern.vsphere.client.wire import Long
from saltern.vsphere.jobs.changes import Change, Plan, apply, differences
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import HOST
from saltern.vsphere.parameters import SyslogSettings

# vCenter's copy. Asking each host's option manager would take a call, and a wait, for each.
_OPTIONS, _DEFINITIONS = "config.option", "config.optionDef"
_SYSLOG = {
    "log_hosts": "Syslog.global.logHost",
    "log_dir": "Syslog.global.logDir",
    "log_dir_unique": "Syslog.global.logDirUnique",
    "rotate": "Syslog.global.defaultRotate",
    "size_kb": "Syslog.global.defaultSize",
}


def read(host: Target, name: str | None = None) -> dict[str, Any]:
    """All options, one, or a group such as `Syslog.`."""
    options = host.get(_OPTIONS) or {}
    if not name:
        return options
    group = name.removesuffix(".") + "."
    found = {key: value for key, value in options.items() if key == name or key.startswith(group)}
    if not found:
        raise SalternError(f"it has no option {name!r}.{suggestion(name, options)}")
    return found


def plan(host: Target, wanted: Mapping[str, Any]) -> Plan:
    def make(new: dict[str, Any]) -> None:
        values = [{"key": key, "value": value} for key, value in new.items()]
        host.write("UpdateOptions", on="advancedOption", changedValue=values)

    changes = differences(read(host), _typed(host, wanted), make)
    for key, value in changes[0].new.items() if changes else ():
        _check_allowed(_definitions(host).get(key, {}), value, key)
    return changes


def set_all(host: Target, wanted: Mapping[str, Any]) -> dict[str, Any]:
    values = _typed(host, wanted)
    apply(plan(host, values))
    return values


def syslog(host: Target) -> dict[str, Any]:
    options = read(host)
    settings = {name: options.get(key) for name, key in _SYSLOG.items()}
    return settings | {"log_hosts": re.findall(r"[^,\s]+", settings["log_hosts"] or "")}


def plan_syslog(host: Target, settings: SyslogSettings) -> Plan:
    found = []
    for change in differences(syslog(host), asdict(settings), lambda _: None):
        values = {
            _SYSLOG[name]: ",".join(value) if name == "log_hosts" else value
            for name, value in change.new.items()
        }
        found += [Change(change.old, change.new, raw.make) for raw in plan(host, values)]
    return found


def _definitions(host: Target) -> dict[str, dict[str, Any]]:
    """What each option may be. They are large, and the same on all hosts of one build."""

    def load() -> dict[str, dict[str, Any]]:
        found = host.batch.session.collect([{"obj": host.ref}], {HOST: [_DEFINITIONS]})
        options = found.get(host.ref, {}).get(_DEFINITIONS)
        return {o["key"]: o["optionType"] for o in options} if isinstance(options, list) else {}

    return host.batch.shared((_DEFINITIONS, host.get("summary.config.product.build")), load)


def _check_allowed(definition: Mapping[str, Any], value: Any, key: str) -> None:
    if definition.get("valueIsReadonly"):
        raise SalternError(f"{key} is read-only")
    choices = [choice["key"] for choice in definition.get("choiceInfo", [])]
    if choices and str(value) not in choices:
        raise SalternError(f"{key} must be one of: {', '.join(choices)}")
    low, high = definition.get("min"), definition.get("max")
    if isinstance(value, int) and low is not None and high is not None and not low <= value <= high:
        raise SalternError(f"{key} must be from {low} to {high}")


def _typed(host: Target, wanted: Mapping[str, Any]) -> dict[str, Any]:
    """The values in the types of the present ones; ESXi takes no other."""
    known = {key: arguments.pick(read(host), key, "it has no option") for key in wanted}
    return {key: _convert(value, known[key], key) for key, value in wanted.items()}


def _convert(value: Any, current: Any, key: str) -> Any:
    text = str(value).lower()
    if isinstance(current, bool):
        if text not in ("true", "false", "1", "0"):
            raise SalternError(f"{key} must be True or False")
        return text in ("true", "1")
    if isinstance(current, int):
        # Many a switch is a number.
        text = {"true": "1", "false": "0"}.get(text, text)
        bits = 63 if isinstance(current, Long) else 31
        if not re.fullmatch(r"-?[0-9]{1,19}", text) or not -(2**bits) <= int(text) < 2**bits:
            raise SalternError(f"{key} must be a whole number of at most {bits} bits")
        return type(current)(text)
    return arguments.check(value, str, key)
