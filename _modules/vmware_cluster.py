"""vSphere clusters."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import CLUSTER, DATACENTER
from saltern.vsphere.loader import Decorators, Target, changes, clusters, containers

__func_alias__ = {"list_": "list"}

declare("any", "vcenter", "cluster")
_clusters = Decorators(CLUSTER, lambda: (__opts__, __pillar__, __grains__, __context__))
_datacenters = _clusters.of(DATACENTER)


@_clusters.read(combine=lambda found: containers.by_datacenter(found))
def list_(cluster: Target) -> tuple[str | None, str]:
    """List the names of the clusters, by datacenter.

    CLI Example:

        salt vc1 vmware_cluster.list
    """
    return containers.cluster_place(cluster)


@_clusters.read("cluster_name", "datacenter_name")
def get(cluster: Target) -> dict[str, Any]:
    """Return a cluster's hosts, and its DRS and HA settings.

    CLI Example:

        salt vc1.cluster.ams.prod vmware_cluster.get
    """
    return clusters.facts(cluster)


@platforms("any", "vcenter", "datacenter")
@_datacenters.write("datacenter", after=1)
def create(datacenter: Target, name: str) -> dict[str, bool]:
    """Create a cluster, unless the datacenter has one of that name.

    CLI Example:

        salt vc1 vmware_cluster.create prod ams
    """
    return {name: changes.ensure(containers.plan_cluster(datacenter, name))}


@_clusters.write("name", "datacenter")
def delete(cluster: Target, force: bool = False) -> dict[str, bool]:
    """Delete a cluster. With hosts it takes `force=True`, and they leave the vCenter.

    CLI Example:

        salt vc1 vmware_cluster.delete prod ams
    """
    return {cluster.name: changes.ensure(containers.plan_removal(cluster, force))}
