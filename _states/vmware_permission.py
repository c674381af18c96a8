"""Who has which role on an object."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import ANY
from saltern.vsphere.loader import Decorators, Plan, Target, permissions

declare("any", "vcenter", "datacenter", "cluster", "esxi", "vm")
_objects = Decorators(ANY, lambda: (__opts__, __pillar__, __grains__, __context__))


@_objects.state()
def present(
    target: Target, name: str, role: str, group: bool | None = None, propagate: bool | None = None
) -> Plan:
    """The user or group `name` has this role on the object. See `vmware_permission.grant`.

    Example:

        ops@example.org:
          vmware_permission.present:
            - role: ReadOnly
            - group: True
    """
    return permissions.plan(target, name, role, group, propagate)


@_objects.state()
def absent(target: Target, name: str, group: bool | None = None) -> Plan:
    """The user or group `name` has no permission of its own on the object.

    Example:

        ops@example.org:
          vmware_permission.absent
    """
    return permissions.plan_removal(target, name, group)
