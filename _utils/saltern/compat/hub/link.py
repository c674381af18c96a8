"""The connection to the master: one subscription, and a few sockets that speak for any id."""

import contextlib
import enum
import heapq
import itertools
import weakref
from collections.abc import AsyncIterator, Callable, MutableMapping
from pathlib import Path
from typing import Any

import salt.channel.client
import salt.crypt
import salt.minion
import salt.transport
from salt.exceptions import SaltClientError, SaltException

from saltern.compat.hub import NO_HUB, loop
from saltern.compat.probes import mentions, probe
from saltern.errors import SalternError

SOCKETS = 4
TRIES = 3
_SIGNING_IN: MutableMapping[str, Any] = weakref.WeakValueDictionary()


@probe("hub sign-in", f"{NO_HUB}. It needs the session keys of Salt 3006.12, 3007.4 and later")
def signs_in() -> bool:
    auth, channel = salt.crypt.AsyncAuth, salt.channel.client.AsyncReqChannel
    return mentions(auth.handle_signin_response, "session", "aes") and mentions(
        channel._package_load, "session_crypticle", "gen_token"
    )


class Priority(enum.IntEnum):
    """Who gets the next free socket."""

    URGENT = 0
    RETURN = 1
    JOB = 2
    IDLE = 3


class NotAccepted(SalternError):
    """The master does not accept the key of an id."""


def event_request(tag: str, data: Any) -> dict[str, Any]:
    return {"cmd": "_minion_event", "tag": tag, "data": data, "pretag": None}


def pillar_request(opts: dict[str, Any], clean_cache: bool) -> dict[str, Any]:
    """All but the grains."""
    load = {key: opts.get(key) for key in ("saltenv", "pillarenv")}
    load |= {"cmd": "_pillar", "ver": "2", "clean_cache": clean_cache}
    return load | {"pillar_override": {}, "extra_minion_data": {}}


def return_request(job: dict[str, Any], minion_id: str, result: dict[str, Any]) -> dict[str, Any]:
    echoed = ("jid", "fun", "user", "master_id", "metadata", "schedule")
    load = {key: job[key] for key in echoed if key in job}
    if "schedule" in job:
        # The master makes up a job for what it did not publish.
        load |= {"jid": "req", "arg": job["arg"], "tgt": minion_id, "tgt_type": "glob"}
    return load | {**result, "cmd": "_return", "fun_args": job["arg"]}


