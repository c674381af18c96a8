"""ESXi hosts' VMkernel adapters, vMotion and vSAN."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import HOST
from saltern.vsphere.loader import Decorators, Plan, Target, disks, vmkernel
from saltern.vsphere.parameters import VmkernelSettings

__virtualname__ = "vmware_esxi"

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))


def __virtual__() -> str:
    return __virtualname__


@_hosts.state()
def vmkernel_adapter_present(host: Target, name: str, settings: VmkernelSettings) -> Plan:
    """The VMkernel adapter exists, with these settings.

    `name` is the adapter, such as vmk1. With any other name, it is the adapter on the port group.

    On a standard port group, or with `dvswitch_name` on a distributed one. Give it
    `network_ip_address` and `network_subnet_mask`, or the `network_type` dhcp.

    Example:

        vmk1:
          vmware_esxi.vmkernel_adapter_present:
            - port_group_name: vMotion
            - network_type: dhcp
            - enable_vmotion: True
    """
    return vmkernel.plan(host, name, settings)


@_hosts.state()
def vmkernel_adapter_absent(host: Target, name: str) -> Plan:
    """There is no VMkernel adapter `name`.

    Example:

        vmk1:
          vmware_esxi.vmkernel_adapter_absent
    """
    return vmkernel.plan_removal(host, name)


@_hosts.state()
def vmotion_configured(host: Target, enabled: bool, device: str = "vmk0") -> Plan:
    """This adapter carries vMotion, or with `enabled: False` none does.

    Example:

        vmotion:
          vmware_esxi.vmotion_configured:
            - enabled: True
            - device: vmk1
    """
    return vmkernel.plan_vmotion(host, enabled, device)


@_hosts.state()
def vsan_config(host: Target, enabled: bool, add_disks_to_vsan: bool = False) -> Plan:
    """vSAN is on or off. With `add_disks_to_vsan`, it has claimed every disk that it can.

    Example:

        vsan:
          vmware_esxi.vsan_config:
            - enabled: True
    """
    claim = disks.plan_claim(host) if add_disks_to_vsan else []
    return disks.plan_vsan(host, enabled) + claim
