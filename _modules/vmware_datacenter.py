"""vSphere datacenters."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import DATACENTER, ROOT
from saltern.vsphere.loader import Decorators, Target, changes, containers

__func_alias__ = {"list_": "list"}

declare("any", "vcenter", "datacenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))
_vcenter = _datacenters.of(ROOT)


@_datacenters.read(combine=list)
def list_(datacenter: Target) -> None:
    """List the names of the datacenters.

    CLI Example:

        salt vc1 vmware_datacenter.list
    """


@_datacenters.read("name")
def get(datacenter: Target) -> dict[str, Any]:
    """Return a datacenter's clusters and hosts.

    CLI Example:

        salt vc1 vmware_datacenter.get ams
    """
    return containers.datacenter_facts(datacenter)


@platforms("any", "vcenter")
@_vcenter.write()
def create(vcenter: Target, name: str) -> dict[str, bool]:
    """Create a datacenter, unless there is one of that name.

    CLI Example:

        salt vc1 vmware_datacenter.create ams
    """
    return {name: changes.ensure(containers.plan_datacenter(vcenter, name))}


@_datacenters.write("name")
def delete(datacenter: Target, force: bool = False) -> dict[str, bool]:
    """Delete a datacenter. One that is not empty takes `force=True`.

    CLI Example:

        salt vc1 vmware_datacenter.delete ams
    """
    return {datacenter.name: changes.ensure(containers.plan_removal(datacenter, force))}
