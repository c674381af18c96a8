"""Hands each request of Salt's file clients to the state run that makes it."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import salt.channel.client
import salt.fileclient
import salt.state
import salt.utils.event

from saltern.compat.probes import mentions, probe
from saltern.compat.wrapping import wrap

_STATE_MODULE = os.path.join("salt", "modules", "state.py")
_SYNC_MODULE = os.path.join("salt", "modules", "saltutil.py")
_RUN = "saltern run"
_CACHE_DIR = getattr(getattr(salt.fileclient.Client, "cache_dir", None), "__code__", None)

_new_run: Callable[[Any], Any] = lambda opts: None  # noqa: E731


@probe("file client", "a state run asks the master for every file, and can span a deploy")
def requests_pass_one_method() -> bool:
    client = salt.fileclient.RemoteClient
    senders = (client.get_file, client.file_list, client.dir_list, client.symlink_list, client.envs)
    return (
        all(mentions(sender, "_channel_send") for sender in senders)
        and mentions(client.get_file, "_serve_file", "loc", "data", "dest")
        and mentions(client.hash_and_stat_file, "_file_find", "stat")
        and mentions(client._RemoteClient__hash_and_stat_file, "_file_hash", "hsum", "hash_type")
        and mentions(client.cache_dir, "path", "file_list")
        and callable(salt.state.State.call)
        and importlib.util.find_spec("salt.modules.state") is not None
    )


def install(new_run: Callable[[Any], Any]) -> None:
    """`new_run(opts)` makes what answers for a run, or returns None to leave the run to Salt."""
    global _new_run
    _new_run = new_run
    wrap(salt.fileclient.RemoteClient, "_channel_send", _send)
    wrap(salt.state.State, "call", _call)
    wrap(salt.channel.client.ReqChannel, "factory", _channel)
    wrap(salt.utils.event.SaltEvent, "connect_pull", _connect_to_daemon)


def current_run(opts: Any) -> Any:
    """The run of the nearest `state.*` function on this thread's stack, or else of a sync.

    It is kept among that function's variables. So it ends with the function, whether a job, a
    schedule or `salt-call` started that, and no two threads share one.
    """
    frame: Any = sys._getframe()
    owner = None
    while frame:
        code = frame.f_code
        if code.co_filename.endswith(_STATE_MODULE):
            owner = frame
            break
        if code.co_filename.endswith(_SYNC_MODULE) and code.co_name.startswith("sync_"):
            owner = frame
        frame = frame.f_back
    if owner is None:
        return None
    variables = owner.f_locals
    if _RUN not in variables:
        variables[_RUN] = _new_run(opts)
    return variables[_RUN]


def _send(send: Any, client: Any, load: dict[str, Any], raw: bool = False) -> Any:
    run = current_run(client.opts)
    if run is None:
        return send(client, load, raw)
    caller = sys._getframe(3)
    if load.get("cmd") == "_file_list" and caller.f_code is _CACHE_DIR:
        # Salt would go through every file of the environment, for each loader folder of a sync.
        load = {**load, "prefix": caller.f_locals["path"]}
    return run.answer(load, raw, lambda load, raw: send(client, load, raw))


def _call(call: Any, state: Any, low: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    result = call(state, low, *args, **kwargs)
    # The hub's file client has one run for all the identities of a job.
    hub = getattr(state.file_client, "hub", None)
    run = hub.state_run if hub else current_run(state.opts)
    if run and isinstance(result, dict) and (commit := run.commit(low.get("__env__"))):
        result["__commit__"] = commit
    return result


def _channel(factory: Any, opts: Any, **kwargs: Any) -> Any:
    """A sync makes some twenty file clients, and each would connect with nothing to ask."""
    caller = sys._getframe(2).f_locals.get("self")
    if isinstance(caller, salt.fileclient.RemoteClient) and current_run(opts):
        return _LateChannel(lambda: factory(opts, **kwargs))
    return factory(opts, **kwargs)


def _connect_to_daemon(connect: Any, bus: Any, *args: Any, **kwargs: Any) -> Any:
    """A run tells its daemon to reload modules. Without one, Salt spins for a second each time."""
    opts = bus.opts
    uses_sockets = opts.get("ipc_mode") != "tcp"
    if uses_sockets and current_run(opts) and not any(Path(opts["sock_dir"]).glob("*")):
        return False
    return connect(bus, *args, **kwargs)


class _LateChannel:
    def __init__(self, connect: Callable[[], Any]) -> None:
        self._connect, self._channel = connect, None

    @property
    def auth(self) -> _LateChannel:
        return self

    def gen_token(self, *args: Any) -> Any:
        return self._opened().auth.gen_token(*args)

    def send(self, *args: Any, **kwargs: Any) -> Any:
        return self._opened().send(*args, **kwargs)

    def close(self) -> None:
        if self._channel is not None:
            self._channel.close()

    def _opened(self) -> Any:
        if self._channel is None:
            self._channel = self._connect()
        return self._channel
