"""ESXi hosts: packages, the licence, and the backup of the configuration."""

from __future__ import annotations

from typing import Any

from saltern.errors import SalternError
from saltern.platforms import declare
from saltern.vsphere.kinds import HOST
from saltern.vsphere.loader import Decorators, Target, changes, licenses, software

__virtualname__ = "vmware_esxi"

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_hosts.read()
def list_pkgs(host: Target, pkg_name: str | None = None) -> dict[str, Any]:
    """List the installed packages. The API takes one request for each host.

    CLI Example:

        salt -G cluster:prod vmware_esxi.list_pkgs esx-base
    """
    return software.packages(host, pkg_name)


@_hosts.read()
def get_acceptance_level(host: Target) -> str:
    """Return the lowest acceptance level of the packages that the host would install.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_acceptance_level
    """
    return software.acceptance_level(host)


@_hosts.write()
def set_acceptance_level(host: Target, acceptance_level: software.Level) -> str:
    """Set the acceptance level: vmware_certified, vmware_accepted, partner or community.

    CLI Example:

        salt -G cluster:prod vmware_esxi.set_acceptance_level partner
    """
    changes.apply(software.plan_acceptance_level(host, acceptance_level))
    return acceptance_level


@_hosts.read(needs_vcenter=True)
def get_license(host: Target) -> dict[str, Any]:
    """Return the name of the host's licence, and the end of its key.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_license
    """
    return licenses.assigned(host)


def _push(backup: dict[str, str], arguments: dict[str, Any]) -> None:
    if (
        arguments.get("push_file_to_master")
        and __salt__["cp.push"](backup["file_name"]) is not True
    ):
        raise SalternError(f"The master did not take {backup['file_name']}; is its file_recv on?")


@_hosts.read(then=_push)
def backup_config(host: Target, push_file_to_master: bool = False) -> dict[str, str]:
    """Save the host's configuration in this minion's cache folder, and return the file's name.

    It replaces the host's previous backup. `push_file_to_master` works only on an ordinary minion.

    CLI Example:

        salt -G cluster:prod vmware_esxi.backup_config
    """
    return software.back_up(host)
