"""The vCenter's licence keys. A state's name is in its result, so give the key as `license_key`."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import DATACENTER
from saltern.vsphere.loader import Decorators, Plan, Target, licenses

declare("any", "vcenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_datacenters.state(anywhere=True)
def present(
    place: Target,
    license_key: str,
    cluster_name: str | None = None,
    esxi_hostname: str | None = None,
    assign_to_vcenter: bool = False,
) -> Plan:
    """The vCenter has the key, and has assigned it to the cluster, host or vCenter that is named.

    Example:

        vcenter_licence:
          vmware_license_mgr.present:
            - license_key: {{ pillar['vcenter_licence'] | json }}
            - assign_to_vcenter: True
    """
    return licenses.plan(place, license_key, cluster_name, esxi_hostname, assign_to_vcenter)


@_datacenters.state(anywhere=True)
def absent(place: Target, license_key: str) -> Plan:
    """The vCenter does not have the key. It must be assigned to nothing.

    Example:

        old_licence:
          vmware_license_mgr.absent:
            - license_key: {{ pillar['old_licence'] | json }}
    """
    return licenses.plan_removal(place, license_key)
