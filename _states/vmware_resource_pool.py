"""A cluster's resource pools. Each is named by its path, such as prod/web."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import CLUSTER
from saltern.vsphere.loader import Decorators, Plan, Target, pools
from saltern.vsphere.parameters import PoolSettings

declare("any", "vcenter", "cluster")
_clusters = Decorators(CLUSTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_clusters.state("cluster_name", "datacenter_name", after=1)
def present(cluster: Target, name: str, settings: PoolSettings) -> Plan:
    """The resource pool `name` exists, with these settings.

    Reservations and limits are in MHz and MB, and a limit of -1 is none. Shares are low, normal,
    high or a number.

    Example:

        batch:
          vmware_resource_pool.present:
            - cluster_name: prod
            - cpu_shares: low
    """
    return pools.plan(cluster, name, settings)


@_clusters.state("cluster_name", "datacenter_name", after=1)
def absent(cluster: Target, name: str, force: bool = False) -> Plan:
    """There is no resource pool `name`. One that is not empty takes `force: True`.

    Example:

        batch:
          vmware_resource_pool.absent:
            - cluster_name: prod
    """
    return pools.plan_removal(cluster, name, force)
