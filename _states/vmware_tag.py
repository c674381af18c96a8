"""Tags, their categories, and the objects that have them."""

from __future__ import annotations

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import ANY, ROOT
from saltern.vsphere.loader import Decorators, Plan, Target, tagging, tags

declare("any", "vcenter")
_vcenter = Decorators(ROOT, lambda: (__opts__, __pillar__, __grains__, __context__))
_objects = _vcenter.of(ANY)


@_vcenter.state()
def present(
    vcenter: Target, name: str, description: str | None = None, category_id: str | None = None
) -> Plan:
    """The tag `name` exists. Write it as category:name, or name its category in `category_id`.

    Example:

        'env:prod':
          vmware_tag.present:
            - description: Production
    """
    return tags.plan_tag(vcenter, name, category_id, description)


@_vcenter.state()
def absent(vcenter: Target, name: str, category_id: str | None = None) -> Plan:
    """There is no tag `name`. It comes off every object that has it.

    Example:

        'env:old':
          vmware_tag.absent
    """
    return tags.plan_tag_removal(vcenter, tags.find_tag(vcenter.batch, name, category_id))


@_vcenter.state()
def present_category(
    vcenter: Target,
    name: str,
    associable_types: list[str] | None = None,
    cardinality: tags.Cardinality | None = None,
    description: str | None = None,
) -> Plan:
    """The category `name` exists. See the function `vmware_tag.create_category`.

    Example:

        env:
          vmware_tag.present_category:
            - associable_types: [esxi, vm]
    """
    return tags.plan_category(vcenter, name, associable_types, cardinality, description)


@_vcenter.state()
def absent_category(vcenter: Target, name: str, force: bool = False) -> Plan:
    """There is no category `name`. One with tags takes `force: True`, and they go with it.

    Example:

        env:
          vmware_tag.absent_category
    """
    return tags.plan_category_removal(vcenter, tags.find_category(vcenter.batch, name), force)


@platforms("any", "vcenter", "datacenter", "cluster", "esxi", "vm")
@_objects.state()
def attached(
    target: Target, name: str, tags: list[str] | None = None, replace: bool = False
) -> Plan:
    """The object has the `tags`, or else the tag `name`. Its other tags stay.

    `replace: True` takes off a tag that cannot stay beside a new one.

    Example:

        'env:prod':
          vmware_tag.attached
    """
    return tagging.plan_attach(target, [name] if tags is None else tags, replace)


@platforms("any", "vcenter", "datacenter", "cluster", "esxi", "vm")
@_objects.state()
def detached(target: Target, name: str, tags: list[str] | None = None) -> Plan:
    """The object has none of the `tags`, or else not the tag `name`.

    Example:

        'env:test':
          vmware_tag.detached
    """
    return tagging.plan_detach(target, [name] if tags is None else tags)
