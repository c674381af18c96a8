"""The roles of a vCenter, or of a host that is logged in to directly."""

from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import arguments
from saltern.vsphere.jobs.changes import NeedsEarlierState, Plan, having, presence, removal
from saltern.vsphere.jobs.target import Target

# vSphere adds these to every role.
_ALWAYS = {"System.Anonymous", "System.Read", "System.View"}


def by_name(server: Target) -> dict[str, dict[str, Any]]:
    return {role["name"]: role for role in manager(server).get("roleList") or []}


def manager(server: Target) -> Target:
    return server.service("authorizationManager")


def require(server: Target, name: str) -> dict[str, Any]:
    return arguments.pick(by_name(server), name, "There is no role", _effect(server, name))


def facts(server: Target, name: str) -> dict[str, Any]:
    if not (role := by_name(server).get(name)):
        return {}
    return {
        "role_id": role["roleId"],
        "role_name": name,
        "privilege_ids": role.get("privilege", []),
    }


def plan(server: Target, name: str, privileges: list[str], *, may_change: bool = True) -> Plan:
    role, authority = by_name(server).get(name), manager(server)
    wanted = sorted(set(privileges) - _ALWAYS)

    def make(_: dict[str, Any]) -> None:
        if role:
            # An empty list would mean that they stay as they are.
            given = [*wanted, *sorted(_ALWAYS)]
            authority.write(
                "UpdateAuthorizationRole", roleId=role["roleId"], newName=name, privIds=given
            )
        else:
            authority.write("AddAuthorizationRole", name=name, privIds=wanted)

    current = role and {"privilege_ids": sorted(set(role.get("privilege", [])) - _ALWAYS)}
    changes = presence(current, {"privilege_ids": wanted}, make)
    if changes:
        if role and not may_change:
            raise SalternError("there is such a role, with other privileges; see update_role")
        _require_own(role)
        # The administrator's role has them all.
        known = {
            one: None for each in by_name(server).values() for one in each.get("privilege", [])
        }
        for privilege in wanted:
            arguments.pick(known, privilege, "There is no privilege")
    return having(changes, _effect(server, name))


def plan_removal(server: Target, name: str, force: bool) -> Plan:
    if not (role := by_name(server).get(name)):
        return []
    _require_own(role)
    authority, number = manager(server), role["roleId"]
    if not force and (
        uses := server.query(authority.ref, "RetrieveRolePermissions", roleId=number)
    ):
        raise NeedsEarlierState(
            f"{len(uses)} permissions give this role; remove them, or pass force=True",
            *(("revoked", use["entity"].id, use["principal"]) for use in uses),
        )
    return removal(
        {}, lambda: authority.write("RemoveAuthorizationRole", roleId=number, failIfUsed=not force)
    )


def _effect(server: Target, name: str) -> tuple[str, ...]:
    return "role", server.batch.session.login.host, name


def _require_own(role: dict[str, Any] | None) -> None:
    if role and role["system"]:
        raise SalternError("it is one of vSphere's own roles, which cannot be changed")
