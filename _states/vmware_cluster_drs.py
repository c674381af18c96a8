"""A cluster's Distributed Resource Scheduler."""

from saltern import identities
from saltern.platforms import declare
from saltern.vsphere import inventory
from saltern.vsphere.jobs import calls
from saltern.vsphere.jobs.changes import Plan
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.objects import clusters

declare("any", "vcenter", "cluster")
_clusters = calls.Calls(
    inventory.CLUSTER,
    lambda: calls.Caller(__opts__, __pillar__, __grains__, __context__, identities),
)


@_clusters.state("name", required=("enable",))
def configured(cluster: Target, settings: clusters.Drs) -> Plan:
    """DRS is on or off, with the settings that are given. See `vmware_cluster_drs.configure`.

    Example:

        prod:
          vmware_cluster_drs.configured:
            - enable: True
            - default_vm_behavior: fullyAutomated
    """
    return clusters.plan_drs(cluster, settings)
