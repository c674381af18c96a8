"""The commit at which a rollback holds base, whatever the remote has."""

import time
from pathlib import Path
from typing import NamedTuple

from saltern.common import disk
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError

FORMAT = 1


class Hold(NamedTuple):
    commit: str
    since: float
    reason: str


def file(site: Site) -> Path:
    """Beside the store, since a store that is lost is made again from the remote."""
    return site.envs / ".hold.json"


def read(site: Site) -> Hold | None:
    """A file that cannot be read holds base where it is."""
    try:
        record = disk.read_record(file(site), FORMAT)
        return Hold(**record) if record else None
    except (SalternError, OSError, TypeError):
        commit = site.deployed().get(BASE)
        return Hold(commit, time.time(), f"{file(site)} is damaged") if commit else None


def write(site: Site, hold: Hold | None) -> None:
    if hold:
        disk.write_record(file(site), FORMAT, hold._asdict())
    else:
        file(site).unlink(missing_ok=True)
