"""A vCenter's licence keys, and what each is assigned to. Changes show only a key's end."""

from typing import Any

from saltern.errors import SalternError
from saltern.vsphere.jobs.changes import Change, NeedsEarlierState, Plan, creation, removal
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import CLUSTER, HOST


def by_key(target: Target) -> dict[str, dict[str, Any]]:
    return {one["licenseKey"]: one for one in _manager(target).get("licenses") or []}


def assigned(host: Target) -> dict[str, Any]:
    held = _assignments(host).get(host.ref.id, {})
    return {"key": _masked(held.get("licenseKey")), "name": held.get("name")}


def plan(
    place: Target, key: str, cluster_name: str | None, host_name: str | None, to_vcenter: bool
) -> Plan:
    entities = [place.find(CLUSTER, cluster_name).ref.id] if cluster_name and not host_name else []
    entities += [place.find(HOST, host_name).ref.id] if host_name else []
    entities += [place.batch.session.about["instanceUuid"]] if to_vcenter else []
    return _plan_key(place, key) + [
        change for one in entities for change in _plan_use(place, one, key)
    ]


def plan_for_host(host: Target, key: str) -> Plan:
    host.peek("name")
    return _plan_key(host, key) + _plan_use(host, host.ref.id, key)


def plan_removal(vcenter: Target, key: str) -> Plan:
    key = _spelt(key)
    if key not in by_key(vcenter):
        return []
    if users := [one for one, held in _assignments(vcenter).items() if held["licenseKey"] == key]:
        message = f"it is assigned to {len(users)} objects; give them another licence first"
        raise NeedsEarlierState(message, *(("licensed", user) for user in users))
    return removal(
        {"key": _masked(key)}, lambda: _manager(vcenter).write("RemoveLicense", licenseKey=key)
    )


def _plan_key(target: Target, key: str) -> Plan:
    key, manager = _spelt(key), _manager(target)
    if key in by_key(target):
        return []
    decoded = target.batch.shared(
        ("licence", key), lambda: target.query(manager.ref, "DecodeLicense", licenseKey=key)
    )
    _require_valid(decoded, key)

    def make() -> None:
        # Of many hosts that are to get the key, the first adds it.
        with target.batch.gate("licences"):
            if key not in by_key(target):
                _require_valid(manager.write("AddLicense", licenseKey=key), key)

    return creation({"key": _masked(key)}, make)


def _plan_use(target: Target, entity: str, key: str) -> Plan:
    key, assignments = _spelt(key), _assignments(target)
    current = assignments.get(entity, {}).get("licenseKey")

    def make() -> None:
        manager = _assignment_manager(target)
        assignments[entity] = target.write(
            "UpdateAssignedLicense", on=manager, entity=entity, licenseKey=key
        )

    old, new = ({"assigned": _masked(one)} for one in (current, key))
    return [] if current == key else [Change(old, new, make, (("licensed", entity),))]


def _assignments(target: Target) -> dict[str, dict[str, Any]]:
    def load() -> dict[str, dict[str, Any]]:
        found = target.query(_assignment_manager(target), "QueryAssignedLicenses")
        return {one["entityId"]: one["assignedLicense"] for one in found}

    return target.batch.shared("assigned licences", load)


def _manager(target: Target) -> Target:
    return target.service("licenseManager")


def _assignment_manager(target: Target) -> Any:
    if not (found := _manager(target).get("licenseAssignmentManager")):
        raise SalternError("only a vCenter assigns licences")
    return found


def _require_valid(info: dict[str, Any], key: str) -> None:
    """vSphere reports a bad key in a successful answer."""
    details = {entry["key"]: entry.get("value") for entry in info.get("properties", [])}
    if "diagnostic" in details:
        cause = str(details["diagnostic"]).replace(key, "the key")
        raise SalternError(f"vSphere does not take the licence key {_masked(key)}: {cause}")


def _spelt(key: str) -> str:
    return key.strip().upper()


def _masked(key: str | None) -> str | None:
    return key and f"...{key[-5:]}"