class Link:
    """All ids share the parent's key pair. Each signs in for a session key of its own."""

    def __init__(self, opts: dict[str, Any]) -> None:
        # Without `rejected_retry`, one rejected key would end the process.
        self._opts = {**opts, "rejected_retry": True, "auth_events": False}
        self._sessions: dict[str, Any] = {}
        self._free: list[Any] = []
        self._held: set[Any] = set()
        self._spare: list[Any] = []
        self._waiting: list[tuple[Priority, int, Any]] = []
        self._arrivals = itertools.count()

    async def connect(self, on_job: Callable[[dict[str, Any]], None]) -> None:
        """Subscribe to the master's jobs, waiting for as long as that takes."""
        opts, io_loop = self._opts, loop.ioloop.IOLoop.current()
        # A minion starts its engines before it has made its keys or looked up its master.
        while not Path(opts["pki_dir"], "minion_master.pub").exists():
            await loop.sleep(1)
        if "master_uri" not in opts:
            opts.update(salt.minion.prep_ip_port(opts))
            opts.update(salt.minion.resolve_dns(opts))
        while True:
            self._subscription = salt.channel.client.AsyncPubChannel.factory(opts, io_loop=io_loop)
            # Salt's own tells the daemon to start over, and since 3007 ends a TCP subscription,
            # whose transport awaits the result. Left alone, the transport connects again.
            self._subscription.disconnect_callback = lambda: loop.sleep(0)
            with contextlib.suppress(SaltClientError):
                await self._subscription.connect()
                break
            await loop.sleep(opts["acceptance_wait_time"])
        self._free = [self._new_socket() for _ in range(SOCKETS)]
        self._master_key = self._subscription.auth.creds["aes"]

        def receive(payload: Any) -> Any:
            load = payload["load"] if payload and payload.get("enc") == "aes" else None
            if isinstance(load, dict) and {"tgt", "jid", "fun", "arg"} <= load.keys():
                self._follow_restart()
                on_job(load)
            return loop.sleep(0)  # Since 3007, Salt awaits the result.

        self._subscription.on_recv(receive)

    async def send(
        self,
        minion_id: str,
        load: dict[str, Any],
        priority: Priority = Priority.JOB,
        *,
        raw: bool = False,
        wanted: Callable[[], bool] = lambda: True,
    ) -> Any:
        """Make a request as an id, unless it is no longer wanted when its turn comes."""
        timeout = self._opts.get("request_channel_timeout", 60)
        for attempt in range(TRIES):
            async with self._socket(priority) as transport:
                if not wanted():
                    return None
                opts = {**self._opts, "id": minion_id}
                signer = _Signer(opts, self._subscription.auth, transport, self._sessions)
                channel = salt.channel.client.AsyncReqChannel(opts, transport, signer, timeout, 1)
                try:
                    if load["cmd"] != "_pillar":
                        return await channel.send(dict(load), raw=raw)
                    pillar = await channel.crypted_transfer_decode_dictentry(dict(load), "pillar")
                    if isinstance(pillar, dict):
                        return pillar
                    cause = "it met an exception; see its log"
                except NotAccepted:
                    raise
                except (SaltException, OSError) as error:
                    cause = str(error) or type(error).__name__
            await loop.sleep(attempt)
        raise SalternError(f"The master did not answer {load['cmd']} for {minion_id}: {cause}")

    async def call_runner(self, name: str, **arguments: Any) -> Any:
        """Call a runner as the parent. The answer is empty if `peer_run` does not allow it."""
        load = {"cmd": "minion_runner", "fun": name, "arg": [{"__kwarg__": True, **arguments}]}
        return await self.send(self._opts["id"], load, Priority.URGENT)

    def forget(self, minion_id: str) -> None:
        self._sessions.pop(minion_id, None)

    @contextlib.asynccontextmanager
    async def _socket(self, priority: Priority) -> AsyncIterator[Any]:
        if self._free:
            transport = self._free.pop()
        else:
            turn = loop.concurrent.Future()
            heapq.heappush(self._waiting, (priority, next(self._arrivals), turn))
            transport = await turn
        self._held.add(transport)
        try:
            yield transport
        finally:
            if transport in self._held:
                self._held.remove(transport)
                self._offer(transport)
            else:
                self._spare.append(transport)

    def _offer(self, transport: Any) -> None:
        if self._waiting:
            heapq.heappop(self._waiting)[2].set_result(transport)
        else:
            self._free.append(transport)

    def _new_socket(self) -> Any:
        return salt.transport.request_client(self._opts, io_loop=loop.ioloop.IOLoop.current())

    def _follow_restart(self) -> None:
        """A restarted master has a new key, and will not answer the requests that are under way.

        Other sockets take their places. They are not given up, since a master that lives also
        changes its key, and would then get them twice.
        """
        key = self._subscription.auth.creds["aes"]
        if key != self._master_key:
            self._master_key, waiting_in_vain, self._held = key, self._held, set()
            for _ in waiting_in_vain:
                self._offer(self._spare.pop() if self._spare else self._new_socket())


class _Signer:
    """Stands in for Salt's AsyncAuth, which loads the key and opens a socket for every id."""

    def __init__(
        self, opts: dict[str, Any], parent: Any, transport: Any, sessions: dict[str, Any]
    ) -> None:
        self._opts, self._parent = opts, parent
        self._transport, self._sessions = transport, sessions
        self.mpub, self.get_keys, self.gen_token = parent.mpub, parent.get_keys, parent.gen_token

    @property
    def authenticated(self) -> bool:
        return self._opts["id"] in self._sessions

    @property
    def session_crypticle(self) -> Any:
        return self._sessions[self._opts["id"]]

    async def authenticate(self) -> None:
        """One sign-in at a time for an id, which all who wait for it share.

        If two of the master's workers meet a new id at once, each makes a session key for it. On
        3006 each then keeps its own for a day, and rejects the requests that have the other.
        """
        minion_id = self._opts["id"]
        stale = self._sessions.get(minion_id)
        async with _SIGNING_IN.setdefault(minion_id, loop.locks.Lock()):
            if self._sessions.get(minion_id) is stale:
                await self._sign_in(minion_id)

    async def _sign_in(self, minion_id: str) -> None:
        request = {**self._parent.minion_sign_in_payload(), "id": minion_id}
        clear = salt.channel.client.AsyncReqChannel(self._opts, self._transport, None)
        reply = await clear.send(request, tries=1, timeout=self._opts["auth_timeout"])
        granted = self._parent.handle_signin_response(request, reply)
        if granted == "retry":
            raise NotAccepted(f"The master does not accept the key of {minion_id}")
        if not isinstance(granted, dict):
            raise SaltClientError(f"signing in gave {granted!r}")
        self._sessions[minion_id] = salt.crypt.Crypticle(self._opts, granted["session"])
