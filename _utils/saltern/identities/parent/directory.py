"""Which identities there are: from discovery, by way of the master's consent."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from saltern.common import disk
from saltern.compat.hub import loop
from saltern.compat.hub.link import Link, NotAccepted, Priority, event_request
from saltern.errors import SalternError
from saltern.identities.identity import Identity, grains_of
from saltern.identities.job.synced_code import SyncedCode
from saltern.identities.master import trust
from saltern.identities.parent import roster
from saltern.identities.parent.pillars import Pillars
from saltern.identities.parent.roster import Roster
from saltern.identities.provider import Inventory

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 4, 60


@dataclass
class _Round:
    """One refresh, shared by all who asked for it before it began."""

    confirm: bool = False
    check_keys: bool = False
    done: Any = field(default_factory=loop.locks.Event)
    outcome: dict[str, Any] | str = "The refresh failed; see the log"


class Directory:
    def __init__(self, link: Link, code: SyncedCode, pillars: Pillars, parent: Identity) -> None:
        self._link, self._code, self._pillars, self._parent = link, code, pillars, parent
        self.is_busy: Callable[[str], object] = lambda _: False
        self.answers_for_parent = False
        # Beside the keys, not in the cache: an id decides who gets which pillar.
        self._path = Path(code.opts["pki_dir"], f"identities_{parent.id}.json")
        self.identities: dict[str, Identity] = {}
        self.refused: dict[str, str] = {}
        self.errors: dict[str, str] = {}
        self.last_discovery: str | None = None
        # Gone from the inventory, but kept: until the loss is confirmed, or their job has ended.
        self.unconfirmed: set[str] = set()
        self.leaving: set[str] = set()
        self._losses = roster.LossWatch()
        self._owned: set[str] = set()
        self._next: _Round | None = None
        self._refreshing, self._wanted = loop.locks.Lock(), loop.locks.Event()
        self.refresh_soon = self._wanted.set

    async def keep_fresh(self, on_round: Callable[[], None]) -> None:
        retry: float = FIRST_RETRY_SECONDS
        while True:
            self._wanted.clear()
            try:
                await self.refresh()
            except SalternError:
                pause, retry = retry, min(2 * retry, LAST_RETRY_SECONDS)
            else:
                pause, retry = math.inf, FIRST_RETRY_SECONDS
            on_round()
            await loop.wait(self._wanted, min(pause, self._code.settings.refresh_interval))

    def suspect(self, cause: str) -> None:
        """A ping failed. Discovery will now be tried often, and clears this when it works."""
        if "discovery" not in self.errors:
            self.errors["discovery"] = cause
            self.refresh_soon()

    async def refresh(self, *, confirm: bool = False, check_keys: bool = True) -> dict[str, Any]:
        """Follow the inventory as it is from now on. Return what changed."""
        if self._next is None:
            self._next = _Round()
            loop.spawn(self._run(self._next))
        shared = self._next
        shared.confirm |= confirm
        shared.check_keys |= check_keys
        await shared.done.wait()
        if isinstance(shared.outcome, str):
            raise SalternError(shared.outcome)
        return shared.outcome

    async def _run(self, shared: _Round) -> None:
        async with self._refreshing:
            self._next = None
            try:
                shared.outcome = await self._follow(shared)
            except SalternError as error:
                shared.outcome = str(error)
            finally:
                shared.done.set()

    async def _follow(self, shared: _Round) -> dict[str, Any]:
        try:
            with self._noting("discovery"):
                inventory = await self._code.discover()
        except SalternError:
            if not self.identities:
                # After a restart in an outage, the known identities can at least say so.
                with contextlib.suppress(SalternError), self._noting("keys"):
                    await self._enrol(Roster.read(self._path), set(), check_keys=True)
            raise
        self.last_discovery = datetime.now(timezone.utc).isoformat(timespec="seconds")
        with self._noting("keys"):
            owned = self._owned
            report = await self._enrol(*self._decide(inventory, shared), shared.check_keys)
            if self._owned - owned - self.identities.keys() - self.refused.keys():
                # The master holds keys that the roster has never heard of.
                again = await self._enrol(*self._decide(inventory, shared), check_keys=False)
                report["removed"] += again["removed"]
        notes = {"refused": self.refused, "unconfirmed": sorted(self.unconfirmed)}
        return report | {name: value for name, value in notes.items() if value}

    def _decide(self, inventory: Inventory, shared: _Round) -> tuple[Roster, set[str]]:
        """The new roster, and the ids whose keys are to go."""
        prefix = f"{self._parent.id}."
        # With several masters, their hubs share the roster and so agree on the ids.
        with disk.locked(self._path.with_suffix(".lock")):
            before = Roster.read(self._path).members
            found = roster.assign(inventory.members, before)
            known = {prefix + name for name in before} | self._owned
            present = {prefix + name for name in found}
            missing = known - present
            wait = 0 if shared.confirm else self._code.settings.confirm_after
            doubted = self._losses.doubts(known, present, time.monotonic(), wait)
            self.unconfirmed = missing if doubted else set()
            self.leaving = {one for one in missing - self.unconfirmed if self.is_busy(one)}
            stay = self.unconfirmed | self.leaving
            kept = {name: member for name, member in before.items() if prefix + name in stay}
            after = Roster(kept | found, inventory.grains)
            after.write(self._path)
        return after, missing - stay

    async def _enrol(self, wanted: Roster, remove: set[str], check_keys: bool) -> dict[str, Any]:
        parent = self._parent.id
        members = {f"{parent}.{name}": member for name, member in wanted.members.items()}
        grains = {one: grains_of(one, parent, member.grains) for one, member in members.items()}
        new = [one for one in members if one not in self.identities]
        changed = [
            one.id
            for one in self.identities.values()
            if one.id in members
            and (one.grains, one.handle) != (grains[one.id], members[one.id].handle)
        ]
        restored: Collection[str] = ()
        # First, for one that signed in after its key had gone would leave a pending key.
        self._drop(remove)
        if check_keys or remove or changed or set(new) - self.refused.keys():
            fresh = {one: grains[one] for one in (*new, *changed)}
            restored = await self._ask_master(list(members), remove, fresh)
        added = [one for one in new if one not in self.refused]
        changed = [one for one in changed if one not in self.refused]
        removed = remove | {
            one for one in self.identities if one not in members or one in self.refused
        }
        self._drop(removed)
        for one in (*added, *changed):
            identity = self.identities.setdefault(one, Identity(one, "", {}))
            identity.handle, identity.grains = members[one].handle, grains[one]
            identity.pillar = None
        for one in added:
            loop.spawn(self.announce(one))
        # A key that someone deleted has come back, but its cached grains have not.
        self._pillars.want(self.identities[one] for one in (*added, *changed, *restored))
        self._follow_parent(wanted.grains)
        return {"added": sorted(added), "removed": sorted(removed), "changed": sorted(changed)}

    def _drop(self, ids: Collection[str]) -> None:
        for one in ids:
            if identity := self.identities.pop(one, None):
                identity.removed = True
            self._pillars.drop(one)
            self._link.forget(one)

    def _follow_parent(self, provided: dict[str, Any]) -> None:
        parent = self._parent
        if self.answers_for_parent:
            grains = grains_of(parent.id, parent.id, provided) if provided else parent.grains
            if grains != parent.grains or parent.pillar is None:
                parent.grains, parent.pillar = grains, None
                self._pillars.want([parent])

    async def _ask_master(
        self, ids: list[str], remove: set[str], grains: dict[str, Any]
    ) -> list[str]:
        """Have keys accepted and removed. Return the ids whose keys are new."""
        try:
            reply = await self._link.call_runner(
                trust.RUNNER, ids=ids, remove=sorted(remove), grains=grains
            )
        except NotAccepted:
            # Each would sign in at its next job, and fill the master's list of pending keys.
            self._drop(list(self.identities))
            raise
        if not reply:
            self._drop(list(self.identities))
            raise SalternError(
                f"The master does not trust {self._parent.id} with identities. "
                "Add it to the master's pillar salt:master:identity_parents."
            )
        if not isinstance(reply, dict) or "owned" not in reply:
            cause = reply.get("error", reply) if isinstance(reply, dict) else reply
            raise SalternError(f"The master refused the identities: {str(cause).strip()[-1000:]}")
        self._owned, self.refused = set(reply["owned"]), reply["refused"]
        return reply["accepted"]

    async def announce(self, minion_id: str) -> None:
        """Fire a minion's start event. This also signs it in before its first job."""
        text = f"Minion {minion_id} started at {time.asctime()}"
        load = event_request(f"salt/minion/{minion_id}/start", text)

        def is_live() -> bool:
            return minion_id == self._parent.id or minion_id in self.identities

        try:
            await self._link.send(minion_id, load, Priority.IDLE, wanted=is_live)
        except SalternError as error:
            log.warning("%s", error)

    @contextlib.contextmanager
    def _noting(self, step: str) -> Iterator[None]:
        """Keep a step's error for the status, until the step succeeds."""
        try:
            yield
        except (SalternError, OSError) as error:
            if self.errors.get(step) != str(error):
                log.error("Identities of %s: %s", self._parent.id, error)
            self.errors[step] = str(error)
            raise SalternError(str(error)) from None
        self.errors.pop(step, None)
