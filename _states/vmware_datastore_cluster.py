"""Datastore clusters and their Storage DRS."""

from __future__ import annotations

from saltern.platforms import declare
from saltern.vsphere.kinds import DATACENTER
from saltern.vsphere.loader import Decorators, Plan, Target, datastore_clusters
from saltern.vsphere.parameters import DatastoreClusterSettings

declare("any", "vcenter", "datacenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_datacenters.state(anywhere=True)
def present(place: Target, name: str, settings: DatastoreClusterSettings) -> Plan:
    """The datastore cluster `name` exists, with these settings.

    `datastores` lists all its members. Storage DRS moves disks off one that is more than
    `space_threshold` percent full.

    Example:

        gold:
          vmware_datastore_cluster.present:
            - datastores: [lun7, lun8]
            - enable_drs: True
    """
    return datastore_clusters.plan(place, name, settings)


@_datacenters.state(anywhere=True)
def absent(place: Target, name: str, force: bool = False) -> Plan:
    """There is no datastore cluster `name`. One with datastores takes `force: True`; they stay.

    Example:

        gold:
          vmware_datastore_cluster.absent
    """
    return datastore_clusters.plan_removal(place, name, force)
