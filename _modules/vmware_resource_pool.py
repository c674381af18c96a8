"""A cluster's resource pools. Each is named by its path, such as prod/web."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import CLUSTER
from saltern.vsphere.loader import Decorators, Target, changes, pools
from saltern.vsphere.parameters import PoolSettings

__func_alias__ = {"list_": "list"}

declare("any", "vcenter", "cluster")
_clusters = Decorators(CLUSTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_clusters.read("cluster_name", "datacenter_name")
def list_(cluster: Target) -> dict[str, Any]:
    """List the resource pools with their settings.

    CLI Example:

        salt vc1 vmware_resource_pool.list prod
    """
    return pools.listing(cluster)


@_clusters.write("cluster_name", "datacenter_name", after=1)
def configure(cluster: Target, name: str, settings: PoolSettings) -> bool:
    """Create a resource pool, or change the settings that are given.

    Reservations and limits are in MHz and MB, and a limit of -1 is none. Shares are low, normal,
    high or a number.

    CLI Example:

        salt vc1 vmware_resource_pool.configure batch prod cpu_shares=low
    """
    return changes.ensure(pools.plan(cluster, name, settings))


@_clusters.write("cluster_name", "datacenter_name", after=1)
def delete(cluster: Target, name: str, force: bool = False) -> bool:
    """Delete a resource pool. One that is not empty takes `force=True`, and its VMs move up.

    CLI Example:

        salt vc1 vmware_resource_pool.delete batch prod
    """
    return changes.ensure(pools.plan_removal(cluster, name, force))
