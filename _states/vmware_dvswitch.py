"""Distributed switches, and the hosts that they span."""

from __future__ import annotations

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import DATACENTER, HOST
from saltern.vsphere.loader import Decorators, Plan, Target, switches
from saltern.vsphere.parameters import DistributedSwitchSettings

declare("any", "vcenter", "datacenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))
_hosts = _datacenters.of(HOST)


@_datacenters.state(anywhere=True)
def present(place: Target, name: str, settings: DistributedSwitchSettings) -> Plan:
    """The distributed switch `name` exists, with these settings.

    Example:

        dvs1:
          vmware_dvswitch.present:
            - uplink_count: 2
            - mtu: 9000
    """
    return switches.plan(place, name, settings)


@_datacenters.state(anywhere=True)
def absent(place: Target, name: str, force: bool = False) -> Plan:
    """There is no distributed switch `name`. One with hosts or port groups takes `force: True`.

    Example:

        dvs1:
          vmware_dvswitch.absent
    """
    return switches.plan_removal(place, name, force)


@platforms("any", "vcenter", "esxi")
@_hosts.state(needs_vcenter=True)
def host_present(host: Target, name: str, nics: list[str] | None = None) -> Plan:
    """The switch `name` spans the host, with these physical adapters as its uplinks.

    Example:

        dvs1:
          vmware_dvswitch.host_present:
            - nics: [vmnic2, vmnic3]
    """
    return switches.plan_member(host, name, nics)


@platforms("any", "vcenter", "esxi")
@_hosts.state(needs_vcenter=True)
def host_absent(host: Target, name: str) -> Plan:
    """The switch `name` does not span the host.

    Example:

        dvs1:
          vmware_dvswitch.host_absent
    """
    return switches.plan_member_removal(host, name)
