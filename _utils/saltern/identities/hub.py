"""The hub's process: it hears every job, and decides which of its identities are meant."""

import contextlib
import json
import logging
import math
import os
import socket
from typing import Any

import saltern
from saltern.common import disk
from saltern.compat.hub import loop
from saltern.compat.hub.link import Link
from saltern.compat.versions import plain
from saltern.errors import SalternError
from saltern.identities import control, identity
from saltern.identities.identity import Identity
from saltern.identities.parent import children
from saltern.identities.parent.commands import Commands
from saltern.identities.parent.directory import Directory
from saltern.identities.parent.jobs import Jobs
from saltern.identities.parent.pillars import Pillars
from saltern.identities.parent.schedules import Schedules
from saltern.identities.parent.synced_code import Workshop
from saltern.identities.settings import require_supported
from saltern.platforms import Minion

log = logging.getLogger(__name__)

# How long jobs wait for the first discovery, so that they meet its identities.
STARTUP_SECONDS = 60
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 4, 60


def main(opts: Any, block: Any, is_proxy: bool) -> None:
    """Serve until the daemon goes, or a sync has changed the hub's code.

    A daemon that started on one release calls this in the next one's library, so its place and
    its arguments must stay as they are.
    """
    saltern.hold()
    opts = plain(opts)
    require_supported(opts)

    async def serve() -> None:
        await Hub(opts, plain(block), is_proxy).serve()

    # The hub of a daemon that was killed may take a second to notice.
    with disk.locked(control.socket_path(opts).with_suffix(".lock")):
        loop.run(serve)


class Hub:
    def __init__(self, opts: dict[str, Any], block: dict[str, Any], is_proxy: bool) -> None:
        opts["pillar"] = opts.get("pillar") or {}
        self._opts, self._block, self._is_proxy = opts, block, is_proxy
        self._follows_pillar = is_proxy and block == opts["pillar"].get("proxy")
        self.pid = os.getpid()
        self.parent = Identity(opts["id"], None, opts["grains"])
        if is_proxy:
            platform = {"platform": Minion(opts["grains"], opts).platform}
            self.parent.grains = identity.grains_of(opts["id"], opts["id"], platform)
        self.link = Link(opts)
        self.workshop = Workshop(opts, block)
        self.jobs = Jobs(self)
        self.commands = Commands(self)
        self.pillars = Pillars(opts, self.link, self.workshop, self._on_pillar)
        self.directory = Directory(
            opts, self.link, self.workshop, self.pillars, self.parent, self._is_busy
        )
        self.directory.answers_for_parent = is_proxy
        self._schedules = Schedules(opts, self.jobs, self._everyone)
        self._started, self._refresh_wanted = loop.locks.Event(), loop.locks.Event()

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
                self.workshop.follow_sync()
            if self.workshop.is_outdated and self.jobs.idle:
                log.warning("Restarting the identity hub, because a sync has changed its code")
                return

    def refresh_soon(self) -> None:
        self._refresh_wanted.set()

    def suspect(self, cause: str) -> None:
        """A ping failed. Discovery will now be tried often, and clears this when it works."""
        if "discovery" not in self.directory.errors:
            self.directory.errors["discovery"] = cause
            self.refresh_soon()

    async def await_pillars(self, identities: list[Identity]) -> None:
        """Return when each has a pillar, or has failed to get one."""

        async def one(identity: Identity) -> None:
            with contextlib.suppress(SalternError):
                await self.pillars.of(identity)

        await loop.gather(one(identity) for identity in identities if identity.pillar is None)

    async def _start(self) -> None:
        await self.link.connect(lambda load: loop.spawn(self._on_job(load)))
        if not self._is_proxy:
            # A minion starts its engines before it has its pillar, where a profile may be.
            self.pillars.want([self.parent])
            await self.await_pillars([self.parent])
        loop.spawn(self._keep_fresh())
        await loop.wait(self._started, STARTUP_SECONDS)
        self._started.set()
        if self._is_proxy:
            await self.directory.announce(self.parent.id)

    async def _keep_fresh(self) -> None:
        retry: float = FIRST_RETRY_SECONDS
        while True:
            self._refresh_wanted.clear()
            try:
                await self.directory.refresh()
            except SalternError:
                pause, retry = retry, min(2 * retry, LAST_RETRY_SECONDS)
            else:
                pause, retry = math.inf, FIRST_RETRY_SECONDS
            self._started.set()
            await loop.wait(
                self._refresh_wanted, min(pause, self.workshop.settings.refresh_interval)
            )

    async def _on_job(self, load: dict[str, Any]) -> None:
        await self._started.wait()
        kind, target = load.get("tgt_type", "glob"), load["tgt"]
        candidates = self._everyone()
        if kind == "list" and isinstance(target, list):
            listed = set(map(str, target))
            self.jobs.start(load, [one for one in candidates if one.id in listed])
            return
        if kind.startswith("pillar") or (kind == "compound" and _asks_pillar(target)):
            await self.await_pillars(candidates)
        matches = self.workshop.stage.matcher(load)
        self.jobs.start(
            load, [one for one in candidates if matches(one.id, one.grains, one.pillar)]
        )

    def _everyone(self) -> list[Identity]:
        return [*([self.parent] if self._is_proxy else []), *self.directory.identities.values()]

    def _is_busy(self, minion_id: str) -> bool:
        return bool(self.jobs.of(minion_id))

    def _on_pillar(self, identity: Identity) -> None:
        self._schedules.pillar_changed(identity)
        pillar = identity.pillar or {}
        # A pillar that failed to compile must not take the credentials away.
        if identity.is_parent and "_errors" not in pillar and pillar != self._opts["pillar"]:
            self._opts["pillar"] = pillar
            if self._follows_pillar and isinstance(pillar.get("proxy"), dict):
                self._block = pillar["proxy"]
            self.workshop.configure(self._block, pillar)
            if self._started.is_set():
                self.refresh_soon()

    def _listen(self) -> None:
        listener = loop.netutil.bind_unix_socket(str(control.socket_path(self._opts)), mode=0o600)
        children.hub_sockets.add(listener)
        loop.netutil.add_accept_handler(
            listener, lambda peer, _: loop.spawn(self._on_control(peer))
        )

    async def _on_control(self, peer: socket.socket) -> None:
        stream = loop.iostream.IOStream(peer)
        children.hub_sockets.add(peer)
        try:
            name, arguments = json.loads(await stream.read_until(b"\n"))
            try:
                await self._started.wait()
                reply = {"answer": await self.commands.call(name, self.parent, (), arguments)}
            except SalternError as error:
                reply = {"error": str(error)}
            await stream.write(json.dumps(reply).encode() + b"\n")
        except loop.iostream.StreamClosedError:
            log.debug("A job did not wait for the hub's answer")
        finally:
            children.hub_sockets.discard(peer)
            stream.close()


def _asks_pillar(target: object) -> bool:
    words = target.split() if isinstance(target, str) else target
    return isinstance(words, list) and any(
        word[:1] in "IJ" and "@" in word[1:3] for word in map(str, words)
    )
