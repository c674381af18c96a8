"""A cluster's Distributed Resource Scheduler."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import CLUSTER
from saltern.vsphere.loader import Decorators, Plan, Target, clusters, rules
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


@_clusters.state("cluster_name", "datacenter_name", after=3)
def rule_present(
    cluster: Target,
    name: str,
    affinity: bool,
    vm_names: list[str],
    enabled: bool | None = None,
    mandatory: bool | None = None,
) -> Plan:
    """The rule `name` keeps these VMs on one host, or with `affinity: False` apart.

    Example:

        web:
          vmware_cluster_drs.rule_present:
            - affinity: False
            - vm_names: [web1, web2]
    """
    return rules.plan(cluster, name, affinity, vm_names, enabled, mandatory)


@_clusters.state("cluster_name", "datacenter_name", after=1)
def rule_absent(cluster: Target, name: str) -> Plan:
    """There is no DRS rule `name`.

    Example:

        web:
          vmware_cluster_drs.rule_absent
    """
    return rules.plan_removal(cluster, name)
