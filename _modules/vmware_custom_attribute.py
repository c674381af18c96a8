"""Custom attributes, and their values on objects."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import ANY, ROOT
from saltern.vsphere.loader import Decorators, Target, attributes, changes

__func_alias__ = {"list_": "list", "set_": "set"}

declare("any", "vcenter")
_vcenter = Decorators(ROOT, lambda: (__opts__, __pillar__, __grains__, __context__))
_objects = _vcenter.of(ANY)


@_vcenter.read()
def list_(vcenter: Target) -> list[dict[str, Any]]:
    """List the attributes, each with the type of object that it is for.

    CLI Example:

        salt vc1 vmware_custom_attribute.list
    """
    return attributes.definitions(vcenter)


@_vcenter.write()
def create(vcenter: Target, name: str, for_type: str | None = None) -> bool:
    """Define an attribute for one type of object, such as esxi or vm, or by default for all.

    CLI Example:

        salt vc1 vmware_custom_attribute.create owner vm
    """
    return changes.ensure(attributes.plan_definition(vcenter, name, for_type))


@_vcenter.write()
def delete(vcenter: Target, name: str, for_type: str | None = None) -> bool:
    """Delete an attribute, and its value on every object.

    CLI Example:

        salt vc1 vmware_custom_attribute.delete owner
    """
    return changes.ensure(attributes.plan_definition_removal(vcenter, name, for_type))


@platforms("any", "vcenter", "datacenter", "cluster", "esxi", "vm")
@_objects.read()
def get(target: Target) -> dict[str, str]:
    """Return the values of an object's attributes.

    CLI Example:

        salt -G platform:vm vmware_custom_attribute.get
    """
    return attributes.values(target)


@platforms("any", "vcenter", "datacenter", "cluster", "esxi", "vm")
@_objects.write()
def set_(target: Target, values: dict[str, str]) -> bool:
    """Set the values that are given. The empty text clears one.

    CLI Example:

        salt -G cluster:prod vmware_custom_attribute.set '{owner: ops}'
    """
    return changes.ensure(attributes.plan_values(target, values))
