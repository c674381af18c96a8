"""The settings of ESXi hosts. What a state does not name, it leaves as it is."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import HOST
from saltern.vsphere.loader import (
    Decorators,
    Plan,
    Target,
    firewall,
    licenses,
    network,
    options,
    services,
    software,
    users,
)
from saltern.vsphere.parameters import (
    DnsSettings,
    PortGroupSettings,
    SwitchSettings,
    SyslogSettings,
)

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))


@_hosts.state()
def service(
    host: Target,
    name: str,
    running: bool | None = None,
    startup_policy: services.Policy | None = None,
) -> Plan:
    """The service `name` runs or not, and has its policy: on, off or automatic.

    Example:

        ssh:
          vmware_esxi.service:
            - running: False
            - startup_policy: 'off'
    """
    return services.plan(host, name, running, startup_policy)


@_hosts.state()
def ntp_config(
    host: Target,
    service_running: bool | None = None,
    ntp_servers: list[str] | None = None,
    service_policy: services.Policy | None = None,
    service_restart: bool = False,
) -> Plan:
    """The host has these NTP servers. `service_restart` restarts ntpd when they change.

    Example:

        time:
          vmware_esxi.ntp_config:
            - service_running: True
            - ntp_servers: [ntp1.example.org]
    """
    return services.plan_ntp(host, ntp_servers, service_running, service_policy, service_restart)


@_hosts.state()
def dns_config(host: Target, settings: DnsSettings) -> Plan:
    """The host has these DNS settings. Any of them turns DNS by DHCP off.

    Example:

        dns:
          vmware_esxi.dns_config:
            - servers: [192.0.2.53]
            - search_domains: [example.org]
    """
    return network.plan_dns(host, settings)


@_hosts.state()
def syslog_config(host: Target, settings: SyslogSettings) -> Plan:
    """The host has these syslog settings. Remote logging needs the firewall's `syslog` too.

    Example:

        syslog:
          vmware_esxi.syslog_config:
            - log_hosts: ['udp://log.example.org:514']
    """
    return options.plan_syslog(host, settings)


@_hosts.state()
def advanced_configs(host: Target, configs: dict[str, Any]) -> Plan:
    """These advanced options have these values.

    Example:

        options:
          vmware_esxi.advanced_configs:
            - configs: {UserVars.ESXiShellTimeOut: 900}
    """
    return options.plan(host, configs)


@_hosts.state()
def firewall_config(host: Target, name: str, value: Any, less: bool = False) -> Plan:
    """These firewall rulesets are on or off, and allow these addresses.

    `value` is a list of rulesets, alone or below the state's name, or a mapping by ruleset.
    `less` has no effect: only what differs is ever shown.

    Example:

        firewall:
          vmware_esxi.firewall_config:
            - value:
              - {name: sshServer, enabled: True, allowed_hosts: {ip_network: [192.0.2.0/24]}}
    """
    return firewall.plan(host, firewall.listed(name, value))


@_hosts.state()
def vswitch_present(host: Target, name: str, settings: SwitchSettings) -> Plan:
    """The standard switch `name` exists, with these settings.

    Example:

        vSwitch1:
          vmware_esxi.vswitch_present:
            - mtu: 9000
            - nics: [vmnic1]
    """
    return network.plan_switch(host, name, settings)


@_hosts.state()
def vswitch_absent(host: Target, name: str, force: bool = False) -> Plan:
    """There is no standard switch `name`. One with port groups takes `force: True`.

    Example:

        vSwitch1:
          vmware_esxi.vswitch_absent
    """
    return network.plan_switch_removal(host, name, force)


@_hosts.state()
def port_group_present(host: Target, name: str, settings: PortGroupSettings) -> Plan:
    """The port group `name` exists, with these settings.

    Example:

        Storage:
          vmware_esxi.port_group_present:
            - vswitch_name: vSwitch0
            - vlan_id: 20
    """
    return network.plan_port_group(host, name, settings)


@_hosts.state()
def port_group_absent(host: Target, name: str) -> Plan:
    """There is no port group `name`.

    Example:

        Storage:
          vmware_esxi.port_group_absent
    """
    return network.plan_port_group_removal(host, name)


@_hosts.state()
def user_present(host: Target, name: str, password: str, description: str | None = None) -> Plan:
    """The local user `name` exists.

    The password is set whenever it is not the one that this minion set last.

    Example:

        audit:
          vmware_esxi.user_present:
            - password: {{ pillar['audit_password'] | json }}
    """
    return users.plan(host, name, password, description, create=True)


@_hosts.state()
def password_present(host: Target, name: str, password: str) -> Plan:
    """The local user `name`, who must exist, has this password. See `user_present`.

    Example:

        root:
          vmware_esxi.password_present:
            - password: {{ pillar['root_password'] | json }}
    """
    return users.plan(host, name, password, None, create=False)


@_hosts.state()
def user_absent(host: Target, name: str) -> Plan:
    """There is no local user `name`.

    Example:

        audit:
          vmware_esxi.user_absent
    """
    return users.plan_removal(host, name)


@_hosts.state()
def firewall_configs(host: Target, config: list[Any], drift_level: int = 0) -> Plan:
    """saltext.vmware's other name for `firewall_config`. `drift_level` has no effect.

    Example:

        firewall:
          vmware_esxi.firewall_configs:
            - config: [{name: sshServer, enabled: True}]
    """
    return firewall.plan(host, config)


@_hosts.state()
def acceptance_level(host: Target, level: software.Level) -> Plan:
    """The host has the `level` vmware_certified, vmware_accepted, partner or community.

    Example:

        packages:
          vmware_esxi.acceptance_level:
            - level: partner
    """
    return software.plan_acceptance_level(host, level)


@_hosts.state(needs_vcenter=True)
def licensed(host: Target, license_key: str) -> Plan:
    """The host has this licence. The key is added to the vCenter if need be.

    Example:

        licence:
          vmware_esxi.licensed:
            - license_key: {{ pillar['esxi_licence'] | json }}
    """
    return licenses.plan_for_host(host, license_key)
