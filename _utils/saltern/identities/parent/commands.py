"""The functions that the hub answers itself, because only it knows its jobs and identities."""

import fnmatch
import inspect
import os
from dataclasses import dataclass
from typing import Any

from saltern.errors import SalternError
from saltern.identities.identity import Identity
from saltern.identities.job.synced_code import SyncedCode
from saltern.identities.parent.directory import Directory
from saltern.identities.parent.jobs import Jobs
from saltern.identities.parent.pillars import Pillars
from saltern.platforms import Minion, refusal_message


@dataclass
class Commands:
    """Each takes the identity, and then the arguments of Salt's function of that name."""

    code: SyncedCode
    pillars: Pillars
    directory: Directory
    jobs: Jobs

    def by_name(self) -> dict[str, Any]:
        methods = dict(inspect.getmembers(self, inspect.iscoroutinefunction))
        status = {"identities.status": methods.pop("status")}
        return status | {f"saltutil.{name}": method for name, method in methods.items()}

    async def running(self, identity: Identity) -> list[dict[str, Any]]:
        jobs = self.jobs.of(identity.id)
        return [one.summary(identity.id) for one in jobs if one.load["fun"] != "saltutil.running"]

    async def is_running(self, identity: Identity, fun: str) -> list[dict[str, Any]]:
        return [
            job for job in await self.running(identity) if fnmatch.fnmatch(str(job["fun"]), fun)
        ]

    async def find_job(self, identity: Identity, jid: object) -> dict[str, Any]:
        job = self.jobs.find(jid, identity.id)
        return job.summary(identity.id) if job else {}

    async def kill_job(self, identity: Identity, jid: object) -> str:
        job = self.jobs.find(jid, identity.id)
        if job is None or identity.id not in job.running:
            return ""
        self.jobs.kill(job, identity.id)
        return f"Signal 9 sent to job {jid} at pid {job.summary(identity.id)['pid']}"

    async def kill_all_jobs(self, identity: Identity) -> list[str]:
        jobs = [job for job in self.jobs.of(identity.id) if identity.id in job.running]
        return [await self.kill_job(identity, job.load["jid"]) for job in jobs]

    async def refresh_pillar(
        self, identity: Identity, wait: bool = True, timeout: int = 30, clean_cache: bool = True
    ) -> bool:
        await self.pillars.compile(identity, clean_cache=clean_cache)
        return True

    pillar_refresh, term_job, term_all_jobs = refresh_pillar, kill_job, kill_all_jobs

    async def refresh_grains(self, identity: Identity, **_: Any) -> bool:
        self.directory.device_grains.read_again(identity.handle)
        await self.directory.refresh(check_keys=False)
        return True

    async def refresh_modules(self, identity: Identity, **_: Any) -> bool:
        self.code.follow_sync()
        return True

    async def refresh_identities(
        self, identity: Identity, confirm: object = False
    ) -> dict[str, Any]:
        _require_parent(identity, "saltutil.refresh_identities")
        if not isinstance(confirm, bool):
            raise SalternError("confirm must be True or False")
        report = await self.directory.refresh(confirm=confirm)
        renewed = map(self.directory.identities.get, (*report["added"], *report["changed"]))
        await self.pillars.await_all(filter(None, renewed))
        return report

    async def status(self, identity: Identity) -> dict[str, Any]:
        _require_parent(identity, "identities.status")
        directory = self.directory
        return {
            "identities": len(directory.identities),
            "last_discovery": directory.last_discovery,
            "refused": directory.refused,
            "unconfirmed": sorted(directory.unconfirmed),
            "errors": directory.errors | directory.failed,
            "unreachable": directory.unreachable,
            "pillars_pending": self.pillars.backlog,
            "jobs": self.jobs.processes + self.jobs.pool.busy,
            "pid": os.getpid(),
        }


def _require_parent(identity: Identity, name: str) -> None:
    """An identity must not learn of the others."""
    if not identity.is_parent:
        platform = Minion(identity.grains).platform
        raise SalternError(refusal_message(name, [identity.grains["identity_parent"]], platform))
