"""Datastores, as their hosts see them, and NFS mounts."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import arguments, inventory
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.jobs.changes import Change, NeedsEarlierState, Plan
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import DATASTORE
from saltern.vsphere.parameters import NfsSettings

_FACTS = (
    "accessible",
    "capacity",
    "freeSpace",
    "maintenanceMode",
    "multipleHostAccess",
    "type",
    "url",
)
_MOUNTS = "config.fileSystemVolume.mountInfo"
_NFS_TYPES = {"3": "NFS", "4.1": "NFS41"}


def of_host(host: Target) -> dict[Ref, dict[str, Any]]:
    """vCenter knows these even of a host that it cannot reach."""
    (refs,) = host.peek("datastore")
    batch = host.batch
    known = batch.shared(
        DATASTORE, lambda: inventory.walk(batch.session, {DATASTORE: ["summary"]}, [DATASTORE])
    )
    summaries = {ref: known.get(ref, {}).get("summary") for ref in refs or []}
    return {
        ref: {
            "name": inventory.unescape(summary["name"]),
            "uncommitted": summary.get("uncommitted", 0),
            **{key: summary.get(key) for key in _FACTS},
        }
        for ref, summary in summaries.items()
        if isinstance(summary, Mapping)
    }


def find(host: Target, name: str) -> Ref:
    names = {store["name"]: ref for ref, store in of_host(host).items()}
    return arguments.pick(names, name, f"{host.name} has no datastore", (DATASTORE, name))


def named(host: Target, name: str | None) -> tuple[str | None, dict[Ref, dict[str, Any]]]:
    """One host's part of what `together` joins."""
    return name, {
        ref: store for ref, store in of_host(host).items() if name in (None, store["name"])
    }


def together(by_host: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each datastore once, however many of the hosts mount it."""
    found = {ref: store for _, stores in by_host.values() for ref, store in stores.items()}
    for name in {name for name, _ in by_host.values() if name is not None}:
        if not found:
            raise SalternError(f"There is no datastore {name!r}")
        if len(found) > 1:
            raise SalternError(f"The datastore name {name!r} is ambiguous; add datacenter_name")
    return sorted(found.values(), key=lambda store: store["name"])


def listing(host: Target, names: list[str] | None) -> list[dict[str, Any]]:
    return [
        {key: store[key] for key in ("name", "type", "capacity")}
        | {"free_space": store["freeSpace"]}
        for store in of_host(host).values()
        if not names or store["name"] in names
    ]


def nfs_mounts(host: Target) -> dict[str, dict[str, Any]]:
    versions = {kind: version for version, kind in _NFS_TYPES.items()}
    return {
        inventory.unescape(mount["volume"]["name"]): {
            "remote_host": mount["volume"]["remoteHost"],
            "remote_path": mount["volume"]["remotePath"],
            "read_only": mount["mountInfo"]["accessMode"] == "readOnly",
            "version": versions.get(mount["volume"]["type"].upper()),
        }
        for mount in host.get(_MOUNTS) or []
        if "remoteHost" in mount.get("volume", {})
    }


def plan_mount(host: Target, name: str, settings: NfsSettings) -> Plan:
    if settings.version is not None and str(settings.version) not in _NFS_TYPES:
        raise SalternError("version must be 3 or 4.1")
    current = nfs_mounts(host).get(name)
    given = {key: value for key, value in asdict(settings).items() if value is not None}
    wanted = (current or {"read_only": False, "version": 3}) | given
    version = wanted["version"] = str(wanted["version"])
    del wanted["force"]
    if current == wanted:
        return []
    if current and not settings.force:
        raise SalternError(
            f"{name} is mounted otherwise, from {current['remote_host']}:{current['remote_path']}; "
            "to unmount and mount it again, pass force=True"
        )
    spec = {
        "localPath": name,
        "remoteHost": settings.remote_host,
        "remoteHostNames": [settings.remote_host] if version == "4.1" else None,
        "remotePath": settings.remote_path,
        "accessMode": "readOnly" if wanted["read_only"] else "readWrite",
        "type": _NFS_TYPES[version],
    }

    def make() -> None:
        host.write("CreateNasDatastore", on="datastoreSystem", spec=spec)

    mount = Change({"mounted": False}, {"mounted": True, **wanted}, make, ((DATASTORE, name),))
    return [*plan_unmount(host, name), mount]


def plan_unmount(host: Target, name: str) -> Plan:
    """Only NFS: on any other datastore the same call destroys the data."""
    current = nfs_mounts(host).get(name)
    if current is None:
        if any(store["name"] == name for store in of_host(host).values()):
            raise SalternError(f"{name} is not an NFS datastore")
        return []
    store = find(host, name)
    if users := set(host.get("vm") or []) & set(host.other(store, name).get("vm") or []):
        gone = (("gone", vm.id) for vm in users)
        raise NeedsEarlierState(f"{len(users)} of its VMs have files on {name}", *gone)

    def make() -> None:
        host.write("RemoveDatastore", on="datastoreSystem", datastore=store)

    return [Change({"mounted": True, **current}, {"mounted": False}, make)]
