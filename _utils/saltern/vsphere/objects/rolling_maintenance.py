"""The steps of a rolling maintenance: one host of a cluster at a time."""

from collections.abc import Callable, Mapping
from typing import Any

from saltern.errors import SalternError, suggestion
from saltern.vsphere import arguments

_SETTINGS = {
    "parent": str,
    "cluster": str,
    "datacenter": str,
    "sls": list[str],
    "reboot": bool,
    "skip": list[str],
    "timeout": int,
}
_DEFAULT_TIMEOUT = 1800

Grains = Mapping[str, Mapping[str, Any]]


def plan(pillar: Any, hosts_of: Callable[[str], Grains]) -> dict[str, Any]:
    """The `steps`, or a `refusal`. `hosts_of` returns the grains of a parent's hosts by id."""
    try:
        settings = arguments.fields(pillar or {}, _SETTINGS, "the pillar `rolling`")
        if not settings.keys() >= {"parent", "cluster"}:
            raise SalternError("Pass pillar='{rolling: {parent: vc1, cluster: prod}}'")
        minions = _minions(settings, hosts_of(settings["parent"]))
    except SalternError as error:
        return {"steps": [], "refusal": str(error)}
    return {"steps": [step for one in minions for step in _steps(one, settings)], "refusal": None}


def _minions(settings: Mapping[str, Any], known: Grains) -> list[str]:
    cluster, skip = settings["cluster"], settings.get("skip", [])
    hosts = {
        minion: grains
        for minion, grains in sorted(known.items())
        if grains.get("cluster") == cluster
        and settings.get("datacenter") in (None, grains.get("datacenter"))
    }
    if not hosts:
        hint = suggestion(cluster, {grains.get("cluster") for grains in known.values()} - {cluster})
        raise SalternError(f"{settings['parent']} has no host in the cluster {cluster!r}.{hint}")
    if len({grains["datacenter"] for grains in hosts.values()}) > 1:
        raise SalternError(f"The cluster name {cluster!r} is ambiguous; add `datacenter`")
    names = {grains["name"]: minion for minion, grains in hosts.items()}
    for name in set(skip) - names.keys():
        raise SalternError(
            f"`skip` has {name!r}, which is not in {cluster}.{suggestion(name, names)}"
        )
    minions = [minion for name, minion in names.items() if name not in skip]
    # Another host out beside ours may be more than the cluster can bear.
    if out := [hosts[minion]["name"] for minion in minions if not _is_in_service(hosts[minion])]:
        raise SalternError(
            f"In maintenance mode or not connected: {', '.join(out)}. "
            "Bring them back, or list them under `skip`"
        )
    if not minions:
        raise SalternError("`skip` leaves no host")
    return minions


def _is_in_service(grains: Mapping[str, Any]) -> bool:
    return grains["connection_state"] == "connected" and not grains["maintenance_mode"]


def _steps(minion: str, settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    timeout = settings.get("timeout", _DEFAULT_TIMEOUT)

    def step(what: str, function: str = "", sls: Any = None, **more: Any) -> dict[str, Any]:
        call = {"function": f"vmware_esxi.{function}", "arguments": {"timeout": timeout, **more}}
        return {"id": f"{minion} {what}", "minion": minion, "sls": sls, **call}

    steps = [step("enters maintenance", "maintenance_mode")]
    if settings.get("sls"):
        steps.append(step("takes its states", sls=settings["sls"]))
    if settings.get("reboot"):
        steps.append(step("reboots", "power_state", state="reboot", wait=True))
    return [*steps, step("leaves maintenance", "exit_maintenance_mode")]
