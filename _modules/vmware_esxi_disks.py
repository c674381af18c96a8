"""ESXi hosts: physical disks and vSAN."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import HOST
from saltern.vsphere.loader import Decorators, Target, changes, disks

__virtualname__ = "vmware_esxi"

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_hosts.read()
def list_disks(
    host: Target, disk_ids: list[str] | None = None, scsi_addresses: list[str] | None = None
) -> list[dict[str, Any]]:
    """List the host's disks, or those with these ids or addresses. Sizes are in bytes.

    CLI Example:

        salt -G cluster:prod vmware_esxi.list_disks
    """
    return disks.listing(host, disk_ids, scsi_addresses)


@_hosts.read()
def list_diskgroups(host: Target, cache_disk_ids: list[str] | None = None) -> list[dict[str, Any]]:
    """List vSAN's disk groups.

    CLI Example:

        salt -G cluster:prod vmware_esxi.list_diskgroups
    """
    return disks.disk_groups(host, cache_disk_ids)


@_hosts.read()
def get_vsan_enabled(host: Target) -> bool:
    """Return whether vSAN is on.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_vsan_enabled
    """
    return disks.has_vsan(host)


@_hosts.read()
def get_vsan_eligible_disks(host: Target) -> dict[str, list[str]]:
    """List the disks that vSAN could claim.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_vsan_eligible_disks
    """
    return {"Eligible": sorted(disks.eligible(host))}


@_hosts.write()
def vsan_enable(host: Target, enable: bool = True) -> bool:
    """Turn vSAN on, or with `enable=False` off. Return whether it is on.

    CLI Example:

        salt -G cluster:prod vmware_esxi.vsan_enable
    """
    changes.apply(disks.plan_vsan(host, enable))
    return enable


@_hosts.write()
def vsan_add_disks(host: Target) -> dict[str, list[str]]:
    """Let vSAN claim every disk that it can.

    CLI Example:

        salt -G cluster:prod vmware_esxi.vsan_add_disks
    """
    plan = disks.plan_claim(host)
    changes.apply(plan)
    return {"Disks Added": plan[0].new["disks_added"] if plan else []}
