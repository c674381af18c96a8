"""Who has which role on an object."""

from typing import Any

from saltern.vsphere.jobs.changes import Plan, having, presence, removal
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.vcenter import roles


def listing(target: Target) -> list[dict[str, Any]]:
    """Those that are set on the object itself, and not those that it inherits."""
    return [
        {"principal": one["principal"], "group": one["group"], **_facts(target, one)}
        for one in _own(target)
    ]


def plan(
    target: Target, principal: str, role: str, group: bool | None, propagate: bool | None
) -> Plan:
    number, held = roles.require(target, role)["roleId"], _find(target, principal, group)

    def make(new: dict[str, Any]) -> None:
        permission = {
            "principal": held["principal"] if held else _spelt(principal),
            "group": held["group"] if held else bool(group),
            "roleId": number,
            "propagate": new.get("propagate", held["propagate"] if held else True),
        }
        _write(target, "SetEntityPermissions", permission=[permission])

    changes = presence(held and _facts(target, held), {"role": role, "propagate": propagate}, make)
    return having(changes, ("revoked", target.ref.id, held["principal"])) if held else changes


def plan_removal(target: Target, principal: str, group: bool | None) -> Plan:
    if not (held := _find(target, principal, group)):
        return []
    who = {"user": held["principal"], "isGroup": held["group"]}
    changes = removal(_facts(target, held), lambda: _write(target, "RemoveEntityPermission", **who))
    return having(changes, ("revoked", target.ref.id, held["principal"]))


def _own(target: Target) -> list[dict[str, Any]]:
    return target.peek("permission")[0] or []


def _find(target: Target, principal: str, group: bool | None) -> dict[str, Any] | None:
    """vCenter changes the case of a name."""
    named = (one for one in _own(target) if one["principal"].lower() == _spelt(principal).lower())
    return next((one for one in named if group in (None, one["group"])), None)


def _spelt(principal: str) -> str:
    """vCenter keeps user@domain with the domain first, and a backslash after it."""
    user, at, domain = principal.rpartition("@")
    return f"{domain}\\{user}" if at and "\\" not in principal else principal


def _facts(target: Target, permission: dict[str, Any]) -> dict[str, Any]:
    names = {role["roleId"]: name for name, role in roles.by_name(target).items()}
    return {"role": names.get(permission["roleId"]), "propagate": permission["propagate"]}


def _write(target: Target, method: str, **arguments: Any) -> None:
    # Not through `write`, after which every other object would have to read the roles anew.
    try:
        target.query(roles.manager(target).ref, method, entity=target.ref, **arguments)
    finally:
        target.refresh()
