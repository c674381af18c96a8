"""The hub's process: it hears every job, and decides which of its identities are meant."""

import json
import logging
import os
import re
import socket
from typing import Any

import saltern
from saltern.common import disk
from saltern.compat.hub import link, loaders, loop, runtime, states, timetable
from saltern.compat.versions import masks_pillar, plain
from saltern.errors import SalternError
from saltern.identities import control, identity
from saltern.identities.identity import Identity
from saltern.identities.job import children
from saltern.identities.job.synced_code import SyncedCode
from saltern.identities.master import trust
from saltern.identities.parent.commands import Commands
from saltern.identities.parent.directory import Directory
from saltern.identities.parent.jobs import Jobs
from saltern.identities.parent.pillars import Pillars
from saltern.identities.parent.schedules import Schedules
from saltern.identities.settings import Entry, entry_of
from saltern.platforms import Minion

log = logging.getLogger(__name__)

# How long jobs wait for the first discovery, so that they meet its identities.
STARTUP_SECONDS = 60
_PILLAR_TERM = re.compile(r"\b[IJ].?@")


def require_supported(opts: Any) -> None:
    """Refuse a Salt that the hub cannot confine or speak through, and a master that may move."""
    for probe in (link.signs_in, loaders.confines, states.confines, runtime.takes_stand_ins):
        probe.require()
    timetable.runs_nothing.require()
    masks_pillar.require()
    if opts.get("master_type", "str") in ("failover", "distributed", "disable"):
        raise SalternError(
            f"Identities do not work with master_type: {opts['master_type']}. "
            "List the masters under `master` and leave master_type out: each gets a hub."
        )


def main(opts: Any, block: Any, is_proxy: bool) -> None:
    """Serve until the daemon goes, or a sync has changed the hub's code.

    A daemon that started on one release calls this in the next one's library, so its place and
    its arguments must stay as they are.
    """
    saltern.hold()
    opts = plain(opts)
    require_supported(opts)
    entry = entry_of(opts, plain(block))
    if entry.is_repeat:
        raise SalternError(f"Two providers are called {entry.names[entry.place]}: give each a name")
    # The hub of a daemon that was killed may take a second to notice.
    with disk.locked(control.socket_path(opts, entry).with_suffix(".lock")):
        loop.run(lambda: Hub(opts, entry, is_proxy).serve())


class Hub:
    def __init__(self, opts: dict[str, Any], entry: Entry, is_proxy: bool) -> None:
        block = dict(entry.block)
        opts["pillar"] = opts.get("pillar") or {}
        self._opts, self._block, self._is_proxy = opts, block, is_proxy
        self._follows_pillar = is_proxy and block == opts["pillar"].get("proxy")
        self.parent = Identity(opts["id"], None, opts["grains"])
        if is_proxy:
            platform = {"platform": Minion(opts["grains"], opts).platform}
            self.parent.grains = identity.grains_of(opts["id"], opts["id"], platform)
        self.link, self.code = link.Link(opts), SyncedCode(opts, entry)
        self.pillars = Pillars(self.link, self.code, self._on_pillar)
        parts = (self.link, self.code, self.pillars)
        self.directory = Directory(*parts, self.parent)
        self.jobs = Jobs(*parts, self.directory)
        self.directory.answers_for_parent, self.directory.is_busy = is_proxy, self.jobs.of
        self.jobs.commands = Commands(self.code, self.pillars, self.directory, self.jobs).by_name()
        self._schedules = Schedules(opts, self.jobs, self._everyone)
        self._started = loop.locks.Event()

    async def serve(self) -> None:
        daemon = os.getppid()
        self._listen()
        loop.spawn(self._start())
        seconds = 0
        while os.getppid() == daemon:
            await loop.sleep(1)
            self._schedules.tick(settled=not self.pillars.backlog)
            seconds += 1
            if seconds % 10 == 0:
                self.code.follow_sync()
            # Without its first pillar, a provider may have no settings.
            if seconds % 60 == 0 and not self._opts["pillar"] and self._pillar_is_broken():
                self.pillars.want([self.parent])
            if self.code.is_outdated and self.jobs.idle:
                log.warning("Restarting the identity hub, because a sync has changed its code")
                return

    async def _start(self) -> None:
        await self.link.connect(lambda load: loop.spawn(self._on_job(load)))
        if not self._is_proxy:
            # A minion starts its engines before it has its pillar, where a profile may be.
            self.pillars.want([self.parent])
            await self.pillars.await_all([self.parent])
        loop.spawn(self.directory.keep_fresh(self._started.set))
        await loop.wait(self._started, STARTUP_SECONDS)
        self._started.set()
        if self._is_proxy:
            await self.directory.announce(self.parent.id)

    async def _on_job(self, load: dict[str, Any]) -> None:
        await self._started.wait()
        kind, target = load.get("tgt_type", "glob"), load["tgt"]
        candidates = self._everyone()
        if kind == "list" and isinstance(target, list):
            listed = set(map(str, target))
            self.jobs.start(load, [one for one in candidates if one.id in listed])
            return
        if kind.startswith("pillar") or (kind == "compound" and _PILLAR_TERM.search(str(target))):
            await self.pillars.await_all(candidates)
        meant = self.code.runtime.matcher(load)
        self.jobs.start(load, [one for one in candidates if meant(one.id, one.grains, one.pillar)])

    def _pillar_is_broken(self) -> bool:
        return "_errors" in (self.parent.pillar or {})

    def _everyone(self) -> list[Identity]:
        return [*([self.parent] if self._is_proxy else []), *self.directory.identities.values()]

    def _on_pillar(self, identity: Identity) -> None:
        self._schedules.pillar_changed(identity)
        pillar = identity.pillar or {}
        # A pillar that failed to compile must not take the credentials away.
        if identity.is_parent and "_errors" not in pillar and pillar != self._opts["pillar"]:
            self._opts["pillar"] = pillar
            if self._follows_pillar and isinstance(pillar.get("proxy"), dict):
                self._block = pillar["proxy"]
            self.code.configure(self._block, pillar)
            if self._started.is_set():
                self.directory.refresh_soon()

    def _listen(self) -> None:
        path = control.socket_path(self._opts, self.code.entry)
        listener = loop.netutil.bind_unix_socket(str(path), mode=0o600)
        children.hub_sockets.add(listener)
        loop.netutil.add_accept_handler(listener, lambda peer, _: loop.spawn(self._answer(peer)))

    async def _answer(self, peer: socket.socket) -> None:
        stream = loop.iostream.IOStream(peer)
        children.hub_sockets.add(peer)
        try:
            name, arguments = json.loads(await stream.read_until(b"\n"))
            try:
                await self._started.wait()
                if "grains" in arguments:
                    self.parent.grains = arguments.pop("grains")
                    await self.pillars.compile(self.parent, clean_cache=True)
                    if self._pillar_is_broken():
                        raise SalternError("The parent's pillar does not compile")
                # Vouching is no command, or anyone who may send jobs could name a key.
                if name == trust.VOUCH:
                    reply: dict[str, Any] = {"answer": await self.directory.vouch(**arguments)}
                else:
                    reply = {"answer": await self.jobs.command(name, self.parent, (), arguments)}
            except SalternError as error:
                reply = {"error": str(error)}
            await stream.write(json.dumps(reply).encode() + b"\n")
        except loop.iostream.StreamClosedError:
            log.debug("A job did not wait for the hub's answer")
        finally:
            children.hub_sockets.discard(peer)
            stream.close()
