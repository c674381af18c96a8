"""A cluster's Distributed Resource Scheduler."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import CLUSTER
from saltern.vsphere.loader import Decorators, Plan, Target, clusters
from saltern.vsphere.parameters import DrsSettings

declare("any", "vcenter", "cluster")
_clusters = Decorators(CLUSTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_clusters.state("name")
def configured(cluster: Target, settings: DrsSettings) -> Plan:
    """DRS has the settings that are given. See `vmware_cluster_drs.configure`.

    Example:

        prod:
          vmware_cluster_drs.configured:
            - enable: True
            - default_vm_behavior: fullyAutomated
    """
    return clusters.plan_drs(cluster, settings)
