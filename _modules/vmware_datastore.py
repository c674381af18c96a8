"""Datastores, their maintenance mode, and NFS mounts."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import DATACENTER, DATASTORE, DATASTORE_CLUSTER, HOST
from saltern.vsphere.loader import (
    Decorators,
    Target,
    changes,
    datastore_clusters,
    datastores,
    modes,
)
from saltern.vsphere.parameters import NfsSettings

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))
_datacenters = _hosts.of(DATACENTER)


@_hosts.read(combine=lambda found: datastores.together(found))
def get(host: Target, datastore_name: str | None = None) -> Any:
    """List the hosts' datastores, each once, with capacity, free space and type.

    CLI Example:

        salt vc1 vmware_datastore.get cluster_name=prod
    """
    return datastores.named(host, datastore_name)


@_hosts.read()
def list_datastores(host: Target, datastore_names: list[str] | None = None) -> list[dict[str, Any]]:
    """List the datastores of each host.

    CLI Example:

        salt -G cluster:prod vmware_datastore.list_datastores
    """
    return datastores.listing(host, datastore_names)


@_hosts.read()
def list_nfs_mounts(host: Target) -> dict[str, Any]:
    """List the NFS datastores of each host, with their exports.

    CLI Example:

        salt -G cluster:prod vmware_datastore.list_nfs_mounts
    """
    return datastores.nfs_mounts(host)


@_hosts.write()
def mount_nfs(host: Target, datastore_name: str, settings: NfsSettings) -> bool:
    """Mount an NFS export (`version` 3 or 4.1). To replace another of that name, `force=True`.

    CLI Example:

        salt -G cluster:prod vmware_datastore.mount_nfs isos nas.example.org /export/isos
    """
    return changes.ensure(datastores.plan_mount(host, datastore_name, settings))


@_hosts.write()
def unmount_nfs(host: Target, datastore_name: str) -> bool:
    """Unmount an NFS datastore. Its files stay, and vSphere refuses while VMs use it.

    CLI Example:

        salt -G cluster:prod vmware_datastore.unmount_nfs isos
    """
    return changes.ensure(datastores.plan_unmount(host, datastore_name))


@platforms("any", "vcenter", "datacenter")
@_datacenters.read(anywhere=True)
def list_datastore_clusters(place: Target) -> list[str]:
    """List the names of the datastore clusters.

    CLI Example:

        salt vc1 vmware_datastore.list_datastore_clusters
    """
    return [pod.name for pod in place.everything(DATASTORE_CLUSTER)]


@platforms("any", "vcenter", "datacenter")
@_datacenters.write("datacenter_name", after=1, anywhere=True)
def maintenance_mode(place: Target, datastore_name: str, timeout: int = 0) -> dict[str, str]:
    """Put a datastore into maintenance mode, and wait until Storage DRS has emptied it.

    CLI Example:

        salt vc1 vmware_datastore.maintenance_mode lun7
    """
    store = place.find(DATASTORE, datastore_name)
    changes.apply(datastore_clusters.plan_maintenance(store, True, timeout))
    return modes.maintenance_report(True)


@platforms("any", "vcenter", "datacenter")
@_datacenters.write("datacenter_name", after=1, anywhere=True)
def exit_maintenance_mode(place: Target, datastore_name: str, timeout: int = 0) -> dict[str, str]:
    """Take a datastore out of maintenance mode.

    CLI Example:

        salt vc1 vmware_datastore.exit_maintenance_mode lun7
    """
    store = place.find(DATASTORE, datastore_name)
    changes.apply(datastore_clusters.plan_maintenance(store, False, timeout))
    return modes.maintenance_report(False)
