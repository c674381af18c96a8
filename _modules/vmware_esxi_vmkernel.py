"""ESXi hosts: VMkernel adapters and vMotion."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import HOST
from saltern.vsphere.loader import Decorators, Target, changes, vmkernel
from saltern.vsphere.parameters import VmkernelSettings

__virtualname__ = "vmware_esxi"

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_hosts.read()
def get_vmkernel_adapters(host: Target, adapter_name: str | None = None) -> list[str]:
    """List the names of the VMkernel adapters.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_vmkernel_adapters
    """
    return [name for name in vmkernel.adapters(host) if adapter_name in (None, name)]


@_hosts.read()
def list_vmkernel_adapters(host: Target) -> dict[str, Any]:
    """List the VMkernel adapters with their addresses and the traffic that they carry.

    CLI Example:

        salt -G cluster:prod vmware_esxi.list_vmkernel_adapters
    """
    return vmkernel.adapters(host)


@_hosts.write()
def create_vmkernel_adapter(host: Target, settings: VmkernelSettings) -> str:
    """Add a VMkernel adapter, or set up the one on that port group. Return its name.

    On a standard port group, or with `dvswitch_name` on a distributed one. Give it
    `network_ip_address` and `network_subnet_mask`, or the `network_type` dhcp.

    CLI Example:

        salt -G cluster:prod vmware_esxi.create_vmkernel_adapter vMotion network_type=dhcp
    """
    device = vmkernel.device_for(host, None, settings)
    changes.apply(vmkernel.plan(host, device, settings))
    return device


@_hosts.write()
def update_vmkernel_adapter(host: Target, adapter_name: str, settings: VmkernelSettings) -> str:
    """Change the settings of a VMkernel adapter that are given. Return its name.

    CLI Example:

        salt -G cluster:prod vmware_esxi.update_vmkernel_adapter vmk1 mtu=9000
    """
    vmkernel.require_device_name(adapter_name)
    changes.apply(vmkernel.plan(host, adapter_name, settings, may_create=False))
    return adapter_name


@_hosts.write()
def delete_vmkernel_adapter(host: Target, adapter_name: str) -> bool:
    """Remove a VMkernel adapter, unless it is the host's only one for management.

    CLI Example:

        salt -G cluster:prod vmware_esxi.delete_vmkernel_adapter vmk1
    """
    return changes.ensure(vmkernel.plan_removal(host, adapter_name))


@_hosts.read()
def get_vmotion_enabled(host: Target) -> dict[str, bool]:
    """Return whether any adapter carries vMotion.

    CLI Example:

        salt -G cluster:prod vmware_esxi.get_vmotion_enabled
    """
    return {"VMotion Enabled": vmkernel.has_vmotion(host)}


@_hosts.write()
def vmotion_enable(host: Target, device: str = "vmk0") -> dict[str, bool]:
    """Let an adapter carry vMotion.

    CLI Example:

        salt -G cluster:prod vmware_esxi.vmotion_enable vmk1
    """
    return {"VMotion Enabled": changes.ensure(vmkernel.plan_vmotion(host, True, device))}


@_hosts.write()
def vmotion_disable(host: Target) -> dict[str, bool]:
    """Let no adapter carry vMotion.

    CLI Example:

        salt -G cluster:prod vmware_esxi.vmotion_disable
    """
    return {"VMotion Disabled": changes.ensure(vmkernel.plan_vmotion(host, False, ""))}
