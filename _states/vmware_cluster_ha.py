"""A cluster's High Availability."""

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
def configured(cluster: Target, settings: clusters.Ha) -> Plan:
    """HA is on or off, with the settings that are given. See `vmware_cluster_ha.configure`.

    Example:

        prod:
          vmware_cluster_ha.configured:
            - enable: True
            - isolation_response: shutdown
    """
    return clusters.plan_ha(cluster, settings)
