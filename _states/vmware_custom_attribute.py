"""Custom attributes, and their values on objects."""

from __future__ import annotations

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import ANY, ROOT
from saltern.vsphere.loader import Decorators, Plan, Target, attributes

declare("any", "vcenter")
_vcenter = Decorators(ROOT, lambda: (__opts__, __pillar__, __grains__, __context__))
_objects = _vcenter.of(ANY)


@_vcenter.state()
def present(vcenter: Target, name: str, for_type: str | None = None) -> Plan:
    """The attribute `name` is defined for this type of object, or by default for all.

    Example:

        owner:
          vmware_custom_attribute.present:
            - for_type: vm
    """
    return attributes.plan_definition(vcenter, name, for_type)


@_vcenter.state()
def absent(vcenter: Target, name: str, for_type: str | None = None) -> Plan:
    """There is no attribute `name`. Its values go with it.

    Example:

        owner:
          vmware_custom_attribute.absent
    """
    return attributes.plan_definition_removal(vcenter, name, for_type)


@platforms("any", "vcenter", "datacenter", "cluster", "esxi", "vm")
@_objects.state()
def assigned(target: Target, values: dict[str, str]) -> Plan:
    """The object's attributes have these values. The others stay as they are.

    Example:

        ownership:
          vmware_custom_attribute.assigned:
            - values: {owner: ops}
    """
    return attributes.plan_values(target, values)
