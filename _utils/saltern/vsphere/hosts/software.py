"""A host's installed packages, their acceptance level, and the backup of its configuration."""

import re
from typing import Any, Literal
from urllib.parse import quote

from salt.utils.atomicfile import atomic_open

from saltern.errors import SalternError
from saltern.vsphere.client import files
from saltern.vsphere.jobs.changes import Plan, step
from saltern.vsphere.jobs.target import CONNECTION, Target

Level = Literal["vmware_certified", "vmware_accepted", "partner", "community"]

# From the strictest on.
_LEVELS = ("vmware_certified", "vmware_accepted", "partner", "community")
_PACKAGE = {
    "version": "version",
    "vendor": "vendor",
    "summary": "summary",
    "description": "description",
    "acceptance_level": "acceptanceLevel",
    "maintenance_mode_required": "maintenanceModeRequired",
    "creation_date": "creationDate",
}


def packages(host: Target, name: str | None = None) -> dict[str, dict[str, Any]]:
    return {
        package["name"]: {ours: package.get(theirs) for ours, theirs in _PACKAGE.items()}
        for package in _ask(host, "fetchSoftwarePackages")
        if name in (None, package["name"])
    }


def acceptance_level(host: Target) -> str:
    return _ask(host, "HostImageConfigGetAcceptance")


def plan_acceptance_level(host: Target, level: str) -> Plan:
    def make() -> None:
        host.write(
            "UpdateHostImageAcceptanceLevel", on="imageConfigManager", newAcceptanceLevel=level
        )

    changes = step("acceptance_level", acceptance_level(host), level, make)
    if changes:
        looser = _LEVELS[_LEVELS.index(level) + 1 :]
        if below := [
            name for name, one in packages(host).items() if one["acceptance_level"] in looser
        ]:
            raise SalternError(f"these packages are below that level: {', '.join(below)}")
    return changes


def back_up(host: Target) -> dict[str, str]:
    """The bundle holds password hashes and keys, so its folder is for the minion's user alone."""
    session, summary = host.batch.session, host.get("summary.config")
    url = host.write("BackupFirmwareConfiguration", on="firmwareSystem")
    if session.about["apiType"] == "VirtualCenter":
        # The host does not know its own name, and the file is on the host.
        name = f"[{host.name}]" if ":" in host.name else host.name
        url = re.sub(r"(?<=://)\*", lambda _: f"{name}:{summary['port']}", url)
    bundle = files.download(session, url, files.pin_of(summary))
    file = session.folder / "backups" / f"configBundle-{quote(host.name, safe='')}.tgz"
    try:
        file.parent.mkdir(mode=0o700, exist_ok=True)
        with atomic_open(str(file), "wb") as stream:
            stream.write(bundle)
    except OSError as error:
        raise SalternError(f"cannot write {file}: {error.strerror}") from None
    return {"file_name": str(file)}


def _ask(host: Target, method: str) -> Any:
    host.get(CONNECTION)
    return host.query(host.manager("imageConfigManager"), method)
