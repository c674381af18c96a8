"""Jobs as the hub sees them: their processes, and one return for each identity.

A job is one process. Only an identity with stock modules gets one to itself, from the pool.
"""

import contextlib
import inspect
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import salt.utils.args
import salt.utils.jid

from saltern.compat.hub import loop
from saltern.compat.hub.link import Link, NotAccepted, Priority, return_request
from saltern.compat.hub.runtime import SaltRuntime
from saltern.errors import SalternError
from saltern.identities.identity import Identity
from saltern.identities.job import policy
from saltern.identities.job.children import Child
from saltern.identities.job.synced_code import SyncedCode
from saltern.identities.job.worker import Worker, failure
from saltern.identities.parent.directory import Directory
from saltern.identities.parent.pillars import Pillars
from saltern.identities.parent.pool import Pool

log = logging.getLogger(__name__)

# How many identities tell a waiting `salt` command at once that they are still at work.
PROMPT_ANSWERS = 8
REMEMBERED_JOBS = 100
# But for test.ping, these reach no stock module, so all identities can run them in one process.
_NO_STOCK = ("config.", "grains.", "match.", "pillar.", "saltern.", "saltutil.", "test.")
_ENDED_EARLY = "The job's process ended early; see the proxy's log"
_SUMMARY = ("jid", "fun", "arg", "tgt", "tgt_type", "ret", "user", "schedule")


@dataclass(eq=False)
class Job:
    load: dict[str, Any]
    # Those whose return the master does not have yet.
    open: dict[str, Identity]
    # Those that the job's processes have not finished.
    running: set[str] = field(default_factory=set)
    children: dict[str, Child] = field(default_factory=dict)
    # Of a `find_job`: how many have said at once that the job is running.
    prompt_answers: int = 0

    def summary(self, minion_id: str) -> dict[str, Any]:
        known = {key: self.load[key] for key in _SUMMARY if key in self.load}
        child = self.children.get(minion_id)
        return {**known, "pid": child.pid if child else os.getpid()}


