"""The life of ESXi hosts: membership, maintenance, lockdown and power."""

from __future__ import annotations

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import HOST, ROOT
from saltern.vsphere.loader import Decorators, Plan, Target, membership, modes

__virtualname__ = "vmware_esxi"

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))
_vcenter = _hosts.of(ROOT)


def __virtual__() -> str:
    return __virtualname__


@_hosts.state("name", needs_vcenter=True)
def maintenance_mode(
    host: Target,
    enter_maintenance_mode: bool,
    timeout: int = 0,
    evacuate_powered_off_vms: bool = False,
    maintenance_spec: modes.VsanMode | None = None,
) -> Plan:
    """The host is in maintenance mode, or is not. See the function of this name.

    Example:

        esx1.example.org:
          vmware_esxi.maintenance_mode:
            - enter_maintenance_mode: True
    """
    return modes.plan_maintenance(
        host, enter_maintenance_mode, timeout, evacuate_powered_off_vms, maintenance_spec
    )


@_hosts.state("name", needs_vcenter=True, filters_win=True)
def lockdown_mode(
    host: Target, enter_lockdown_mode: bool, strict: bool | None = None, get_all_hosts: bool = False
) -> Plan:
    """The host is in lockdown mode, or is not.

    With any filter, `name` is only a label. `get_all_hosts` is another name for `all_hosts`.

    Example:

        esx1.example.org:
          vmware_esxi.lockdown_mode:
            - enter_lockdown_mode: True
    """
    return modes.plan_lockdown(host, enter_lockdown_mode, strict)


@_hosts.state("name", needs_vcenter=True)
def rebooted(
    host: Target, booted_after: str | None = None, timeout: int = 1800, force: bool = False
) -> Plan:
    """Reboot, and wait for the host, if it asks for that or last booted before `booted_after`.

    Outside maintenance mode it takes `force: True`.

    Example:

        esx1.example.org:
          vmware_esxi.rebooted:
            - booted_after: '2025-03-01T22:00:00Z'
    """
    needed = modes.needs_reboot(host, booted_after)
    return modes.plan_reboot(host, timeout, force, wait=True) if needed else []


@_hosts.state("name", needs_vcenter=True)
def power_state(
    host: Target, power: modes.PowerState, timeout: int = 600, force: bool = False
) -> Plan:
    """The host has the `power` shutdown, standby or poweron.

    Outside maintenance mode the first two take `force: True`.

    Example:

        esx1.example.org:
          vmware_esxi.power_state:
            - power: shutdown
    """
    return modes.plan_power(host, power, timeout, force)


@platforms("any", "vcenter")
@_vcenter.state()
def present(
    vcenter: Target,
    name: str,
    cluster_name: str | None = None,
    datacenter_name: str | None = None,
    root_user: str | None = None,
    password: str | None = None,
    ssl_thumbprint: str | None = None,
    verify_host_cert: bool = True,
    connect: bool = True,
    ssl_certificate: str | None = None,
) -> Plan:
    """The host `name` is in this cluster or datacenter: it is added, moved or connected.

    See the function `vmware_esxi.add`.

    Example:

        esx9.example.org:
          vmware_esxi.present:
            - cluster_name: prod
    """
    access = membership.NewHostLogin(
        root_user, password, ssl_thumbprint, verify_host_cert, ssl_certificate
    )
    return membership.plan_present(vcenter, name, cluster_name, datacenter_name, connect, access)


@_hosts.state("name", needs_vcenter=True)
def in_cluster(host: Target, cluster_name: str) -> Plan:
    """The host is in this cluster. To leave another it must be in maintenance mode.

    Example:

        esx1.example.org:
          vmware_esxi.in_cluster:
            - cluster_name: spare
    """
    return membership.plan_move(host, cluster_name)


@_hosts.state("name", needs_vcenter=True)
def connected(host: Target) -> Plan:
    """The host is connected to its vCenter.

    Example:

        esx1.example.org:
          vmware_esxi.connected
    """
    return membership.plan_connection(host, True)


@_hosts.state("name", needs_vcenter=True)
def disconnected(host: Target) -> Plan:
    """The host is disconnected from its vCenter.

    Example:

        esx1.example.org:
          vmware_esxi.disconnected
    """
    return membership.plan_connection(host, False)


@_hosts.state("name", needs_vcenter=True, optional=True)
def absent(host: Target, force: bool = False) -> Plan:
    """The vCenter has no host `name`. See the function `vmware_esxi.remove` for `force`.

    Example:

        esx9.example.org:
          vmware_esxi.absent
    """
    return membership.plan_removal(host, force)
