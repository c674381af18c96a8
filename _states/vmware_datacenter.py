"""vSphere datacenters."""

from __future__ import annotations

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import DATACENTER, ROOT
from saltern.vsphere.loader import Decorators, Plan, Target, containers

declare("any", "vcenter", "datacenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))
_vcenter = _datacenters.of(ROOT)


@platforms("any", "vcenter")
@_vcenter.state()
def present(vcenter: Target, name: str) -> Plan:
    """The datacenter `name` exists.

    Example:

        ams:
          vmware_datacenter.present
    """
    return containers.plan_datacenter(vcenter, name)


@_datacenters.state("name", optional=True)
def absent(datacenter: Target, force: bool = False) -> Plan:
    """There is no datacenter `name`. One that is not empty takes `force: True`.

    Example:

        ams:
          vmware_datacenter.absent
    """
    return containers.plan_removal(datacenter, force)
