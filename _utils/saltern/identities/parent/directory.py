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
from saltern.identities.parent.device_grains import DeviceGrains
from saltern.identities.parent.pillars import Pillars
from saltern.identities.parent.roster import Roster
from saltern.identities.provider import Inventory, Member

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
        # What the last discovery could not list, and who failed their last ping.
        self.failed: dict[str, str] = {}
        self.unreachable: dict[str, str] = {}
        self.device_grains = DeviceGrains(code)
        self.last_discovery: str | None = None
        # Gone from the inventory, but kept: until the loss is confirmed, or their job has ended.
        self.unconfirmed: set[str] = set()
        self.leaving: set[str] = set()
        self._losses = roster.LossWatch()
        self._owned: set[str] = set()
        # The master's word on which member is the VM of which native minion, by handle.
        self._natives: dict[str, str] = {}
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

    def note_ping(self, minion_id: str, cause: str | None) -> None:
        self.unreachable.pop(minion_id, None)
        if cause and minion_id in self.identities:
            self.unreachable[minion_id] = cause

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

    async def vouch(self, **request: Any) -> bool:
        """Pass a job's request about a native minion on to the master."""
        reply = await self._link.call_runner(trust.VOUCH, **request)
        if not reply:
            raise SalternError(
                f"The master lets {self._parent.id} vouch for no minion. List the ids that it may "
                f"in the master's pillar salt:master:identity_parents:{self._parent.id}:minions"
            )
        if not isinstance(reply, dict) or "accepted" not in reply:
            raise SalternError(_cause(reply))
        self._natives = reply["natives"]
        return reply["accepted"]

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
                inventory = await self.device_grains.add_to(await self._code.discover())
        except SalternError:
            if not self.identities:
                # After a restart in an outage, the known identities can at least say so.
                with contextlib.suppress(SalternError), self._noting("keys"):
                    stored = Roster.read(self._path)
                    await self._enrol(Roster(self._own(stored), stored.grains), set(), True)
            raise
        failed = {f"discovery of {handle}": why for handle, why in inventory.failed.items()}
        for step in failed.keys() - self.failed.keys():
            log.error("Identities of %s: %s: %s", self._parent.id, step, failed[step])
        self.failed = failed
        self.last_discovery = datetime.now(timezone.utc).isoformat(timespec="seconds")
        with self._noting("keys"):
            if not self._code.entry.is_alone:
                # The other providers have changed the master's list since.
                self._owned = set()
            owned, natives = self._owned, self._natives
            report = await self._enrol(*self._decide(inventory, shared), shared.check_keys)
            # The master may hold keys that the roster has never heard of.
            strays = self._owned - owned - self.identities.keys() - self.refused.keys()
            if strays or self._natives != natives:
                again = await self._enrol(*self._decide(inventory, shared), check_keys=False)
                report["removed"] += again["removed"]
                changed = {*report["changed"], *again["changed"]} - {*report["added"]}
                report["changed"] = sorted(changed)
        notes = {"refused": self.refused, "unconfirmed": sorted(self.unconfirmed)}
        notes["errors"] = failed
        return report | {name: value for name, value in notes.items() if value}

    def _own(self, stored: Roster) -> dict[str, Member]:
        entry = self._code.entry
        return stored.members if entry.is_alone else stored.of([entry.name])

    def _decide(self, inventory: Inventory, shared: _Round) -> tuple[Roster, set[str]]:
        """This provider's part of the new roster, and the ids whose keys are to go."""
        entry, prefix = self._code.entry, f"{self._parent.id}."
        # The hubs of several masters or providers share the roster, and so agree on the ids.
        with disk.locked(self._path.with_suffix(".lock")):
            stored = Roster.read(self._path)
            others = stored.of(set(entry.names) - {entry.name})
            free = {name: one for name, one in stored.members.items() if name not in others}
            own = self._own(stored)
            unlisted = [one for one in own.values() if _is_within(one.handle, inventory.failed)]
            found = roster.assign([*unlisted, *inventory.members], free, others)
            present = set(found)
            owned = {one.removeprefix(prefix) for one in self._owned} - others.keys()
            known = {*own, *owned} if entry.is_alone else set(own)
            missing = known - present
            wait = 0 if shared.confirm else self._code.settings.confirm_after
            doubted = missing if self._losses.doubts(known, present, time.monotonic(), wait) else ()
            # No provider has these. Theirs may only be misspelt, so time does not confirm it.
            strays = {*free, *owned} - known - present if entry.place == 0 else set()
            unconfirmed = {*doubted, *(() if shared.confirm else strays)}
            gone = (missing | strays) - unconfirmed
            leaving = {name for name in gone if self.is_busy(prefix + name)}
            gone -= leaving
            mine = {name: one for name, one in own.items() if name not in gone} | found
            members = {name: one for name, one in stored.members.items() if name not in gone} | mine
            providers = {name: stored.providers.get(name, "") for name in members}
            providers |= dict.fromkeys(mine, entry.name)
            Roster(members, inventory.grains, providers).write(self._path)
        self.unconfirmed = {prefix + name for name in unconfirmed}
        self.leaving = {prefix + name for name in leaving}
        return Roster(mine, inventory.grains), {prefix + name for name in gone}

    async def _enrol(self, wanted: Roster, remove: set[str], check_keys: bool) -> dict[str, Any]:
        parent = self._parent.id
        members = {f"{parent}.{name}": member for name, member in wanted.members.items()}
        grains = {one: grains_of(one, parent, member.grains) for one, member in members.items()}
        for one, member in members.items():
            if member.handle in self._natives:
                grains[one]["native_minion"] = self._natives[member.handle]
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
            self.unreachable.pop(one, None)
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
            raise SalternError(f"The master refused the identities: {_cause(reply)}")
        self._natives = reply.get("natives", {})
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


def _cause(reply: Any) -> str:
    return str(reply.get("error", reply) if isinstance(reply, dict) else reply).strip()[-1000:]


def _is_within(handle: str, wholes: Collection[str]) -> bool:
    return any(f"{handle}/".startswith(f"{whole}/") for whole in wholes)
