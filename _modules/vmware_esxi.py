"""ESXi hosts: facts, services, time, maintenance, lockdown and power."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import HOST
from saltern.vsphere.loader import Decorators, Target, changes, facts, modes, services

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))


@_hosts.read(combine=list, service_instance=True)
def list_hosts(host: Target) -> None:
    """List the names of the hosts.

    CLI Example:

        salt vc1 vmware_esxi.list_hosts cluster_name=prod
    """


@_hosts.read()
def get(host: Target, key: str | None = None, default: Any = "", delimiter: str = ":") -> Any:
    """Return the host's hardware, version, interfaces and datastores, or one `key` of these.

    CLI Example:

        salt -G platform:esxi vmware_esxi.get nics:vmk0:ip_address
    """
    return facts.of_host(host, key, default, delimiter)


@_hosts.read()
def list_services(
    host: Target,
    service_name: str | None = None,
    state: services.State | None = None,
    startup_policy: services.Policy | None = None,
) -> dict[str, Any]:
    """List services with their state (running, stopped) and policy (on, off, automatic).

    CLI Example:

        salt -G cluster:prod vmware_esxi.list_services state=running
    """
    return services.listing(host, service_name, state, startup_policy)


@_hosts.read()
def get_service_running(host: Target, service_name: str) -> dict[str, bool]:
    """Return whether a service runs. `ssh` stands for TSM-SSH, here and everywhere.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_service_running ssh
    """
    return {service_name: services.find(host, service_name)["running"]}


@_hosts.read()
def get_service_policy(host: Target, service_name: str) -> dict[str, str]:
    """Return a service's startup policy.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_service_policy ntpd
    """
    return {service_name: services.find(host, service_name)["policy"]}


@_hosts.write()
def service_start(host: Target, service_name: str) -> bool:
    """Start a service, unless it runs.

    CLI Example:

        salt -G cluster:prod vmware_esxi.service_start TSM-SSH
    """
    return changes.ensure(services.plan(host, service_name, running=True))


@_hosts.write()
def service_stop(host: Target, service_name: str) -> bool:
    """Stop a service, if it runs.

    CLI Example:

        salt -G cluster:prod vmware_esxi.service_stop TSM-SSH
    """
    return changes.ensure(services.plan(host, service_name, running=False))


@_hosts.write()
def service_restart(host: Target, service_name: str) -> bool:
    """Restart a service.

    CLI Example:

        salt -G cluster:prod vmware_esxi.service_restart ntpd
    """
    services.restart(host, service_name)
    return True


@_hosts.write()
def service_policy(host: Target, service_name: str, startup_policy: services.Policy) -> bool:
    """Set when a service starts: on (with the host), off, or automatic (with its ports).

    CLI Example:

        salt -G cluster:prod vmware_esxi.service_policy ntpd on
    """
    return changes.ensure(services.plan(host, service_name, policy=startup_policy))


@_hosts.read()
def get_ntp_config(host: Target) -> dict[str, Any]:
    """Return the NTP servers and the time zone.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_ntp_config
    """
    return services.ntp(host)


@_hosts.write()
def set_ntp_config(host: Target, ntp_servers: list[str]) -> bool:
    """Set the NTP servers. ntpd takes them up at its next start.

    CLI Example:

        salt -G cluster:prod vmware_esxi.set_ntp_config '[ntp1.example.org, ntp2.example.org]'
    """
    return changes.ensure(services.plan_ntp_servers(host, ntp_servers))


@_hosts.read("host")
def in_maintenance_mode(host: Target) -> dict[str, Any]:
    """Return `maintenanceMode`: inMaintenance or normal.

    CLI Example:

        salt -G cluster:prod vmware_esxi.in_maintenance_mode
    """
    return modes.maintenance_report(host.get(modes.MAINTENANCE))


@_hosts.write("host", needs_vcenter=True)
def maintenance_mode(
    host: Target,
    timeout: int = 0,
    evacuate_powered_off_vms: bool = False,
    maintenance_spec: modes.VsanMode | None = None,
    catch_task_error: bool = True,
) -> dict[str, Any]:
    """Enter maintenance mode, and wait until the host's VMs have left.

    `timeout` is in seconds; 0 stands for the profile's `task_timeout`. `maintenance_spec` says
    what vSAN does: noAction, ensureObjectAccessibility or evacuateAllData. `catch_task_error`
    has no effect: a failure is always reported.

    CLI Example:

        salt vc1.esxi.esx1.example.org vmware_esxi.maintenance_mode timeout=900
    """
    plan = modes.plan_maintenance(host, True, timeout, evacuate_powered_off_vms, maintenance_spec)
    return modes.maintenance_report(True) | {"changes": changes.apply(plan)}


@_hosts.write("host", needs_vcenter=True)
def exit_maintenance_mode(
    host: Target, timeout: int = 0, catch_task_error: bool = True
) -> dict[str, Any]:
    """Leave maintenance mode. The arguments are those of `maintenance_mode`.

    CLI Example:

        salt vc1.esxi.esx1.example.org vmware_esxi.exit_maintenance_mode
    """
    plan = modes.plan_maintenance(host, False, timeout)
    return modes.maintenance_report(False) | {"changes": changes.apply(plan)}


@_hosts.read("host", needs_vcenter=True)
def in_lockdown_mode(host: Target) -> dict[str, Any]:
    """Return `lockdownMode`: inLockdown or normal.

    CLI Example:

        salt -G cluster:prod vmware_esxi.in_lockdown_mode
    """
    return modes.lockdown_report(modes.lockdown(host) != "disabled")


@_hosts.write("host", needs_vcenter=True)
def lockdown_mode(
    host: Target, catch_task_error: bool = True, strict: bool | None = None
) -> dict[str, Any]:
    """Enter lockdown mode. `strict` shuts the console too. A failure is always reported.

    CLI Example:

        salt -G cluster:prod vmware_esxi.lockdown_mode
    """
    plan = modes.plan_lockdown(host, True, strict)
    return modes.lockdown_report(True) | {"changes": changes.apply(plan)}


@_hosts.write("host", needs_vcenter=True)
def exit_lockdown_mode(host: Target, catch_task_error: bool = True) -> dict[str, Any]:
    """Leave lockdown mode. A failure is always reported.

    CLI Example:

        salt -G cluster:prod vmware_esxi.exit_lockdown_mode
    """
    plan = modes.plan_lockdown(host, False)
    return modes.lockdown_report(False) | {"changes": changes.apply(plan)}


@_hosts.write(needs_vcenter=True)
def power_state(
    host: Target,
    state: modes.PowerAction,
    timeout: int = 600,
    force: bool = False,
    wait: bool = False,
) -> bool:
    """Reboot, shutdown, standby or poweron. Outside maintenance mode it takes `force=True`.

    With `wait=True` a reboot returns once the host is back, within `timeout` seconds.

    CLI Example:

        salt vc1.esxi.esx1.example.org vmware_esxi.power_state reboot wait=True timeout=1200
    """
    if state == "reboot":
        return changes.ensure(modes.plan_reboot(host, timeout, force, wait))
    return changes.ensure(modes.plan_power(host, state, timeout, force))


@_hosts.read()
def get_capabilities(host: Target) -> dict[str, Any]:
    """Return what the host supports.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_capabilities
    """
    return facts.capabilities(host)


@_hosts.read()
def get_host_datetime(host: Target) -> str:
    """Return the time on the host's clock, in UTC.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_host_datetime
    """
    return services.clock(host)


@_hosts.write()
def update_host_datetime(host: Target) -> bool:
    """Set the host's clock to this minion's time. NTP cannot correct a clock that is far off.

    CLI Example:

        salt -G cluster:prod vmware_esxi.update_host_datetime
    """
    services.set_clock(host)
    return True
