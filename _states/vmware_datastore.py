"""NFS datastores."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import HOST
from saltern.vsphere.loader import Decorators, Plan, Target, datastores
from saltern.vsphere.parameters import NfsSettings

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))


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
