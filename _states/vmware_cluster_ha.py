"""A cluster's High Availability."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import CLUSTER
from saltern.vsphere.loader import Decorators, Plan, Target, clusters
from saltern.vsphere.parameters import HaSettings

declare("any", "vcenter", "cluster")
_clusters = Decorators(CLUSTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_clusters.state("name")
def configured(cluster: Target, settings: HaSettings) -> Plan:
    """HA has the settings that are given. See `vmware_cluster_ha.configure`.

    Example:

        prod:
          vmware_cluster_ha.configured:
            - enable: True
            - isolation_response: shutdown
    """
    return clusters.plan_ha(cluster, settings)
