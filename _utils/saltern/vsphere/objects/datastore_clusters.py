"""Datastore clusters, and the maintenance mode of a datastore, which their Storage DRS serves."""

from dataclasses import asdict
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere.inventory import escape
from saltern.vsphere.jobs.changes import (
    NeedsEarlierState,
    Plan,
    creation,
    differences,
    having,
    removal,
    step,
)
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import DATASTORE, DATASTORE_CLUSTER
from saltern.vsphere.objects import containers
from saltern.vsphere.parameters import DatastoreClusterSettings

_MODE = "summary.maintenanceMode"


def facts(pod: Target) -> dict[str, Any]:
    config = _drs_config(pod)
    return {
        "datastores": pod.names(DATASTORE, pod.get("childEntity")),
        "enable_drs": bool(config.get("enabled")),
        "automation_level": config.get("defaultVmBehavior"),
        "space_threshold": config.get("spaceLoadBalanceConfig", {}).get(
            "spaceUtilizationThreshold"
        ),
    }


def plan(place: Target, name: str, settings: DatastoreClusterSettings) -> Plan:
    pod = place.lookup(DATASTORE_CLUSTER, name)
    datacenter = (pod or place).datacenter()
    members = [datacenter.find(DATASTORE, one) for one in settings.datastores or []]
    top = datacenter.other(datacenter.get("datastoreFolder"), name)
    for member in members:
        parent = member.get("parent")
        if parent.type == DATASTORE_CLUSTER and parent != (pod and pod.ref):
            other = place.names(DATASTORE_CLUSTER, [parent])[0]
            raise NeedsEarlierState(f"{member.name} is in {other}", ("gone", member.ref.id))
    inside = (pod.get("childEntity") or []) if pod else []
    coming = [member.ref for member in members if member.ref not in inside]
    going = [ref for ref in inside if ref not in [member.ref for member in members]]

    def regroup() -> None:
        if coming:
            datacenter.find(DATASTORE_CLUSTER, name).write("MoveIntoFolder_Task", list=coming)
        if going:
            top.write("MoveIntoFolder_Task", list=going)

    def configure(new: dict[str, Any]) -> None:
        own = datacenter.find(DATASTORE_CLUSTER, name)
        spec = {"enabled": new.get("enable_drs"), "defaultVmBehavior": new.get("automation_level")}
        if "space_threshold" in new:
            space = _drs_config(own).get("spaceLoadBalanceConfig", {})
            spec["spaceLoadBalanceConfig"] = space | {
                "spaceUtilizationThreshold": new["space_threshold"]
            }
        manager = own.service("storageResourceManager").ref
        method = "ConfigureStorageDrsForPod_Task"
        own.write(method, on=manager, pod=own.ref, spec={"podConfigSpec": spec}, modify=True)

    current = facts(pod) if pod else {"datastores": []}
    changes = [] if pod else creation({}, lambda: top.write("CreateStoragePod", name=escape(name)))
    changes = having(changes, (DATASTORE_CLUSTER, name))
    if settings.datastores is not None:
        wanted = sorted({member.name for member in members})
        left = (("gone", ref.id) for ref in going)
        changes += having(step("datastores", current["datastores"], wanted, regroup), *left)
    return changes + differences(current, asdict(settings) | {"datastores": None}, configure)


def plan_removal(place: Target, name: str, force: bool) -> Plan:
    """Its datastores stay, outside any cluster."""
    if not (pod := place.lookup(DATASTORE_CLUSTER, name)):
        return []
    members = pod.refresh().get("childEntity") or []
    if not force:
        containers.require_empty(members)

    def make() -> None:
        if members:
            top = pod.datacenter().get("datastoreFolder")
            pod.write("MoveIntoFolder_Task", on=top, list=members)
        pod.write("Destroy_Task")

    gone = (("gone", ref.id) for ref in (pod.ref, *members))
    return having(removal({"datastores": pod.names(DATASTORE, members)}, make), *gone)


def plan_maintenance(store: Target, enter: bool, timeout: int) -> Plan:
    mode, vms, parent = store.read(_MODE, "vm", "parent")
    # Anything else means that it is on its way in.
    current = {"inMaintenance": True, "normal": False, None: False}.get(mode, mode)
    if enter and current is False and vms:
        pod = store.other(parent, store.name)
        if parent.type != DATASTORE_CLUSTER or not _drs_config(pod).get("enabled"):
            message = f"{len(vms)} VMs have files on it, and no Storage DRS would move them"
            raise NeedsEarlierState(message, *(("gone", vm.id) for vm in vms))
    limit = store.time_limit(timeout)

    def make() -> None:
        if not enter:
            store.write("DatastoreExitMaintenanceMode_Task", seconds=limit)
            return
        if current is False:
            _evacuate(store, limit)
        store.wait_until(
            lambda: store.get(_MODE) == "inMaintenance", "entered maintenance mode", limit
        )

    return step("maintenance_mode", current, enter, make)


def _evacuate(store: Target, limit: float) -> None:
    answer = store.write("DatastoreEnterMaintenanceMode")
    if "drsFault" in answer:
        raise SalternError(f"Storage DRS cannot empty it: {answer['drsFault'].get('reason')}")
    # At the automation level `manual`, nothing moves until the moves are approved.
    if keys := [one["key"] for one in answer.get("recommendations", [])]:
        manager = store.service("storageResourceManager").ref
        store.write("ApplyStorageDrsRecommendation_Task", on=manager, seconds=limit, key=keys)
    if "task" in answer:
        store.batch.tasks.wait(answer["task"], limit)


def _drs_config(pod: Target) -> dict[str, Any]:
    return (pod.get("podStorageDrsEntry") or {}).get("storageDrsConfig", {}).get("podConfig", {})
