"""Datacenters and clusters: making, listing and removing them."""

from collections.abc import Mapping
from typing import Any

from saltern.vsphere.inventory import escape
from saltern.vsphere.jobs.changes import NeedsEarlierState, Plan, creation, having, removal
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import CLUSTER, DATACENTER, HOST


def names(container: Target, kind: str) -> list[str]:
    """What a datacenter or cluster holds of one kind."""
    tree, _ = container.locate()
    return [node.name for node in tree.within(kind, {container.ref.type: container.ref.id})]


def cluster_place(cluster: Target) -> tuple[str | None, str]:
    tree, node = cluster.locate()
    return tree.holder_name(node, DATACENTER), cluster.name


def by_datacenter(places: Mapping[str, tuple[str, str]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for datacenter, name in places.values():
        found.setdefault(datacenter, []).append(name)
    return found


def datacenter_facts(datacenter: Target) -> dict[str, Any]:
    contents = {"clusters": names(datacenter, CLUSTER), "hosts": names(datacenter, HOST)}
    return {"name": datacenter.name, "moid": datacenter.ref.id, **contents}


def plan_datacenter(vcenter: Target, name: str) -> Plan:
    if vcenter.batch.inventory().named(DATACENTER, name):
        return []
    plan = creation({}, lambda: vcenter.write("CreateDatacenter", name=escape(name)))
    return having(plan, (DATACENTER, name))


def plan_cluster(datacenter: Target, name: str) -> Plan:
    if name in names(datacenter, CLUSTER):
        return []
    folder = datacenter.get("hostFolder")
    plan = creation(
        {"datacenter": datacenter.name},
        lambda: datacenter.write("CreateClusterEx", on=folder, name=escape(name), spec={}),
    )
    return having(plan, (CLUSTER, name))


def plan_removal(container: Target, force: bool) -> Plan:
    if not force:
        require_empty(_contents(container.refresh()))
    plan = removal({"hosts": names(container, HOST)}, lambda: container.write("Destroy_Task"))
    return having(plan, ("gone", container.ref.id))


def require_empty(contents: list[Any]) -> None:
    if contents:
        gone = (("gone", ref.id) for ref in contents)
        raise NeedsEarlierState("it is not empty; empty it, or pass force=True", *gone)


def _contents(container: Target) -> list[Any]:
    # Not from the inventory, which leaves out what this account may not read.
    if container.ref.type == CLUSTER:
        return container.get("host") or []
    folders = container.read("hostFolder", "vmFolder", "datastoreFolder")
    targets = (container.other(folder, container.name).refresh() for folder in folders)
    return [child for folder in targets for child in folder.get("childEntity") or []]


def path_parts(path: str) -> list[str]:
    """The names in the path of a folder or a resource pool."""
    return [name for name in path.split("/") if name]
