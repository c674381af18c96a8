"""The vCenter's roles. With `esxi_host_name`, those of a host that has a login of its own."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import ROOT
from saltern.vsphere.loader import Decorators, Target, changes, roles

__virtualname__ = "vmware_esxi"

declare("any", "vcenter")
_vcenter = Decorators(ROOT, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_vcenter.read("esxi_host_name", after=0)
def list_roles(server: Target) -> list[str]:
    """List the names of the roles.

    CLI Example:

        salt vc1 vmware_esxi.list_roles
    """
    return sorted(roles.by_name(server))


@_vcenter.read("esxi_host_name", after=1)
def get_role(server: Target, role_name: str) -> dict[str, Any]:
    """Return a role's id and privileges, or nothing if there is no such role.

    CLI Example:

        salt vc1 vmware_esxi.get_role ReadOnly
    """
    return roles.facts(server, role_name)


@_vcenter.write("esxi_host_name", after=2)
def add_role(server: Target, role_name: str, privilege_ids: list[str]) -> dict[str, int]:
    """Add a role with these privileges. `esxi_host_name` adds it on that host instead.

    CLI Example:

        salt vc1 vmware_esxi.add_role operator VirtualMachine.Interact.PowerOn
    """
    changes.apply(roles.plan(server, role_name, privilege_ids, may_change=False))
    return {"role_id": roles.require(server, role_name)["roleId"]}


@_vcenter.write("esxi_host_name", after=2)
def update_role(server: Target, role_name: str, privilege_ids: list[str]) -> bool:
    """Give a role these privileges, and no others.

    CLI Example:

        salt vc1 vmware_esxi.update_role operator VirtualMachine.Interact.Reset
    """
    roles.require(server, role_name)
    return changes.ensure(roles.plan(server, role_name, privilege_ids))


@_vcenter.write("esxi_host_name", after=2)
def remove_role(server: Target, role_name: str, force: bool = False) -> bool:
    """Remove a role. One that is in use takes `force=True`, and its permissions go with it.

    CLI Example:

        salt vc1 vmware_esxi.remove_role operator
    """
    return changes.ensure(roles.plan_removal(server, role_name, force))
