"""Who has which role on an object."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import ANY
from saltern.vsphere.loader import Decorators, Target, changes, permissions

__func_alias__ = {"list_": "list"}

declare("any", "vcenter", "datacenter", "cluster", "esxi", "vm")
_objects = Decorators(ANY, lambda: (__opts__, __pillar__, __grains__, __context__))


@_objects.read()
def list_(target: Target) -> list[dict[str, Any]]:
    """List the permissions that are set on an object, without those that it inherits.

    CLI Example:

        salt vc1 vmware_permission.list object_type=vcenter
    """
    return permissions.listing(target)


@_objects.write()
def grant(
    target: Target,
    principal: str,
    role: str,
    group: bool | None = None,
    propagate: bool | None = None,
) -> bool:
    """Give a user, or with `group=True` a group, a role on an object.

    A new permission holds for all that is in the object too, unless `propagate` is False.

    CLI Example:

        salt vc1 vmware_permission.grant ops@example.org ReadOnly group=True cluster_name=prod
    """
    return changes.ensure(permissions.plan(target, principal, role, group, propagate))


@_objects.write()
def revoke(target: Target, principal: str, group: bool | None = None) -> bool:
    """Remove a user's or a group's permission from an object.

    CLI Example:

        salt vc1 vmware_permission.revoke ops@example.org cluster_name=prod
    """
    return changes.ensure(permissions.plan_removal(target, principal, group))
