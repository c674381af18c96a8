"""NFS datastores."""

from saltern import identities
from saltern.platforms import declare
from saltern.vsphere import inventory
from saltern.vsphere.jobs import calls
from saltern.vsphere.jobs.changes import Plan
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.objects import datastores

declare("any", "vcenter", "esxi")
_hosts = calls.Calls(
    inventory.HOST, lambda: calls.Caller(__opts__, __pillar__, __grains__, __context__, identities)
)


@_hosts.state()
def nfs_mounted(host: Target, name: str, settings: datastores.Nfs) -> Plan:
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
