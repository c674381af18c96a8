"""A cluster's High Availability."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import CLUSTER
from saltern.vsphere.loader import Decorators, Target, changes, clusters
from saltern.vsphere.parameters import HaSettings

declare("any", "vcenter", "cluster")
_clusters = Decorators(CLUSTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_clusters.read("cluster_name", "datacenter_name")
def get(cluster: Target) -> dict[str, Any]:
    """Return the HA settings.

    CLI Example:

        salt -G platform:cluster vmware_cluster_ha.get
    """
    return clusters.ha(cluster)


@_clusters.write("cluster", "datacenter")
def configure(cluster: Target, settings: HaSettings) -> dict[str, bool]:
    """Set the HA settings that are given. `enable` turns HA on or off.

    `admission_control_policy` maps one of slot_based_admission_control,
    failover_host_admission_control and reservation_based_admission_control to its settings.
    It turns admission control on, unless `admission_control_enabled` is False.

    CLI Example:

        salt vc1 vmware_cluster_ha.configure prod ams enable=True isolation_response=shutdown
    """
    return {cluster.name: changes.ensure(clusters.plan_ha(cluster, settings))}
