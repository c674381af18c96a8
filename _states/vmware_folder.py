"""Folders. Each is named by its path, such as prod/web, and its `type`: vm, host and so on."""

from __future__ import annotations

from typing import Literal

from saltern.platforms import declare
from saltern.vsphere.kinds import DATACENTER
from saltern.vsphere.loader import Decorators, Plan, Target, folders

declare("any", "vcenter", "datacenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_datacenters.state("dc_name", after=1, anywhere=True)
def present(place: Target, name: str, type: folders.Type = "vm") -> Plan:
    """The folder `name` exists, and so do those above it.

    Example:

        prod/web:
          vmware_folder.present:
            - dc_name: ams
    """
    return folders.plan(place, name, type)


@_datacenters.state("dc_name", after=1, anywhere=True)
def absent(place: Target, name: str, type: folders.Type = "vm", force: bool = False) -> Plan:
    """There is no folder `name`. `force: True` deletes one that is not empty, with all in it.

    Example:

        prod/web:
          vmware_folder.absent:
            - dc_name: ams
    """
    return folders.plan_removal(place, name, type, force)


@_datacenters.state("dc_name", after=2, anywhere=True)
def manage(
    place: Target, name: str, task: Literal["create", "destroy"], type: folders.Type
) -> Plan:
    """saltext.vmware's name for `present` and `absent`. The `task` is create or destroy.

    Example:

        prod:
          vmware_folder.manage:
            - task: create
            - type: vm
    """
    if task == "create":
        return folders.plan(place, name, type)
    return folders.plan_removal(place, name, type, force=False)


@_datacenters.state("dc_name", after=2, anywhere=True)
def rename(place: Target, name: str, new_folder_name: str, type: folders.Type) -> Plan:
    """The folder that was `name` has its new name.

    Example:

        prod/web:
          vmware_folder.rename:
            - new_folder_name: www
            - type: vm
    """
    return folders.plan_rename(place, name, new_folder_name, type)


@_datacenters.state("dc_name", after=2, anywhere=True)
def move(place: Target, name: str, destination_folder_name: str, type: folders.Type) -> Plan:
    """The folder that was `name` is in the other folder.

    Example:

        prod/web:
          vmware_folder.move:
            - destination_folder_name: archive
            - type: vm
    """
    return folders.plan_move(place, name, destination_folder_name, type)
