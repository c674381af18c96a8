"""Datastore clusters and their Storage DRS."""

from __future__ import annotations

from typing import Any

from saltern.platforms import declare
from saltern.vsphere.kinds import DATACENTER, DATASTORE_CLUSTER
from saltern.vsphere.loader import Decorators, Target, changes, datastore_clusters
from saltern.vsphere.parameters import DatastoreClusterSettings

declare("any", "vcenter", "datacenter")
_datacenters = Decorators(DATACENTER, lambda: (__opts__, __pillar__, __grains__, __context__))


@_datacenters.read(anywhere=True)
def get(place: Target, name: str) -> dict[str, Any]:
    """Return a datastore cluster's members and settings.

    CLI Example:

        salt vc1 vmware_datastore_cluster.get gold
    """
    return datastore_clusters.facts(place.find(DATASTORE_CLUSTER, name))


@_datacenters.write(anywhere=True)
def configure(place: Target, name: str, settings: DatastoreClusterSettings) -> bool:
    """Create a datastore cluster, or change the settings that are given.

    `datastores` lists all its members. Storage DRS moves disks off one that is more than
    `space_threshold` percent full.

    CLI Example:

        salt vc1 vmware_datastore_cluster.configure gold lun7,lun8 enable_drs=True
    """
    return changes.ensure(datastore_clusters.plan(place, name, settings))


@_datacenters.write(anywhere=True)
def delete(place: Target, name: str, force: bool = False) -> bool:
    """Delete a datastore cluster. One with datastores takes `force=True`, and they stay.

    CLI Example:

        salt vc1 vmware_datastore_cluster.delete gold
    """
    return changes.ensure(datastore_clusters.plan_removal(place, name, force))
