"""Distributed switches, and the hosts that they span."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import DATACENTER, HOST, SWITCH
from saltern.vsphere.loader import Decorators, Target, changes, switches
from saltern.vsphere.parameters import DistributedSwitchSettings

__func_alias__ = {"list_": "list"}

declare("any", "vcenter", "datacenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))
_hosts = _datacenters.of(HOST)


@_datacenters.read(anywhere=True)
def list_(place: Target) -> list[str]:
    """List the names of the distributed switches.

    CLI Example:

        salt vc1 vmware_dvswitch.list
    """
    return [switch.name for switch in place.everything(SWITCH)]


@_datacenters.read(anywhere=True)
def get(place: Target, switch_name: str) -> dict[str, Any]:
    """Return a switch's settings, hosts and port groups.

    CLI Example:

        salt vc1 vmware_dvswitch.get dvs1
    """
    return switches.facts(place.find(SWITCH, switch_name))


@_datacenters.write("datacenter_name", anywhere=True)
def configure(place: Target, switch_name: str, settings: DistributedSwitchSettings) -> bool:
    """Create a switch, or change the settings that are given.

    A newer `switch_version` upgrades the switch, which cannot be undone.

    CLI Example:

        salt vc1 vmware_dvswitch.configure ams dvs1 uplink_count=2 mtu=9000
    """
    return changes.ensure(switches.plan(place, switch_name, settings))


@_datacenters.write(anywhere=True)
def remove(place: Target, switch_name: str, force: bool = False) -> bool:
    """Remove a switch. One with hosts or port groups takes `force=True`.

    CLI Example:

        salt vc1 vmware_dvswitch.remove dvs1
    """
    return changes.ensure(switches.plan_removal(place, switch_name, force))


@platforms("any", "vcenter", "esxi")
@_hosts.write(needs_vcenter=True)
def add_hosts(host: Target, switch_name: str, nics: list[str] | None = None) -> bool:
    """Add hosts to a switch, with these physical adapters as their uplinks.

    CLI Example:

        salt -G cluster:prod vmware_dvswitch.add_hosts dvs1 nics=vmnic2,vmnic3
    """
    return changes.ensure(switches.plan_member(host, switch_name, nics))


@platforms("any", "vcenter", "esxi")
@_hosts.write(needs_vcenter=True)
def update_hosts(host: Target, switch_name: str, nics: list[str]) -> bool:
    """Change the uplinks of hosts that a switch spans already.

    CLI Example:

        salt -G cluster:prod vmware_dvswitch.update_hosts dvs1 nics=vmnic2
    """
    return changes.ensure(switches.plan_member(host, switch_name, nics, may_join=False))


@platforms("any", "vcenter", "esxi")
@_hosts.write(needs_vcenter=True)
def remove_hosts(host: Target, switch_name: str) -> bool:
    """Take hosts off a switch. None of their VMs or VMkernel adapters may be connected to it.

    CLI Example:

        salt -G cluster:prod vmware_dvswitch.remove_hosts dvs1
    """
    return changes.ensure(switches.plan_member_removal(host, switch_name))
