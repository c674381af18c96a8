"""The vCenter's roles. With `esxi_host_name`, those of a host that has a login of its own."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import ROOT
from saltern.vsphere.loader import Decorators, Plan, Target, roles

__virtualname__ = "vmware_esxi"

declare("any", "vcenter")
_vcenter = Decorators(ROOT, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_vcenter.state("esxi_host_name", after=2)
def role_present(server: Target, name: str, privilege_ids: list[str]) -> Plan:
    """The role `name` has these privileges, and no others.

    Example:

        operator:
          vmware_esxi.role_present:
            - privilege_ids: [VirtualMachine.Interact.PowerOn]
    """
    return roles.plan(server, name, privilege_ids)


@_vcenter.state("esxi_host_name", after=1)
def role_absent(server: Target, name: str, force: bool = False) -> Plan:
    """There is no role `name`. One that is in use takes `force: True`.

    Example:

        operator:
          vmware_esxi.role_absent
    """
    return roles.plan_removal(server, name, force)
