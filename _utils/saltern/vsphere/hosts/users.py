"""A host's local users."""

import hashlib
from pathlib import Path
from typing import Any

from saltern.common import disk
from saltern.errors import SalternError
from saltern.vsphere.client.session import digest
from saltern.vsphere.jobs.changes import NeedsEarlierState, Plan, differences, having, removal
from saltern.vsphere.jobs.target import CONNECTION, Target

_FORMAT = 1
_BUILT_IN = ("dcui", "vpxuser")


def find(host: Target, name: str | None = None) -> dict[str, dict[str, Any]]:
    host.get(CONNECTION)
    found = host.query(
        host.manager("userDirectory"),
        "RetrieveUserGroups",
        searchStr=name or "",
        exactMatch=bool(name),
        findUsers=True,
        findGroups=False,
    )
    return {
        user["principal"]: {
            "description": user.get("fullName", ""),
            "group": user["group"],
            "user_id": user.get("id"),
            "shell_access": user.get("shellAccess"),
        }
        for user in found
    }


def write(
    host: Target, method: str, name: str, password: str | None, description: str | None
) -> None:
    host.get(CONNECTION)
    if method == "UpdateUser" and description is None:
        # The reference does not promise that a description which is left out stays.
        description = find(host, name).get(name, {}).get("description") or None
    account = {"id": name, "password": password, "description": description}
    host.write(method, on="accountManager", user=account)
    if password is not None:
        file = _password_file(host, name)
        disk.write_record(file, _FORMAT, {"digest": digest(file.name, password)})


def plan(host: Target, name: str, password: str, description: str | None, create: bool) -> Plan:
    if not password:
        raise SalternError("password is empty")
    current = find(host, name).get(name)
    if current is None and not create:
        raise NeedsEarlierState(f"it has no user {name!r}", ("user", host.ref.id, name))
    # vSphere shows no password, and a trial login could lock the account. So we compare with
    # a hash of the one that this minion set last.
    file = _password_file(host, name)
    last_set = current and disk.read_record(file, _FORMAT).get("digest")
    is_set = last_set == digest(file.name, password)

    def make(new: dict[str, Any]) -> None:
        method = "UpdateUser" if current else "CreateUser"
        write(host, method, name, password if "password" in new else None, description)

    old = {"present": bool(current), **(current or {}), "password": current and "(unknown)"}
    wanted = {"present": True, "description": description, "password": None if is_set else "(set)"}
    return having(differences(old, wanted, make), ("user", host.ref.id, name))


def plan_removal(host: Target, name: str) -> Plan:
    current = find(host, name).get(name)
    if current and name in _BUILT_IN:
        raise SalternError(f"ESXi needs the user {name!r}")

    def make() -> None:
        host.write("RemoveUser", on="accountManager", userName=name)
        _password_file(host, name).unlink(missing_ok=True)

    return removal(current, make) if current else []


def _password_file(host: Target, name: str) -> Path:
    session = host.batch.session
    key = "\0".join((session.login.host, str(session.login.port), host.ref.id, name))
    return session.folder / f"password-{hashlib.sha256(key.encode()).hexdigest()[:40]}.json"
