"""vSphere clusters."""

from saltern import identities
from saltern.platforms import declare, platforms
from saltern.vsphere import inventory
from saltern.vsphere.jobs import calls
from saltern.vsphere.jobs.changes import Plan
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.objects import containers

declare("any", "vcenter", "cluster")
_clusters = calls.Calls(
    inventory.CLUSTER,
    lambda: calls.Caller(__opts__, __pillar__, __grains__, __context__, identities),
)
_datacenters = _clusters.of(inventory.DATACENTER)


@platforms("any", "vcenter", "datacenter")
@_datacenters.state("datacenter_name", comes_last=True)
def present(datacenter: Target, name: str) -> Plan:
    """The datacenter has a cluster `name`.

    Example:

        prod:
          vmware_cluster.present:
            - datacenter_name: ams
    """
    return containers.plan_cluster(datacenter, name)


@_clusters.state("name", optional=True)
def absent(cluster: Target, force: bool = False) -> Plan:
    """There is no cluster `name`. With hosts it takes `force: True`, and they leave the vCenter.

    Example:

        prod:
          vmware_cluster.absent:
            - datacenter_name: ams
    """
    return containers.plan_removal(cluster, force)
