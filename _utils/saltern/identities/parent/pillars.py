"""Each identity's pillar. Compiling is the master's dearest work, so it is done in idle time."""

import contextlib
import logging
from collections.abc import Callable, Iterable
from typing import Any

from saltern.compat.hub import loop
from saltern.compat.hub.link import Link, NotAccepted, Priority, pillar_request
from saltern.errors import SalternError
from saltern.identities.identity import Identity
from saltern.identities.job.synced_code import SyncedCode

log = logging.getLogger(__name__)

# Leaves the master's other workers to the rest of the estate.
IN_BACKGROUND = 2
RETRY_SECONDS = 30


class Pillars:
    def __init__(self, link: Link, code: SyncedCode, on_compiled: Callable[[Identity], None]):
        self._link, self._code, self._on_compiled = link, code, on_compiled
        self._wanted: dict[str, Identity] = {}
        self._compiling = 0
        self._under_way: list[Identity] = []
        self._ended = loop.locks.Condition()

    @property
    def backlog(self) -> int:
        return len(self._wanted) + len(self._under_way)

    def want(self, identities: Iterable[Identity]) -> None:
        """Compile these pillars when there is time."""
        self._wanted.update((identity.id, identity) for identity in identities)
        while self._wanted and self._compiling < IN_BACKGROUND:
            self._compiling += 1
            loop.spawn(self._work_off())

    def drop(self, minion_id: str) -> None:
        self._wanted.pop(minion_id, None)

    async def of(self, identity: Identity) -> dict[str, Any]:
        """The pillar that the identity holds, compiled now if it has none."""
        while identity.pillar is None and identity in self._under_way:
            await self._ended.wait()
        return await self.compile(identity) if identity.pillar is None else identity.pillar

    async def await_all(self, identities: Iterable[Identity]) -> None:
        """Return when each has a pillar, or has failed to get one."""

        async def one(identity: Identity) -> None:
            with contextlib.suppress(SalternError):
                await self.of(identity)

        await loop.gen.multi([one(identity) for identity in identities if identity.pillar is None])

    async def compile(
        self, identity: Identity, priority: Priority = Priority.JOB, *, clean_cache: bool = False
    ) -> dict[str, Any]:
        """Have the master compile the pillar, and keep it."""
        load = pillar_request(self._code.opts, clean_cache)
        self.drop(identity.id)
        self._under_way.append(identity)
        try:
            # If the grains change meanwhile, the master has just cached the old ones.
            while load.get("grains") is not identity.grains:
                load["grains"] = identity.grains
                pillar = await self.fetch(identity, load, priority)
        except NotAccepted:
            raise
        except SalternError:
            loop.spawn(self._want_later(identity))
            raise
        finally:
            self._under_way.remove(identity)
            self._ended.notify_all()
        identity.pillar = pillar
        self.drop(identity.id)
        self._on_compiled(identity)
        return pillar

    async def fetch(
        self, identity: Identity, load: dict[str, Any], priority: Priority = Priority.JOB
    ) -> dict[str, Any]:
        """Make a pillar request. Every one goes through here, to lose the parent's secrets."""
        pillar = await self._link.send(
            identity.id, load, priority, wanted=lambda: not identity.removed
        )
        if pillar is None:
            raise SalternError(f"{identity.id} has been removed")
        secret = () if identity.is_parent else self._code.secret_keys
        return {key: value for key, value in pillar.items() if key not in secret}

    async def _want_later(self, identity: Identity) -> None:
        await loop.sleep(RETRY_SECONDS)
        if identity.pillar is None and not identity.removed:
            self.want([identity])

    async def _work_off(self) -> None:
        try:
            while self._wanted:
                identity = self._wanted.pop(next(iter(self._wanted)))
                try:
                    await self.compile(identity, Priority.IDLE)
                except SalternError as error:
                    log.warning("%s", error)
        finally:
            self._compiling -= 1
