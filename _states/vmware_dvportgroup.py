"""The port groups of distributed switches."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import DATACENTER
from saltern.vsphere.loader import Decorators, Plan, Target, port_groups
from saltern.vsphere.parameters import DistributedPortGroupSettings

declare("any", "vcenter", "datacenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_datacenters.state(anywhere=True)
def present(
    place: Target, name: str, switch_name: str, settings: DistributedPortGroupSettings
) -> Plan:
    """The switch has the port group `name`, with these settings.

    `vlan_trunk` lists VLANs and ranges, as in [10, 20-29]. `num_ports` is the least number of
    ports: vSphere adds more as they are needed.

    Example:

        web:
          vmware_dvportgroup.present:
            - switch_name: dvs1
            - vlan_id: 20
    """
    return port_groups.plan(place, name, switch_name, settings)


@_datacenters.state(anywhere=True)
def absent(place: Target, name: str, switch_name: str) -> Plan:
    """The switch has no port group `name`.

    Example:

        web:
          vmware_dvportgroup.absent:
            - switch_name: dvs1
    """
    return port_groups.plan_removal(place, name, switch_name)
