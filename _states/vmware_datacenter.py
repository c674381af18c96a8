"""vSphere datacenters."""

from saltern import identities
from saltern.platforms import declare, platforms
from saltern.vsphere import inventory
from saltern.vsphere.jobs import calls
from saltern.vsphere.jobs.changes import Plan
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.objects import containers

declare("any", "vcenter", "datacenter")
_datacenters = calls.Calls(
    inventory.DATACENTER,
    lambda: calls.Caller(__opts__, __pillar__, __grains__, __context__, identities),
)
_vcenter = _datacenters.of(inventory.ROOT)


@platforms("any", "vcenter")
@_vcenter.state()
def present(vcenter: Target, name: str) -> Plan:
    """The datacenter `name` exists.

    Example:

        ams:
          vmware_datacenter.present
    """
    return containers.plan_datacenter(vcenter, name)


@_datacenters.state("name", optional=True)
def absent(datacenter: Target, force: bool = False) -> Plan:
    """There is no datacenter `name`. One that is not empty takes `force: True`.

    Example:

        ams:
          vmware_datacenter.absent
    """
    return containers.plan_removal(datacenter, force)
