"""Where Salt's own functions run for an identity.

They run unchanged. What they would build for every call (a channel, a file client, loaders) is
replaced, in the job's process alone, by things that all identities of the job share.
"""

import contextlib
import copy
import functools
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any, Protocol

import salt.channel.client
import salt.fileclient
import salt.loader
import salt.minion
import salt.modules.mine
import salt.modules.state
import salt.state

from saltern.compat.hub import NO_HUB, states
from saltern.compat.hub.loaders import Loaders
from saltern.compat.probes import mentions, probe
from saltern.compat.versions import plain


@probe("hub stand-ins", NO_HUB)
def takes_stand_ins() -> bool:
    return (
        mentions(salt.modules.state.sls, "_check_queue", "HighState")
        and mentions(salt.modules.mine.delete, "_mine_send")
        and mentions(salt.fileclient.RemoteClient.file_list, "_channel_send")
        and mentions(salt.minion.ProxyMinion.tune_in, "_metaproxy_call")
        and mentions(salt.minion.Minion.tune_in, "_pre_tune", "add_periodic_callback")
    )


# A job's arguments as (args, kwargs), given the function, the arguments and the job.
arguments_for = salt.minion.load_args_and_kwargs


class HubRequests(Protocol):
    """What a job asks of the hub, in the name of the running identity."""

    state_run: Any

    def request(self, load: dict[str, Any]) -> Any:
        """Ask the master, while other identities go on."""

    def request_file(self, load: dict[str, Any], raw: bool) -> Any:
        """Ask the file server. The others wait, for they will want the same answer."""

    def claim_states(self, queue: bool) -> list[str]:
        """Become the identity's one state run, or say which other is under way."""


class SaltRuntime:
    """The loaders, and the stand-ins that keep them from the machine and the network."""

    def __init__(self, opts: dict[str, Any], policy: ModuleType, stock: Any) -> None:
        self._files = _Files()
        self.loaders = self._files.loaders = Loaders(opts, self._files, policy, stock)

    def warm(self, function: object) -> None:
        """Load in the hub what a job will need, so that the next such job finds it loaded."""
        loaders = self.loaders
        loaders.functions.unconfined("test.ping")
        if isinstance(function, str) and "." in function:
            loaders.functions.unconfined(function)
        if str(function).startswith("state."):
            for name in ("config.get", "grains.get", "pillar.get"):
                loaders.functions.unconfined(name)
            loaders.functions.load_salterns()
            # A miss loads every synced module.
            loaders.states.unconfined("test.mod_init")

    def matcher(self, load: dict[str, Any]) -> Callable[[str, Any, Any], bool]:
        """Salt's own matcher for a job's target, as a function of id, grains and pillar."""
        kind, matchers = load.get("tgt_type", "glob"), self.loaders.matchers
        match = matchers.get(f"{kind}_match.match")
        more = {}
        if kind in ("grain", "grain_pcre", "pillar", "pillar_pcre", "pillar_exact"):
            more["delimiter"] = load.get("delimiter", ":")

        def matches(minion_id: str, grains: Any, pillar: Any) -> bool:
            opts = {"id": minion_id, "grains": grains, "pillar": pillar or {}}
            return bool(match and match(load["tgt"], opts=opts, minion_id=minion_id, **more))

        return matches

    def enter(self, hub: HubRequests) -> None:
        """Take over this process, which must be a job's."""
        self._hub = self._files.hub = hub
        # Every state run makes this folder if it is missing, and fails if another has just done so.
        os.makedirs(os.path.join(self.loaders.view.opts["cachedir"], "accumulator"), exist_ok=True)
        states.State.loaders = self.loaders
        salt.state.State, salt.state.HighState = states.State, states.HighState
        salt.channel.client.ReqChannel.factory = lambda *_, **__: _Channel(hub)
        salt.fileclient.get_file_client = lambda *_, **__: self._files
        salt.loader.matchers = lambda *_, **__: self.loaders.matchers
        self.loaders.functions.adapt = self._adapt
        self.loaders.states.adapt = self.loaders.policy.failing_cleanly

    def restoring(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a function that may start a state run, which binds options and pillar of its own."""

        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            self.loaders.policy.check_run_arguments(kwargs)
            view, watcher = self.loaders.view, self.loaders.swap_watcher(None)
            try:
                return function(*args, **kwargs)
            finally:
                if retcode := self.loaders.view.context.get("retcode"):
                    view.context["retcode"] = retcode
                self.loaders.bind(view)
                self.loaders.swap_watcher(watcher)

        return run

    def _adapt(self, name: str, function: Any) -> Any:
        module = name.partition(".")[0]
        # These two would ask the minion that the hub runs beside.
        if module == "mine":
            function.func.__globals__["_mine_send"] = lambda load, _: self._hub.request(load)
        elif module == "state":
            function.func.__globals__["_check_queue"] = self._check_queue
        return self.restoring(function) if module in ("state", "sys") else function

    def _check_queue(self, queue: object, kwargs: dict[str, Any]) -> list[str] | None:
        if kwargs.get("concurrent"):
            return None
        if queue is None:
            queue = self.loaders.functions["config.option"]("state_queue", False)
        if conflict := self._hub.claim_states(bool(queue)):
            self.loaders.view.context["retcode"] = 1
        return conflict or None


class _Channel(contextlib.ExitStack):
    """A request channel that goes by way of the hub. Closing it closes nothing."""

    def __init__(self, hub: HubRequests) -> None:
        super().__init__()
        self._hub = hub

    def send(self, load: dict[str, Any], *_: Any, **__: Any) -> Any:
        return self._hub.request(plain(load))

    crypted_transfer_decode_dictentry = send


class _Files(salt.fileclient.RemoteClient):
    """A file client that fetches each thing once in a job, however many identities want it."""

    hub: HubRequests
    loaders: Loaders

    def __init__(self) -> None:
        self._known: dict[str, Any] = {}

    @property
    def opts(self) -> Any:
        return self.loaders.view.opts

    @property
    def utils(self) -> Any:
        return self.loaders.utils

    def get_file(self, *args: Any, **kwargs: Any) -> Any:
        return self._once(super().get_file, args, kwargs, self.opts["cachedir"])

    def get_state(self, *args: Any, **kwargs: Any) -> Any:
        return dict(self._once(super().get_state, args, kwargs, self.opts["cachedir"]))

    def list_states(self, *args: Any, **kwargs: Any) -> Any:
        return list(self._once(super().list_states, args, kwargs))

    def master_tops(self) -> Any:
        opts = {key: self.opts[key] for key in self.opts if key != "pillar"}
        return self.hub.request({"cmd": "_master_tops", "opts": plain(opts)})

    def destroy(self) -> None:
        """The next identity needs it too."""

    def _channel_send(self, load: dict[str, Any], raw: bool = False) -> Any:
        if raw:
            return self.hub.request_file(load, raw)
        return copy.deepcopy(self._once(self.hub.request_file, (load, raw), {}))

    def _once(self, fetch: Any, args: tuple[Any, ...], kwargs: dict[str, Any], *more: Any) -> Any:
        key = repr((fetch.__name__, args, kwargs, more))
        if key not in self._known:
            self._known[key] = fetch(*args, **kwargs)
        return self._known[key]
