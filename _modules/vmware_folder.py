"""Folders. Each is named by its path, such as prod/web, and its `type`: vm, host and so on."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import DATACENTER
from saltern.vsphere.loader import Decorators, Target, changes, folders

__func_alias__ = {"list_": "list"}

declare("any", "vcenter", "datacenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_datacenters.read(anywhere=True)
def list_(place: Target) -> list[str]:
    """List the whole paths of the folders.

    CLI Example:

        salt vc1 vmware_folder.list
    """
    return folders.listing(place)


@_datacenters.write("dc_name", after=1, anywhere=True)
def create(place: Target, folder_name: str, type: folders.Type) -> dict[str, str]:
    """Create a folder of the `type` vm, host, datastore or network, and those above it.

    CLI Example:

        salt vc1 vmware_folder.create prod/web ams vm
    """
    changes.apply(folders.plan(place, folder_name, type))
    return {"status": "created"}


@_datacenters.write("dc_name", after=1, anywhere=True)
def destroy(
    place: Target, folder_name: str, type: folders.Type, force: bool = False
) -> dict[str, str]:
    """Delete a folder. One that is not empty takes `force=True`, which deletes all that is in it.

    CLI Example:

        salt vc1 vmware_folder.destroy prod/web ams vm
    """
    changes.apply(folders.plan_removal(place, folder_name, type, force))
    return {"status": "destroyed"}


@_datacenters.write("dc_name", after=2, anywhere=True)
def rename(
    place: Target, folder_name: str, new_folder_name: str, type: folders.Type
) -> dict[str, str]:
    """Rename a folder.

    CLI Example:

        salt vc1 vmware_folder.rename prod/web www ams vm
    """
    changes.apply(folders.plan_rename(place, folder_name, new_folder_name, type))
    return {"status": "renamed"}


@_datacenters.write("dc_name", after=2, anywhere=True)
def move(
    place: Target, folder_name: str, destination_folder_name: str, type: folders.Type
) -> dict[str, str]:
    """Move a folder into another. The path / stands for the top.

    CLI Example:

        salt vc1 vmware_folder.move prod/web archive ams vm
    """
    changes.apply(folders.plan_move(place, folder_name, destination_folder_name, type))
    return {"status": "moved"}
