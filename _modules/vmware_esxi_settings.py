"""ESXi hosts: advanced options, syslog and local users."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import HOST
from saltern.vsphere.loader import Decorators, Target, changes, options, users
from saltern.vsphere.parameters import SyslogSettings

__virtualname__ = "vmware_esxi"

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_hosts.read()
def get_advanced_config(host: Target, config_name: str | None = None) -> dict[str, Any]:
    """Return all advanced options, one, or a group such as `Syslog.`.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_advanced_config UserVars.ESXiShellTimeOut
    """
    return options.read(host, config_name)


@_hosts.write()
def set_advanced_config(host: Target, config_name: str, config_value: Any) -> dict[str, Any]:
    """Set one advanced option. The value is converted to the option's type.

    CLI Example:

        salt -G cluster:prod vmware_esxi.set_advanced_config UserVars.ESXiShellTimeOut 900
    """
    return options.set_all(host, {config_name: config_value})


@_hosts.write()
def set_advanced_configs(host: Target, config_dict: dict[str, Any]) -> dict[str, Any]:
    """Set several advanced options in one request.

    CLI Example:

        salt -G cluster:prod vmware_esxi.set_advanced_configs '{Security.AccountLockFailures: 3}'
    """
    return options.set_all(host, config_dict)


@_hosts.read()
def get_syslog_config(host: Target) -> dict[str, Any]:
    """Return where the host logs to, and how it rotates its logs.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_syslog_config
    """
    return options.syslog(host)


@_hosts.write()
def set_syslog_config(host: Target, settings: SyslogSettings) -> bool:
    """Set the syslog settings that are given. Remote logging needs the firewall's `syslog` too.

    CLI Example:

        salt -G cluster:prod vmware_esxi.set_syslog_config udp://log.example.org:514
    """
    return changes.ensure(options.plan_syslog(host, settings))


@_hosts.read()
def get_user(host: Target, user_name: str | None = None) -> dict[str, Any]:
    """Return one local user, or all. The API takes one request for each host.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_user root
    """
    return users.find(host, user_name)


@_hosts.write()
def add_user(host: Target, user_name: str, password: str, description: str | None = None) -> bool:
    """Add a local user. Salt's job cache keeps arguments, so prefer the state `user_present`.

    CLI Example:

        salt vc1 vmware_esxi.add_user audit PASSWORD cluster_name=prod
    """
    users.write(host, "CreateUser", user_name, password, description)
    return True


@_hosts.write()
def update_user(
    host: Target, user_name: str, password: str | None = None, description: str | None = None
) -> bool:
    """Change a local user's password or description.

    CLI Example:

        salt -G cluster:prod vmware_esxi.update_user audit description='Read only'
    """
    users.write(host, "UpdateUser", user_name, password, description)
    return True


@_hosts.write()
def remove_user(host: Target, user_name: str) -> bool:
    """Remove a local user, if there is one.

    CLI Example:

        salt -G cluster:prod vmware_esxi.remove_user audit
    """
    return changes.ensure(users.plan_removal(host, user_name))
