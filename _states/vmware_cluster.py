"""vSphere clusters."""

from __future__ import annotations

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import CLUSTER, DATACENTER
from saltern.vsphere.loader import Decorators, Plan, Target, containers

declare("any", "vcenter", "cluster")
_clusters = Decorators(CLUSTER, lambda: (__opts__, __pillar__, __grains__, __context__))
_datacenters = _clusters.of(DATACENTER)


@platforms("any", "vcenter", "datacenter")
@_datacenters.state("datacenter_name", after=1)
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
