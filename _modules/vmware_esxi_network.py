"""ESXi hosts: DNS, the firewall, standard switches and port groups."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import HOST
from saltern.vsphere.loader import Decorators, Target, changes, firewall, network
from saltern.vsphere.parameters import DnsSettings, PortGroupSettings, SwitchSettings

__virtualname__ = "vmware_esxi"

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_hosts.read()
def get_dns_config(host: Target) -> dict[str, Any]:
    """Return the host's name, domain, DNS servers (`ip`) and search domains.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_dns_config
    """
    return network.dns(host)


@_hosts.write()
def set_dns_config(host: Target, settings: DnsSettings) -> bool:
    """Set the DNS settings that are given. Any of them turns DNS by DHCP off.

    CLI Example:

        salt -G cluster:prod vmware_esxi.set_dns_config '[192.0.2.53]' search_domains=example.org
    """
    return changes.ensure(network.plan_dns(host, settings))


@_hosts.read()
def get_all_firewall_configs(host: Target) -> list[dict[str, Any]]:
    """List every firewall ruleset.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_all_firewall_configs
    """
    return firewall.rulesets(host)


@_hosts.read()
def get_firewall_config(host: Target, ruleset_name: str) -> list[dict[str, Any]]:
    """Return one firewall ruleset, in a list.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_firewall_config sshServer
    """
    return firewall.rulesets(host, ruleset_name)


@_hosts.write()
def set_firewall_config(host: Target, firewall_config: dict[str, Any]) -> bool:
    """Set a ruleset: `name`, `enabled` and `allowed_hosts` (all_ip, ip_address, ip_network).

    CLI Example:

        salt -G cluster:prod vmware_esxi.set_firewall_config '{name: syslog, enabled: true}'
    """
    return changes.ensure(firewall.plan(host, [firewall_config]))


@_hosts.write()
def set_all_firewall_configs(host: Target, firewall_configs: list[Any]) -> bool:
    """Set several rulesets, each as for `set_firewall_config`.

    CLI Example:

        salt -G cluster:prod vmware_esxi.set_all_firewall_configs '[{name: snmp, enabled: false}]'
    """
    return changes.ensure(firewall.plan(host, firewall_configs))


@_hosts.read()
def list_vswitches(host: Target) -> dict[str, Any]:
    """List the standard switches.

    CLI Example:

        salt -G cluster:prod vmware_esxi.list_vswitches
    """
    return network.switches(host)


@_hosts.write()
def set_vswitch(host: Target, vswitch_name: str, settings: SwitchSettings) -> bool:
    """Add a standard switch, or change the settings that are given.

    CLI Example:

        salt -G cluster:prod vmware_esxi.set_vswitch vSwitch1 mtu=9000 nics=vmnic1
    """
    return changes.ensure(network.plan_switch(host, vswitch_name, settings))


@_hosts.write()
def remove_vswitch(host: Target, vswitch_name: str, force: bool = False) -> bool:
    """Remove a standard switch. One with port groups takes `force=True`.

    CLI Example:

        salt -G cluster:prod vmware_esxi.remove_vswitch vSwitch1
    """
    return changes.ensure(network.plan_switch_removal(host, vswitch_name, force))


@_hosts.read()
def list_port_groups(host: Target) -> dict[str, Any]:
    """List the port groups of the standard switches. A security setting of None is inherited.

    CLI Example:

        salt -G cluster:prod vmware_esxi.list_port_groups
    """
    return network.port_groups(host)


@_hosts.write()
def set_port_group(host: Target, port_group_name: str, settings: PortGroupSettings) -> bool:
    """Add a port group, or change the settings that are given.

    CLI Example:

        salt -G cluster:prod vmware_esxi.set_port_group Storage vSwitch1 vlan_id=20
    """
    return changes.ensure(network.plan_port_group(host, port_group_name, settings))


@_hosts.write()
def remove_port_group(host: Target, port_group_name: str) -> bool:
    """Remove a port group. vSphere refuses one that is in use.

    CLI Example:

        salt -G cluster:prod vmware_esxi.remove_port_group Storage
    """
    return changes.ensure(network.plan_port_group_removal(host, port_group_name))
