"""A cluster's Distributed Resource Scheduler."""

from typing import Any

from saltern import identities
from saltern.platforms import declare
from saltern.vsphere import inventory
from saltern.vsphere.jobs import calls, changes
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.objects import clusters

declare("any", "vcenter", "cluster")
_clusters = calls.Calls(
    inventory.CLUSTER,
    lambda: calls.Caller(__opts__, __pillar__, __grains__, __context__, identities),
)


@_clusters.read("cluster_name", "datacenter_name")
def get(cluster: Target) -> dict[str, Any]:
    """Return the DRS settings.

    CLI Example:

        salt -G platform:cluster vmware_cluster_drs.get
    """
    return clusters.drs(cluster)


@_clusters.write("cluster", "datacenter")
def configure(cluster: Target, settings: clusters.Drs) -> dict[str, bool]:
    """Turn DRS on, or without `enable=True` off, and set the settings that are given.

    `vmotion_rate` goes from 1 (conservative) to 5 (aggressive). Turning DRS off deletes the
    cluster's resource pools, so if it has any that takes `force=True`.

    CLI Example:

        salt vc1 vmware_cluster_drs.configure prod ams enable=True default_vm_behavior=manual
    """
    return {cluster.name: changes.ensure(clusters.plan_drs(cluster, settings))}
