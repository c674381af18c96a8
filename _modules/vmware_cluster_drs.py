"""A cluster's Distributed Resource Scheduler."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import CLUSTER
from saltern.vsphere.loader import Decorators, Target, changes, clusters, rules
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


@_clusters.read("cluster_name", "datacenter_name")
def rule_info(cluster: Target, rule_name: str | None = None) -> Any:
    """List the DRS rules, or return the one of this name.

    CLI Example:

        salt vc1 vmware_cluster_drs.rule_info prod
    """
    return rules.info(cluster, rule_name)


@_clusters.write("cluster_name", "datacenter_name", after=3)
def vm_affinity_rule(
    cluster: Target,
    name: str,
    affinity: bool,
    vm_names: list[str],
    enabled: bool | None = None,
    mandatory: bool | None = None,
) -> dict[str, bool]:
    """Keep these VMs on one host, or with `affinity=False` apart. A new rule is enabled.

    CLI Example:

        salt vc1 vmware_cluster_drs.vm_affinity_rule web False web1,web2 prod
    """
    outcome = "updated" if rules.find(cluster, name) else "created"
    plan = rules.plan(cluster, name, affinity, vm_names, enabled, mandatory)
    return {outcome: changes.ensure(plan)}


@_clusters.write("cluster_name", "datacenter_name", after=1)
def remove_rule(cluster: Target, name: str) -> bool:
    """Remove a DRS rule.

    CLI Example:

        salt vc1 vmware_cluster_drs.remove_rule web prod
    """
    return changes.ensure(rules.plan_removal(cluster, name))
