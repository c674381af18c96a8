"""Tags and their categories. Name either by its name or id, and a tag also as category:name."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import ANY, ROOT
from saltern.vsphere.loader import Decorators, Target, changes, tagging, tags

__func_alias__ = {"list_": "list"}

declare("any", "vcenter")
_vcenter = Decorators(ROOT, lambda: (__opts__, __pillar__, __grains__, __context__))
_objects = _vcenter.of(ANY)


@_vcenter.read()
def list_(vcenter: Target) -> list[str]:
    """List the ids of the tags.

    CLI Example:

        salt vc1 vmware_tag.list
    """
    return tags.ids(vcenter.batch, tags.TAG)


@_vcenter.read()
def get(vcenter: Target, tag_id: str) -> dict[str, Any]:
    """Return a tag's id, name, description and category.

    CLI Example:

        salt vc1 vmware_tag.get env:prod
    """
    return tags.require_tag(vcenter.batch, tag_id)


@_vcenter.write()
def create(vcenter: Target, tag_name: str, category_id: str, description: str | None = None) -> str:
    """Create a tag, unless its category has one of that name. Return its id.

    CLI Example:

        salt vc1 vmware_tag.create prod env
    """
    changes.apply(tags.plan_tag(vcenter, tag_name, category_id, description))
    return (tags.find_tag(vcenter.batch, tag_name, category_id) or {})["id"]


@_vcenter.write()
def update(
    vcenter: Target, tag_id: str, tag_name: str | None = None, description: str | None = None
) -> str:
    """Change a tag's name or description.

    CLI Example:

        salt vc1 vmware_tag.update env:prod description=Production
    """
    tag = tags.require_tag(vcenter.batch, tag_id)
    changes.apply(tags.plan_tag_update(vcenter, tag, tag_name, description))
    return "updated"


@_vcenter.write()
def delete(vcenter: Target, tag_id: str) -> str:
    """Delete a tag. It comes off every object that has it.

    CLI Example:

        salt vc1 vmware_tag.delete env:prod
    """
    changes.apply(tags.plan_tag_removal(vcenter, tags.require_tag(vcenter.batch, tag_id)))
    return "deleted"


@_vcenter.read()
def list_category(vcenter: Target) -> list[str]:
    """List the ids of the categories.

    CLI Example:

        salt vc1 vmware_tag.list_category
    """
    return tags.ids(vcenter.batch, tags.CATEGORY)


@_vcenter.read()
def get_category(vcenter: Target, category_id: str) -> dict[str, Any]:
    """Return a category's id, name, description, cardinality and types.

    CLI Example:

        salt vc1 vmware_tag.get_category env
    """
    return tags.require_category(vcenter.batch, category_id)


@_vcenter.write()
def create_category(
    vcenter: Target,
    category_name: str,
    associable_types: list[str] | None = None,
    cardinality: tags.Cardinality | None = None,
    description: str | None = None,
) -> str:
    """Create a category, unless there is one of that name. Return its id.

    Its tags are for the `associable_types`, such as esxi and vm, or by default for all. An object
    can have one of them if the `cardinality` is SINGLE, the default, or several if it is MULTIPLE.

    CLI Example:

        salt vc1 vmware_tag.create_category env esxi,vm
    """
    changes.apply(
        tags.plan_category(vcenter, category_name, associable_types, cardinality, description)
    )
    return tags.require_category(vcenter.batch, category_name)["id"]


@_vcenter.write()
def update_category(
    vcenter: Target,
    category_id: str,
    category_name: str | None = None,
    associable_types: list[str] | None = None,
    cardinality: tags.Cardinality | None = None,
    description: str | None = None,
) -> str:
    """Change what is given of a category. Its types and its cardinality can only grow.

    CLI Example:

        salt vc1 vmware_tag.update_category env cardinality=MULTIPLE
    """
    category = tags.require_category(vcenter.batch, category_id)
    wanted = category_name, associable_types, cardinality, description
    changes.apply(tags.plan_category_update(vcenter, category, *wanted))
    return "updated"


@_vcenter.write()
def delete_category(vcenter: Target, category_id: str, force: bool = False) -> str:
    """Delete a category. One with tags takes `force=True`, and they go with it.

    CLI Example:

        salt vc1 vmware_tag.delete_category env
    """
    category = tags.require_category(vcenter.batch, category_id)
    changes.apply(tags.plan_category_removal(vcenter, category, force))
    return "deleted"


@platforms("any", "vcenter", "datacenter", "cluster", "esxi", "vm")
@_objects.read()
def list_attached(target: Target) -> dict[str, list[str]]:
    """List an object's tags, by category.

    CLI Example:

        salt vc1 vmware_tag.list_attached object_type=esxi
    """
    return tagging.attached(target)


@platforms("any", "vcenter", "datacenter", "cluster", "esxi", "vm")
@_objects.write()
def attach(target: Target, tags: list[str], replace: bool = False) -> bool:
    """Give an object tags. `replace=True` takes off a tag that cannot stay beside a new one.

    CLI Example:

        salt -G cluster:prod vmware_tag.attach env:prod
    """
    return changes.ensure(tagging.plan_attach(target, tags, replace))


@platforms("any", "vcenter", "datacenter", "cluster", "esxi", "vm")
@_objects.write()
def detach(target: Target, tags: list[str]) -> bool:
    """Take tags off an object.

    CLI Example:

        salt -G cluster:prod vmware_tag.detach env:prod
    """
    return changes.ensure(tagging.plan_detach(target, tags))
