"""The vCenter's licence keys."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import DATACENTER
from saltern.vsphere.loader import Decorators, Target, changes, licenses

__func_alias__ = {"list_": "list"}

declare("any", "vcenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_datacenters.read(anywhere=True)
def list_(place: Target) -> dict[str, list[str]]:
    """List the licence keys. This is the only function that returns them whole.

    CLI Example:

        salt vc1 vmware_license_mgr.list
    """
    return {"licenses": list(licenses.by_key(place))}


@_datacenters.write("datacenter_name", after=1, anywhere=True)
def add(
    place: Target,
    license_key: str,
    cluster_name: str | None = None,
    esxi_hostname: str | None = None,
    assign_to_vcenter: bool = False,
) -> bool:
    """Add a key, and assign it to the cluster, host or vCenter that is named, if any.

    Salt's job cache keeps arguments, so prefer the state `present`.

    CLI Example:

        salt vc1 vmware_license_mgr.add KEY esxi_hostname=esx1.example.org
    """
    return changes.ensure(
        licenses.plan(place, license_key, cluster_name, esxi_hostname, assign_to_vcenter)
    )


@_datacenters.write(anywhere=True)
def remove(place: Target, license_key: str) -> bool:
    """Remove a key that is assigned to nothing.

    CLI Example:

        salt vc1 vmware_license_mgr.remove KEY
    """
    return changes.ensure(licenses.plan_removal(place, license_key))
