"""NFS datastores, and the maintenance mode of any datastore."""

from __future__ import annotations

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import DATACENTER, DATASTORE, HOST
from saltern.vsphere.loader import Decorators, Plan, Target, datastore_clusters, datastores
from saltern.vsphere.parameters import NfsSettings

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))
_datacenters = _hosts.of(DATACENTER)


@_hosts.state()
def nfs_mounted(host: Target, name: str, settings: NfsSettings) -> Plan:
    """The host mounts this export as `name`. To replace another of that name, `force: True`.

    Example:

        isos:
          vmware_datastore.nfs_mounted:
            - remote_host: nas.example.org
            - remote_path: /export/isos
    """
    return datastores.plan_mount(host, name, settings)


@_hosts.state()
def nfs_unmounted(host: Target, name: str) -> Plan:
    """The host mounts no NFS datastore `name`. The files on it stay.

    Example:

        isos:
          vmware_datastore.nfs_unmounted
    """
    return datastores.plan_unmount(host, name)


@platforms("any", "vcenter", "datacenter")
@_datacenters.state(anywhere=True)
def maintenance_mode(
    place: Target, name: str, enter_maintenance_mode: bool, timeout: int = 0
) -> Plan:
    """The datastore `name` is in maintenance mode, or is not.

    Example:

        lun7:
          vmware_datastore.maintenance_mode:
            - enter_maintenance_mode: True
    """
    store = place.find(DATASTORE, name)
    return datastore_clusters.plan_maintenance(store, enter_maintenance_mode, timeout)
