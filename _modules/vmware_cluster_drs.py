"""A cluster's Distributed Resource Scheduler."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import CLUSTER
from saltern.vsphere.loader import Decorators, Target, changes, clusters
from saltern.vsphere.parameters import DrsSettings

declare("any", "vcenter", "cluster")
_clusters = Decorators(CLUSTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_clusters.read("cluster_name", "datacenter_name")
def get(cluster: Target) -> dict[str, Any]:
    """Return the DRS settings.

    CLI Example:

        salt -G platform:cluster vmware_cluster_drs.get
    """
    return clusters.drs(cluster)


@_clusters.write("cluster", "datacenter")
def configure(cluster: Target, settings: DrsSettings) -> dict[str, bool]:
    """Set the DRS settings that are given. `enable` turns DRS on or off.

    `vmotion_rate` goes from 1 (conservative) to 5 (aggressive). Turning DRS off deletes the
    cluster's resource pools, so if it has any that takes `force=True`.

    CLI Example:

        salt vc1 vmware_cluster_drs.configure prod ams enable=True default_vm_behavior=manual
    """
    return {cluster.name: changes.ensure(clusters.plan_drs(cluster, settings))}
