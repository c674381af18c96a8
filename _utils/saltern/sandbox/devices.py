"""Dummy devices in the sandbox, as identities of its own minion."""

from typing import Any

from saltern.common import disk
from saltern.errors import SalternError
from saltern.sandbox import supervisor
from saltern.sandbox.folder import MINION, Sandbox

FORMAT = 1
START_SECONDS = 300


def count(sandbox: Sandbox) -> int:
    """How many devices the sandbox was last given."""
    return disk.read_record(sandbox.root / "devices.json", FORMAT).get("count", 0)


def prepare(sandbox: Sandbox, number: int) -> list[Any]:
    """Before the sandbox starts: the minion's engines for that many devices."""
    disk.write_record(sandbox.root / "devices.json", FORMAT, {"count": number})
    devices = {f"device{one + 1}": {"proxytype": "dummy"} for one in range(number)}
    return [{"identities": {"proxytype": "devices", "devices": devices}}] if number else []


def start(sandbox: Sandbox) -> None:
    """Return when the devices answer. There may be fewer than the last time."""

    def is_refreshed() -> bool:
        done = sandbox.run("salt", MINION, "saltutil.refresh_identities", "confirm=True")
        return done.returncode == 0 and "added" in done.stdout

    # After the first sync from the master the hub would restart by itself, and miss a job.
    (sandbox.daemons / f"{supervisor.MINION}.restart").touch()
    with supervisor.undisturbed(sandbox):
        if not (
            supervisor.wait_for(is_refreshed, START_SECONDS) and sandbox.answers(f"{MINION}.*")
        ):
            raise SalternError(f"the devices do not answer: see {sandbox.logs}")
