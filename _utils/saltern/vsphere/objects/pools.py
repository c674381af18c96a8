"""The resource pools of a cluster. Each is named by its path from the top, such as prod/web."""

from dataclasses import asdict
from typing import Any

from saltern.errors import SalternError, suggestion
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.inventory import escape
from saltern.vsphere.jobs.changes import NeedsEarlierState, Plan, having, presence, removal
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import POOL
from saltern.vsphere.objects import clusters, containers
from saltern.vsphere.parameters import PoolSettings

_RESOURCES = ("cpu", "memory")
_LEVELS = ("low", "normal", "high")
_FIELDS = {"reservation": "reservation", "limit": "limit", "expandable": "expandableReservation"}
_DEFAULTS = {"reservation": 0, "limit": -1, "expandable": True, "shares": "normal"}


def listing(cluster: Target) -> dict[str, dict[str, Any]]:
    return {path: _facts(pool) for path, pool in _all(cluster).items()}


def find(cluster: Target, path: str) -> Target | None:
    """The empty path is the hidden pool at the top, which a host outside clusters has too."""
    ref: Ref | None = cluster.get("resourcePool")
    for name in containers.path_parts(path):
        ref = ref and cluster.batch.inventory(POOL).child(ref, POOL, name)
    return cluster.other(ref, path) if ref else None


def require(cluster: Target, path: str) -> Target:
    if pool := find(cluster, path):
        return pool
    message = f"There is no resource pool {path!r}.{suggestion(path, _all(cluster))}"
    raise NeedsEarlierState(message, (POOL, cluster.ref.id, path.strip("/")))


def plan(cluster: Target, path: str, settings: PoolSettings) -> Plan:
    *above, name = _own_parts(path)
    given = {key: value for key, value in asdict(settings).items() if value is not None}
    for key in given.keys() & {"cpu_shares", "memory_shares"}:
        if given[key] not in _LEVELS and not (type(given[key]) is int and 0 < given[key] < 2**31):
            raise SalternError(f"{key} must be a number, or one of: {', '.join(_LEVELS)}")
    pool, parent = find(cluster, path), require(cluster, "/".join(above))
    if not pool and not clusters.drs(cluster)["enabled"]:
        raise NeedsEarlierState("resource pools need DRS, which is off", ("drs", cluster.ref.id))
    current = _facts(pool) if pool else None
    defaults = {f"{one}_{key}": value for one in _RESOURCES for key, value in _DEFAULTS.items()}
    whole: dict[str, Any] = (current or defaults) | given
    for resource in _RESOURCES:
        if -1 < whole[f"{resource}_limit"] < whole[f"{resource}_reservation"]:
            raise SalternError(f"{resource}_limit is below {resource}_reservation")
    spec = {f"{resource}Allocation": _allocation(whole, resource) for resource in _RESOURCES}

    def make(_: dict[str, Any]) -> None:
        if pool:
            pool.write("UpdateConfig", config=spec)
        else:
            parent.write("CreateResourcePool", name=escape(name), spec=spec)

    effects = (POOL, cluster.ref.id, path.strip("/")), (POOL, path), (POOL, name)
    return having(presence(current, given, make), *effects)


def plan_removal(cluster: Target, path: str, force: bool) -> Plan:
    _own_parts(path)
    if not (pool := find(cluster, path)):
        return []
    if not force:
        vms, inner = pool.refresh().read("vm", "resourcePool")
        containers.require_empty([*(vms or []), *(inner or [])])
    return having(removal(_facts(pool), lambda: pool.write("Destroy_Task")), ("gone", pool.ref.id))


def _own_parts(path: str) -> list[str]:
    if not (names := containers.path_parts(path)):
        raise SalternError("the top resource pool belongs to vSphere; name one below it")
    return names


def _all(cluster: Target) -> dict[str, Target]:
    tree = cluster.batch.inventory(POOL)
    nodes = tree.within(POOL, {cluster.ref.type: cluster.ref.id})
    cluster.batch.add(node.ref for node in nodes)
    paths = {"/".join(tree.nesting(node, POOL)): node.ref for node in nodes}
    return {path: cluster.other(ref, path) for path, ref in sorted(paths.items()) if path}


def _facts(pool: Target) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for resource in _RESOURCES:
        allocation = pool.get("config")[f"{resource}Allocation"]
        facts |= {f"{resource}_{ours}": allocation.get(theirs) for ours, theirs in _FIELDS.items()}
        shares = allocation["shares"]
        facts[f"{resource}_shares"] = shares["shares" if shares["level"] == "custom" else "level"]
    return facts


def _allocation(settings: dict[str, Any], resource: str) -> dict[str, Any]:
    shares = settings[f"{resource}_shares"]
    level = (
        {"level": shares, "shares": 0}
        if shares in _LEVELS
        else {"level": "custom", "shares": shares}
    )
    fields = {theirs: settings[f"{resource}_{ours}"] for ours, theirs in _FIELDS.items()}
    return fields | {"shares": level}
