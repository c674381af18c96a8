"""The functions that the hub answers itself, because only it knows its jobs and identities."""

import fnmatch
import inspect
from typing import TYPE_CHECKING, Any

from saltern.errors import SalternError
from saltern.identities.identity import Identity
from saltern.platforms import Minion, refusal_message

if TYPE_CHECKING:
    from saltern.identities.hub import Hub

NAMES = {
    "identities.status": "status",
    "saltutil.find_job": "find_job",
    "saltutil.is_running": "is_running",
    "saltutil.kill_all_jobs": "kill_all_jobs",
    "saltutil.kill_job": "kill_job",
    "saltutil.pillar_refresh": "refresh_pillar",
    "saltutil.refresh_grains": "refresh_grains",
    "saltutil.refresh_identities": "refresh_identities",
    "saltutil.refresh_modules": "refresh_modules",
    "saltutil.refresh_pillar": "refresh_pillar",
    "saltutil.running": "running",
    "saltutil.term_all_jobs": "kill_all_jobs",
    "saltutil.term_job": "kill_job",
}


class Commands:
    """Each takes the identity, and then the arguments of Salt's function of that name."""

    def __init__(self, hub: "Hub") -> None:
        self._hub = hub

    async def call(self, name: str, identity: Identity, args: Any, kwargs: dict[str, Any]) -> Any:
        command = getattr(self, NAMES[name])
        given = {key: value for key, value in kwargs.items() if not key.startswith("__")}
        try:
            inspect.signature(command).bind(identity, *args, **given)
        except TypeError as error:
            raise SalternError(f"Passed invalid arguments to {name}: {error}") from None
        return await command(identity, *args, **given)

    async def running(self, identity: Identity) -> list[dict[str, Any]]:
        jobs = self._hub.jobs.of(identity.id)
        return [job.summary() for job in jobs if job.load["fun"] != "saltutil.running"]

    async def is_running(self, identity: Identity, fun: str) -> list[dict[str, Any]]:
        return [
            job for job in await self.running(identity) if fnmatch.fnmatch(str(job["fun"]), fun)
        ]

    async def find_job(self, identity: Identity, jid: object) -> dict[str, Any]:
        job = self._hub.jobs.find(jid, identity.id)
        return job.summary() if job else {}

    async def kill_job(self, identity: Identity, jid: object) -> str:
        job = self._hub.jobs.find(jid, identity.id)
        if job is None or identity.id not in job.running:
            return ""
        self._hub.jobs.kill(job, identity.id)
        return f"Signal 9 sent to job {jid} at pid {job.summary()['pid']}"

    async def kill_all_jobs(self, identity: Identity) -> list[str]:
        jobs = [job for job in self._hub.jobs.of(identity.id) if identity.id in job.running]
        return [await self.kill_job(identity, job.load["jid"]) for job in jobs]

    async def refresh_pillar(
        self, identity: Identity, wait: bool = True, timeout: int = 30, clean_cache: bool = True
    ) -> bool:
        await self._hub.pillars.compile(identity, clean_cache=clean_cache)
        return True

    async def refresh_grains(self, identity: Identity, **_: Any) -> bool:
        await self._hub.directory.refresh(check_keys=False)
        return True

    async def refresh_modules(self, identity: Identity, **_: Any) -> bool:
        self._hub.workshop.follow_sync()
        return True

    async def refresh_identities(
        self, identity: Identity, confirm: object = False
    ) -> dict[str, Any]:
        _require_parent(identity, "saltutil.refresh_identities")
        if not isinstance(confirm, bool):
            raise SalternError("confirm must be True or False")
        hub = self._hub
        report = await hub.directory.refresh(confirm=confirm)
        renewed = map(hub.directory.identities.get, (*report["added"], *report["changed"]))
        await hub.await_pillars([one for one in renewed if one])
        return report

    async def status(self, identity: Identity) -> dict[str, Any]:
        _require_parent(identity, "identities.status")
        hub, directory = self._hub, self._hub.directory
        return {
            "identities": len(directory.identities),
            "last_discovery": directory.last_discovery,
            "refused": directory.refused,
            "unconfirmed": sorted(directory.unconfirmed),
            "errors": directory.errors,
            "pillars_pending": hub.pillars.backlog,
            "jobs": hub.jobs.processes,
            "pid": hub.pid,
        }


def _require_parent(identity: Identity, name: str) -> None:
    """An identity must not learn of the others."""
    if not identity.is_parent:
        platform = Minion(identity.grains).platform
        raise SalternError(refusal_message(name, [identity.grains["identity_parent"]], platform))