class Jobs:
    def __init__(self, link: Link, code: SyncedCode, pillars: Pillars, directory: Directory):
        self._link, self._code, self._pillars, self._directory = link, code, pillars, directory
        # What the hub answers itself, by the name of Salt's function.
        self.commands: dict[str, Any] = {}
        # Not by job id: 3008 publishes every part of a batch under the same one.
        self._jobs: list[Job] = []
        self._had: dict[str, set[str]] = {}
        self._state_runs: dict[str, Job] = {}
        self._progress = loop.locks.Condition()
        self.processes, self.pool = 0, Pool()

    @property
    def idle(self) -> bool:
        return not self._jobs and not self.processes and not self.pool.busy

    def of(self, minion_id: str) -> list[Job]:
        return [job for job in self._jobs if minion_id in job.open]

    def find(self, jid: object, minion_id: str) -> Job | None:
        return next((job for job in self.of(minion_id) if str(job.load["jid"]) == str(jid)), None)

    def start(self, load: dict[str, Any], identities: list[Identity]) -> None:
        identities = self._first_time(str(load["jid"]), identities)
        if not identities:
            return
        job = Job(load, {one.id: one for one in identities})
        self._jobs.append(job)
        if isinstance(load["fun"], str) and load["fun"] in self.commands:
            for identity in identities:
                loop.spawn(self._answer(job, identity))
        else:
            job.running.update(job.open)
            self._share_out(job)

    def kill(self, job: Job, minion_id: str) -> None:
        """End one identity's part. Like a killed minion job, it returns nothing."""
        self._finish(job, minion_id)
        self._close(job, minion_id)
        child = job.children.get(minion_id)
        if child and any(job.children.get(other) is child for other in job.running):
            child.cancel(minion_id)
        elif child:
            child.end()

    async def command(self, name: str, identity: Identity, args: Any, kwargs: Any) -> Any:
        given = {key: value for key, value in kwargs.items() if not key.startswith("__")}
        try:
            inspect.signature(self.commands[name]).bind(identity, *args, **given)
        except TypeError as error:
            raise SalternError(f"Passed invalid arguments to {name}: {error}") from None
        return await self.commands[name](identity, *args, **given)

    def _first_time(self, jid: str, identities: list[Identity]) -> list[Identity]:
        """As on a minion, a job that arrives twice runs once."""
        had = self._had.setdefault(jid, set())
        if len(self._had) > REMEMBERED_JOBS:
            del self._had[next(iter(self._had))]
        new = [one for one in identities if one.id not in had]
        had.update(one.id for one in new)
        return new

    async def _answer(self, job: Job, identity: Identity) -> None:
        name = job.load["fun"]
        try:
            if refusal := policy.blackout(name, identity.grains, identity.pillar):
                raise SalternError(refusal)
            args, kwargs = salt.utils.args.parse_input(job.load["arg"], condition=False)
            value = await self.command(name, identity, args, kwargs)
        except Exception as error:
            await self._deliver(job, identity.id, failure(f"ERROR: {error}"))
            return
        result = {"return": value, "retcode": 0, "success": True}
        if name != "saltutil.find_job":
            await self._deliver(job, identity.id, result)
        elif not value:
            await self._deliver(job, identity.id, result, Priority.JOB)
        elif job.prompt_answers < PROMPT_ANSWERS or job.load.get("tgt_type") != "list":
            job.prompt_answers += 1
            await self._deliver(job, identity.id, result, Priority.URGENT)
        else:
            # Every few seconds `salt` asks all who have not returned, and any one answer keeps
            # it waiting. A thousand would take the master's time from the job itself.
            def still_running() -> bool:
                return self.find(value["jid"], identity.id) is not None

            await self._deliver(job, identity.id, result, Priority.IDLE, still_running)

    def _share_out(self, job: Job) -> None:
        name, code = str(job.load["fun"]), self._code
        code.follow_sync()
        may_be_stock = name == "test.ping" or not name.startswith(_NO_STOCK)
        apart: list[Identity] = []
        together: list[Identity] = []
        for one in job.open.values():
            (apart if may_be_stock and self._has_stock(one) else together).append(one)
        if together:
            loop.spawn(self._run_together(job, together))

        async def run_apart(identity: Identity) -> None:
            await self._run(job, [identity], lambda: code.stock_runtime(identity.handle))

        if apart:
            loop.spawn(self.pool.each(apart, run_apart, code.settings.max_processes))

    def _has_stock(self, identity: Identity) -> bool:
        try:
            return self._code.stock_modules(identity.handle) is not None
        except Exception:
            return True  # Its own return will give the cause.

    async def _run_together(self, job: Job, identities: list[Identity]) -> None:
        while job.load["fun"] != "test.ping" and self.processes >= self._code.settings.max_jobs:
            await self._progress.wait()
        self.processes += 1
        await self._run(job, identities, lambda: self._code.runtime)
        self.processes -= 1
        self._progress.notify_all()

    async def _run(
        self, job: Job, identities: list[Identity], runtime: Callable[[], SaltRuntime]
    ) -> None:
        by_id = {one.id: one for one in identities if one.id in job.running}
        try:
            cause = await self._supervise(job, by_id, runtime()) if by_id else None
        except SalternError as error:
            cause = str(error)
        except Exception as error:
            log.exception("Job %s could not run", job.load["jid"])
            cause = f"The job could not run: {error}"
        for minion_id in job.running.intersection(by_id):
            result = failure(f"ERROR: {cause or _ENDED_EARLY}")
            if cause and job.load["fun"] == "test.ping":
                result["return"] = False
                self._directory.note_ping(minion_id, cause)
            self._on_result(job, minion_id, result, False)

    async def _supervise(
        self, job: Job, by_id: dict[str, Identity], runtime: SaltRuntime
    ) -> str | None:
        """Run one process to its end. Return the deadline that it missed, if it did."""
        code, settings, identities = self._code, self._code.settings, list(by_id.values())
        runtime.warm(job.load["fun"])
        child = Child(
            lambda line: Worker(code, runtime, job.load, identities, line).run(self.commands)
        )
        job.children.update(dict.fromkeys(by_id, child))
        if runtime is not code.runtime:
            limit = "connect_timeout" if job.load["fun"] == "test.ping" else "job_timeout"
            child.set_deadline(limit, getattr(settings, limit))
        try:
            while message := await child.receive():
                serial, verb, minion_id, *arguments = message
                if verb == "result":
                    self._on_result(job, minion_id, *arguments)
                elif verb == "provider_down":
                    self._directory.suspect(*arguments)
                elif verb == "pinged":
                    self._directory.note_ping(minion_id, *arguments)
                elif verb == "connecting" and job.load["fun"] != "test.ping":
                    seconds = settings.connect_timeout if arguments[0] else None
                    child.set_deadline("connect_timeout", seconds)
                elif serial:
                    loop.spawn(self._serve(job, child, serial, verb, by_id[minion_id], arguments))
        finally:
            child.end()
        return child.overdue

    async def _serve(
        self, job: Job, child: Child, serial: int, verb: str, identity: Identity, given: list[Any]
    ) -> None:
        """Do what a job's process asks in the name of one of its identities."""
        try:
            if verb == "request":
                value = await self._request(identity, *given)
            elif verb == "pillar":
                value = await self._pillars.of(identity)
            elif verb == "claim_states":
                value = await self._claim_states(job, identity.id, *given)
            else:
                value = await self.command(given[0], identity, *given[1:])
        except Exception as error:
            child.answer(serial, error=str(error) or type(error).__name__)
        else:
            child.answer(serial, value)

    async def _request(self, identity: Identity, load: dict[str, Any], raw: bool) -> Any:
        if load["cmd"] == "_pillar":
            return await self._pillars.fetch(identity, load)
        # All of a job's identities wait for a file.
        priority = Priority.RETURN if "file" in load["cmd"] else Priority.JOB
        return await self._link.send(identity.id, load, priority, raw=raw)

    async def _claim_states(self, job: Job, minion_id: str, queue: bool) -> list[str]:
        while minion_id in job.running:
            other = self._state_runs.setdefault(minion_id, job)
            if other is job:
                break
            if not queue:
                jid, pid = other.load["jid"], other.summary(minion_id)["pid"]
                return [
                    f'The function "{other.load["fun"]}" is running as PID {pid} and was '
                    f"started at {salt.utils.jid.jid_to_time(jid)} with jid {jid}"
                ]
            await self._progress.wait()
        return []

    def _on_result(self, job: Job, minion_id: str, result: dict[str, Any], changed: bool) -> None:
        async def follow_and_deliver() -> None:
            if changed:
                # The directory notes the cause. The change itself has been made.
                with contextlib.suppress(SalternError):
                    await self._directory.refresh(check_keys=False)
            await self._deliver(job, minion_id, result)

        if minion_id in job.running:
            self._finish(job, minion_id)
            loop.spawn(follow_and_deliver())

    async def _deliver(
        self,
        job: Job,
        minion_id: str,
        result: dict[str, Any],
        priority: Priority = Priority.RETURN,
        wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        identity, load = job.open[minion_id], return_request(job.load, minion_id, result)
        try:
            if job.load.get("return_job", True):
                await self._link.send(
                    minion_id, load, priority, wanted=lambda: not identity.removed and wanted()
                )
        except SalternError as error:
            log.warning("The return of job %s is lost: %s", job.load["jid"], error)
            if isinstance(error, NotAccepted):
                self._directory.refresh_soon()
        finally:
            self._close(job, minion_id)

    def _finish(self, job: Job, minion_id: str) -> None:
        job.running.discard(minion_id)
        if self._state_runs.get(minion_id) is job:
            del self._state_runs[minion_id]
            self._progress.notify_all()

    def _close(self, job: Job, minion_id: str) -> None:
        job.open.pop(minion_id, None)
        if not job.open and job in self._jobs:
            self._jobs.remove(job)
        if minion_id in self._directory.leaving:
            self._directory.refresh_soon()
