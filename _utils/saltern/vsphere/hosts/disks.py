"""A host's physical disks, and vSAN, which claims them."""

from typing import Any

from saltern.vsphere.jobs.changes import Plan, step
from saltern.vsphere.jobs.target import CONNECTION, Target

_VSAN = "config.vsanHostConfig"


def listing(
    host: Target, ids: list[str] | None, addresses: list[str] | None
) -> list[dict[str, Any]]:
    luns, paths = host.read("config.storageDevice.scsiLun", "config.storageDevice.multipathInfo")
    # The first of the paths to a disk, such as vmhba1:C0:T0:L0.
    ways = {
        one["lun"]: one["path"][0]["name"]
        for one in (paths or {}).get("lun", [])
        if one.get("path")
    }
    disks = [
        {
            "id": lun["canonicalName"],
            "scsi_address": ways.get(lun["key"]),
            "size": lun["capacity"]["block"] * lun["capacity"]["blockSize"],
            "ssd": bool(lun.get("ssd")),
            "local": bool(lun.get("localDisk")),
        }
        for lun in luns or []
        if "capacity" in lun
    ]
    if not ids and not addresses:
        return disks
    return [
        one for one in disks if one["id"] in (ids or []) or one["scsi_address"] in (addresses or [])
    ]


def has_vsan(host: Target) -> bool:
    return bool((host.get(_VSAN) or {}).get("enabled"))


def disk_groups(host: Target, cache_ids: list[str] | None) -> list[dict[str, Any]]:
    groups = (host.get(_VSAN) or {}).get("storageInfo", {}).get("diskMapping", [])
    return [
        {
            "cache_disk": group["ssd"]["canonicalName"],
            "capacity_disks": [disk["canonicalName"] for disk in group.get("nonSsd", [])],
        }
        for group in groups
        if not cache_ids or group["ssd"]["canonicalName"] in cache_ids
    ]


def eligible(host: Target) -> dict[str, dict[str, Any]]:
    """The disks that vSAN could claim, by id. The API takes one request for each host."""
    host.get(CONNECTION)
    found = host.query(host.manager("vsanSystem"), "QueryDisksForVsan")
    return {
        one["disk"]["canonicalName"]: one["disk"] for one in found if one["state"] == "eligible"
    }


def plan_vsan(host: Target, enabled: bool) -> Plan:
    def make() -> None:
        host.write("UpdateVsan_Task", on="vsanSystem", config={"enabled": enabled})

    return step("vsan_enabled", has_vsan(host), enabled, make)


def plan_claim(host: Target) -> Plan:
    free = eligible(host)

    def make() -> None:
        host.write("AddDisks_Task", on="vsanSystem", disk=list(free.values()))

    return step("disks_added", [], sorted(free), make)
