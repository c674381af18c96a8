"""A host's maintenance mode, lockdown mode and power."""

import math
import re
from datetime import datetime, timezone
from typing import Any, Literal

from saltern.errors import SalternError
from saltern.vsphere.jobs.changes import Change, NeedsEarlierState, Plan, having, step
from saltern.vsphere.jobs.target import CONNECTION, Target

PowerAction = Literal["reboot", "shutdown", "standby", "poweron"]
PowerState = Literal["shutdown", "standby", "poweron"]
VsanMode = Literal["noAction", "ensureObjectAccessibility", "evacuateAllData"]

MAINTENANCE = "runtime.inMaintenanceMode"
_POWER, _BOOT = "runtime.powerState", "runtime.bootTime"
_LOCKDOWN = {"lockdownDisabled": "disabled", "lockdownNormal": "normal", "lockdownStrict": "strict"}
# vCenter gets to give up first, for then the task ends too.
_GRACE_SECONDS = 30


def maintenance_report(inside: bool) -> dict[str, Any]:
    return {"maintenanceMode": "inMaintenance" if inside else "normal"}


def not_in_maintenance(host: Target, advice: str) -> NeedsEarlierState:
    return NeedsEarlierState(f"it is not in maintenance mode{advice}", ("maintenance", host.ref.id))


def plan_maintenance(
    host: Target, enter: bool, timeout: int, evacuate: bool = False, vsan_mode: str | None = None
) -> Plan:
    limit = math.ceil(host.time_limit(timeout))
    more: dict[str, Any] = {}
    if enter:
        more["evacuatePoweredOffVms"] = evacuate or None
        more["maintenanceSpec"] = vsan_mode and {"vsanMode": {"objectAction": vsan_mode}}
    method = "EnterMaintenanceMode_Task" if enter else "ExitMaintenanceMode_Task"
    plan = step(
        "maintenance_mode",
        host.get(MAINTENANCE),
        enter,
        lambda: host.write(method, seconds=limit + _GRACE_SECONDS, timeout=limit, **more),
    )
    effects = ("maintenance", "idle") if enter else ("in service",)
    return having(plan, *((effect, host.ref.id) for effect in effects))


def lockdown(host: Target) -> str:
    return _LOCKDOWN.get(host.get("config.lockdownMode"), "disabled")


def lockdown_report(inside: bool) -> dict[str, Any]:
    return {"lockdownMode": "inLockdown" if inside else "normal"}


def plan_lockdown(host: Target, enter: bool, strict: bool | None = None) -> Plan:
    current = lockdown(host)
    # Asking for lockdown must not loosen a strict one.
    stay_strict = strict is None and current == "strict"
    wanted = "disabled" if not enter else "strict" if strict or stay_strict else "normal"
    mode = f"lockdown{wanted.title()}"
    return step(
        "lockdown_mode",
        current,
        wanted,
        lambda: host.write("ChangeLockdownMode", on="hostAccessManager", mode=mode),
    )


def plan_power(host: Target, wanted: str, timeout: int, force: bool) -> Plan:
    connection, power, in_maintenance = host.peek(CONNECTION, _POWER, MAINTENANCE)
    current = {"poweredOn": "poweron", "standBy": "standby", "poweredOff": "shutdown"}.get(power)
    # vCenter cannot see that a host is off: it only stops answering.
    if current is None and connection == "notResponding" and (in_maintenance or force):
        current = "shutdown"
    if current == wanted and (connection == "connected" or wanted != "poweron"):
        return []
    if wanted == "poweron" and current != "standby":
        raise SalternError(f"it is {connection}, and only a host in standby can be powered on")
    if wanted != "poweron":
        _require_maintenance(host, force)
        _require_support(host, wanted)
    limit = math.ceil(host.time_limit(timeout))

    def make() -> None:
        seconds = limit + _GRACE_SECONDS
        if wanted == "poweron":
            host.write("PowerUpHostFromStandBy_Task", seconds=seconds, timeoutSec=limit)
        elif wanted == "standby":
            host.write("PowerDownHostToStandBy_Task", seconds=seconds, timeoutSec=limit)
        else:
            host.write("ShutdownHost_Task", seconds=limit, force=force)

    return step("power_state", current, wanted, make)


def plan_reboot(host: Target, timeout: int, force: bool, wait: bool) -> Plan:
    _require_maintenance(host, force)
    _require_support(host, "reboot")
    booted = host.get(_BOOT)

    def is_back() -> bool:
        connection, now = host.peek(CONNECTION, _BOOT)
        return connection == "connected" and now not in (None, booted)

    def make() -> None:
        limit = host.time_limit(timeout)
        host.write("RebootHost_Task", seconds=limit, force=force)
        if wait:
            host.wait_until(is_back, "come back", limit)

    return [Change({"rebooted": False, "boot_time": booted}, {"rebooted": True}, make)]


def needs_reboot(host: Target, since: str | None) -> bool:
    if since is None:
        return bool(host.get("summary.rebootRequired"))
    moment = _time(since)
    if moment > datetime.now(timezone.utc):
        raise SalternError("booted_after is in the future, so every run would reboot the host")
    required, booted = host.read("summary.rebootRequired", _BOOT)
    return bool(required) or booted is None or _time(booted) < moment


def _time(text: str) -> datetime:
    # Python 3.10 reads neither a "Z" nor a fraction of just any length.
    text = re.sub(r"\.(\d+)", lambda match: f".{match[1]:0<6.6}", text.replace("Z", "+00:00"))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise SalternError("booted_after must be a time such as 2025-03-01T22:00:00Z") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def _require_maintenance(host: Target, force: bool) -> None:
    # vSphere checks this again when the time comes, unless it is forced.
    if not host.get(MAINTENANCE) and not force:
        raise not_in_maintenance(host, "; enter that first, or pass force=True")


def _require_support(host: Target, action: str) -> None:
    if host.get(f"capability.{action}Supported") is False:
        raise SalternError(f"it does not support {action}")
