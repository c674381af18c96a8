"""Moving a virtual machine to another host, datastore, resource pool or folder."""

from dataclasses import astuple
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere.hosts.modes import MAINTENANCE
from saltern.vsphere.jobs.changes import NeedsEarlierState, Plan, differences, having, step
from saltern.vsphere.jobs.target import CONNECTION, Target
from saltern.vsphere.kinds import FOLDER, HOST, POOL
from saltern.vsphere.machines import virtual_disks, vms
from saltern.vsphere.objects import datastores, folders, pools
from saltern.vsphere.parameters import RelocationSettings


def plan(vm: Target, settings: RelocationSettings) -> Plan:
    if set(astuple(settings)) == {None}:
        raise SalternError("give new_host_name, datastore_name, resource_pool or folder")
    return _plan_migration(vm, settings) + _plan_folder(vm, settings.folder)


def require_in_service(host: Target) -> None:
    connection, in_maintenance = host.peek(CONNECTION, MAINTENANCE)
    if connection != "connected":
        raise NeedsEarlierState(f"{host.name} is {connection}", ("connected", host.ref.id))
    if in_maintenance:
        raise NeedsEarlierState(f"{host.name} is in maintenance mode", ("in service", host.ref.id))


def _plan_migration(vm: Target, settings: RelocationSettings) -> Plan:
    source, pool_ref = vms.host_of(vm), vm.get("resourcePool")
    host = source if settings.new_host_name is None else vm.find(HOST, settings.new_host_name)
    compute = host.other(host.peek("parent")[0], host.name)
    homes = _datastore_names(vm)
    current: dict[str, Any] = {"host": source.name, "datastores": homes}
    wanted: dict[str, Any] = {"host": host.name}
    spec = {"host": host.ref}
    if settings.datastore_name is not None:
        spec["datastore"] = datastores.find(host, settings.datastore_name)
        wanted["datastores"] = [settings.datastore_name]
    if settings.resource_pool is not None or [compute.ref] != source.peek("parent"):
        spec["pool"] = pools.require(compute, settings.resource_pool or "").ref
        if pool_ref != spec["pool"]:
            current["resource_pool"] = pool_ref and vm.names(POOL, [pool_ref])[0]
            wanted["resource_pool"] = settings.resource_pool or None
            if current["resource_pool"] == wanted["resource_pool"]:
                wanted["resource_pool"] = spec["pool"].id
    changes = differences(current, wanted, lambda _: vm.write("RelocateVM_Task", spec=spec))
    if changes:
        vms.require_vm(vm)
        require_in_service(host)
        for name in homes if settings.datastore_name is None else ():
            datastores.find(host, name)
    return having(changes, ("gone", vm.ref.id))


def _datastore_names(vm: Target) -> list[str]:
    """Where its own files are. The property `datastore` also counts the ISO in its CD drive."""
    home = vm.get("config.files.vmPathName").partition("]")[0].removeprefix("[")
    disks = (disk["datastore_name"] for disk in virtual_disks.listing(vm).values())
    return sorted({home, *filter(None, disks)})


def _plan_folder(vm: Target, path: str | None) -> Plan:
    if path is None:
        return []
    folder = folders.require(vm.datacenter(), path, "vm")
    tree, node = vm.locate()
    if node.values.get("parent") == folder.ref:
        return []
    changes = step(
        "folder",
        "/" + "/".join(tree.nesting(node, FOLDER)),
        "/" + path.strip("/"),
        lambda: folder.write("MoveIntoFolder_Task", list=[vm.ref]),
    )
    return having(changes, ("gone", vm.ref.id))
