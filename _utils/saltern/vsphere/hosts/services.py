"""A host's services, and its clock, which is one of them."""

import functools
from datetime import datetime, timezone
from typing import Any, Literal

from saltern.vsphere import arguments
from saltern.vsphere.jobs.changes import Change, Plan, step
from saltern.vsphere.jobs.target import CONNECTION, Target

Policy = Literal["on", "off", "automatic"]
State = Literal["running", "stopped"]

_SERVICES = "config.service.service"
_CLOCK = "config.dateTimeInfo"
_STATES = {True: "running", False: "stopped"}
_ALIASES = {"ssh": "TSM-SSH", "SSH": "TSM-SSH"}


def listing(
    host: Target, name: str | None = None, state: str | None = None, policy: str | None = None
) -> dict[str, dict[str, str]]:
    services = [find(host, name)] if name else host.get(_SERVICES) or []
    found = {
        service["key"]: {"state": _STATES[service["running"]], "startup_policy": service["policy"]}
        for service in services
    }
    return {
        key: facts
        for key, facts in found.items()
        if state in (None, facts["state"]) and policy in (None, facts["startup_policy"])
    }


def find(host: Target, name: str) -> dict[str, Any]:
    services = {service["key"]: service for service in host.get(_SERVICES) or []}
    return arguments.pick(services, _ALIASES.get(name, name), "it has no service")


def plan(
    host: Target,
    name: str,
    running: bool | None = None,
    policy: str | None = None,
    keys: tuple[str, str] = ("running", "startup_policy"),
) -> Plan:
    service = find(host, name)

    def write(method: str, **more: Any) -> None:
        host.write(method, on="serviceSystem", id=service["key"], **more)

    switch = "StartService" if running else "StopService"
    changes = step(keys[0], service["running"], running, lambda: write(switch))
    set_policy = functools.partial(write, "UpdateServicePolicy", policy=policy)
    return changes + step(keys[1], service["policy"], policy, set_policy)


def restart(host: Target, name: str) -> None:
    host.write("RestartService", on="serviceSystem", id=find(host, name)["key"])


def ntp(host: Target) -> dict[str, Any]:
    clock = host.get(_CLOCK) or {}
    zone, config = clock.get("timeZone", {}), clock.get("ntpConfig", {})
    return {
        "time_zone": zone.get("key"),
        "time_zone_name": zone.get("name"),
        "time_zone_description": zone.get("description"),
        "time_zone_gmt_offset": zone.get("gmtOffset"),
        "ntp_servers": config.get("server", []),
        "ntp_config_file": config.get("configFile"),
    }


def clock(host: Target) -> str:
    """The host's own time, in UTC. The API takes one request for each host."""
    host.get(CONNECTION)
    return host.query(host.manager("dateTimeSystem"), "QueryDateTime")


def set_clock(host: Target) -> None:
    host.get(CONNECTION)
    host.write(
        "UpdateDateTime", on="dateTimeSystem", dateTime=datetime.now(timezone.utc).isoformat()
    )


def plan_ntp_servers(host: Target, servers: list[str] | None) -> Plan:
    current = ntp(host)["ntp_servers"]
    # ntpd weighs its servers by their quality, not their order.
    if servers is None or set(servers) == set(current):
        return []
    config = {"ntpConfig": {"server": servers}}
    return step(
        "ntp_servers",
        current,
        servers,
        lambda: host.write("UpdateDateTimeConfig", on="dateTimeSystem", config=config),
    )


def plan_ntp(
    host: Target,
    servers: list[str] | None,
    running: bool | None,
    policy: str | None,
    restart_too: bool,
) -> Plan:
    changes = plan_ntp_servers(host, servers)
    if changes and restart_too and running is not False and find(host, "ntpd")["running"]:
        key = "service_restarted"
        changes.append(Change({key: False}, {key: True}, lambda: restart(host, "ntpd")))
    return changes + plan(host, "ntpd", running, policy, ("service_running", "service_policy"))
