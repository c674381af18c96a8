"""ESXi hosts: adding, moving, disconnecting and removing them."""

from __future__ import annotations

from saltern.platforms import declare, platforms
from saltern.vsphere.kinds import HOST, ROOT
from saltern.vsphere.loader import Decorators, Target, changes, membership

__virtualname__ = "vmware_esxi"

declare("any", "vcenter", "esxi")
_hosts = Decorators(HOST, lambda: (__opts__, __pillar__, __grains__, __context__))
_vcenter = _hosts.of(ROOT)


def __virtual__() -> str:
    return __virtualname__


@platforms("any", "vcenter")
@_vcenter.write()
def add(
    vcenter: Target,
    host: str,
    root_user: str | None = None,
    password: str | None = None,
    cluster_name: str | None = None,
    datacenter_name: str | None = None,
    verify_host_cert: bool = True,
    connect: bool = True,
    ssl_thumbprint: str | None = None,
    ssl_certificate: str | None = None,
) -> dict[str, str]:
    """Add a host to a cluster, or on its own to a datacenter.

    Its login and `ssl_thumbprint` default to its entry under `esxi_host`. Before vCenter 9 the
    thumbprint must be SHA-1. You may give the host's `ssl_certificate` as PEM text instead. With
    `verify_host_cert=False` the vCenter trusts whatever certificate the host shows.

    CLI Example:

        salt vc1 vmware_esxi.add esx9.example.org cluster_name=prod
    """
    access = membership.NewHostLogin(
        root_user, password, ssl_thumbprint, verify_host_cert, ssl_certificate
    )
    changes.apply(
        membership.plan_present(vcenter, host, cluster_name, datacenter_name, connect, access)
    )
    return {"state": "connected" if connect else "disconnected"}


@_hosts.write("host", needs_vcenter=True)
def connect(host: Target) -> dict[str, str]:
    """Connect a host to its vCenter again.

    CLI Example:

        salt vc1.esxi.esx1.example.org vmware_esxi.connect
    """
    changes.apply(membership.plan_connection(host, True))
    return {"state": "connected"}


@_hosts.write("host", needs_vcenter=True)
def disconnect(host: Target) -> dict[str, str]:
    """Disconnect a host from its vCenter. Its VMs run on.

    CLI Example:

        salt vc1.esxi.esx1.example.org vmware_esxi.disconnect
    """
    changes.apply(membership.plan_connection(host, False))
    return {"state": "disconnected"}


@_hosts.write("host", needs_vcenter=True)
def move(host: Target, cluster_name: str) -> dict[str, str]:
    """Move a host into a cluster of its datacenter. To leave one it must be in maintenance mode.

    CLI Example:

        salt vc1.esxi.esx1.example.org vmware_esxi.move cluster_name=spare
    """
    moved = changes.apply(membership.plan_move(host, cluster_name))
    return {"state": f"{host.name} is {'now' if moved else 'already'} in {cluster_name}"}


@_hosts.write("host", needs_vcenter=True)
def remove(host: Target, force: bool = False) -> dict[str, str]:
    """Remove a host from its vCenter.

    Without `force=True` it must hold no VMs, and be in maintenance mode or disconnected.

    CLI Example:

        salt vc1 vmware_esxi.remove esx9.example.org
    """
    changes.apply(membership.plan_removal(host, force))
    return {"state": f"removed host {host.name}"}
