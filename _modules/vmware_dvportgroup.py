"""The port groups of distributed switches."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import DATACENTER, SWITCH
from saltern.vsphere.loader import Decorators, Target, changes, port_groups
from saltern.vsphere.parameters import DistributedPortGroupSettings

__func_alias__ = {"list_": "list"}

declare("any", "vcenter", "datacenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_datacenters.read(anywhere=True)
def list_(place: Target, switch_name: str) -> dict[str, Any]:
    """List a switch's port groups with their settings.

    CLI Example:

        salt vc1 vmware_dvportgroup.list dvs1
    """
    groups = port_groups.of_switch(place.find(SWITCH, switch_name))
    return {name: port_groups.facts(group) for name, group in groups.items()}


@_datacenters.read(anywhere=True)
def get(
    place: Target, switch_name: str, portgroup_key: str, host_name: str | None = None
) -> dict[str, Any]:
    """Return one port group, by its key or name. With `host_name`, that host's uplinks too.

    CLI Example:

        salt vc1 vmware_dvportgroup.get dvs1 web
    """
    return port_groups.details(place.find(SWITCH, switch_name), portgroup_key, host_name)


@_datacenters.write(anywhere=True)
def configure(
    place: Target, name: str, switch_name: str, settings: DistributedPortGroupSettings
) -> bool:
    """Create a port group, or change the settings that are given.

    `vlan_trunk` lists VLANs and ranges, as in [10, 20-29]. `num_ports` is the least number of
    ports: vSphere adds more as they are needed.

    CLI Example:

        salt vc1 vmware_dvportgroup.configure web dvs1 vlan_id=20
    """
    return changes.ensure(port_groups.plan(place, name, switch_name, settings))


@_datacenters.write(anywhere=True)
def remove(place: Target, name: str, switch_name: str) -> bool:
    """Remove a port group that nothing is connected to.

    CLI Example:

        salt vc1 vmware_dvportgroup.remove web dvs1
    """
    return changes.ensure(port_groups.plan_removal(place, name, switch_name))
