"""Salt's state compiler, on shared loaders and with a check before every state."""

from contextvars import ContextVar
from typing import Any, ClassVar

import salt.state

from saltern.compat.hub import NO_HUB
from saltern.compat.hub.loaders import Loaders, View
from saltern.compat.probes import mentions, probe
from saltern.errors import suggestion

_BOOKKEEPING = ("name", "order", "no_log", "__env__", "__id__", "__sls__", "__prereq__")
_ACTIVE: ContextVar[tuple["HighState", ...]] = ContextVar("saltern_highstates", default=())


@probe("hub confines states", NO_HUB)
def confines() -> bool:
    state, high = State.__mro__[1], HighState.__mro__[1]
    return (
        mentions(state.__init__, "load_modules", "state_con")
        and mentions(state.call_chunk, "call", "_mod_init", "_mod_aggregate")
        and mentions(high.__init__, "State")
        and mentions(high.call_highstate, "load_dynamic")
        and hasattr(state, "check_refresh")
    )


class State(salt.state.State):
    """One identity's state run."""

    loaders: ClassVar[Loaders]

    def load_modules(self, data: Any = None, proxy: Any = None) -> None:
        """Building loaders is what makes a stock run slow: 250 ms, against a few for the rest."""
        shared = self.loaders
        self.utils, self.serializers = shared.utils, shared.serializers
        self.states, self.rend = shared.states, shared.renderers
        self.functions = self._trusted_functions = shared.functions
        self.minion_functions = None
        shared.bind(View(self.opts, self.state_con))

    def check_refresh(self, data: dict[str, Any], ret: dict[str, Any]) -> None:
        """Pillar can be reloaded. Grains cannot: Salt would read the machine's."""
        if data.get("reload_pillar"):
            self.opts["pillar"] = self._gather_pillar()
            self.load_modules()

    def call(self, low: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        # A parallel state is a process of its own, and identities already run side by side.
        low.pop("parallel", None)
        # `state.low` may give none, and Salt then ends with a KeyError after the state has run.
        low.setdefault("__id__", low.get("name"))
        refusal = self._refusal(low)
        if refusal is None:
            return super().call(low, *args, **kwargs)
        # A stand-in gets the run number and the times that Salt gives every state.
        stand_in = {key: low[key] for key in _BOOKKEEPING if key in low}
        ret = super().call({**stand_in, "state": "test", "fun": "fail_without_changes"})
        low["__prereq__"] = False
        return {**ret, **self.loaders.policy.refuser("state", refusal)(ret["name"])}

    def verify_data(self, data: dict[str, Any]) -> list[str]:
        """`state.single` asks this first, and Salt would report a refused state as missing."""
        if {"state", "fun"} <= data.keys() and (name := _function(data)) not in self.states:
            missing = self.states.missing_fun_string
            return [self.states.refusal(name) or missing(name) + suggestion(name, self.states)]
        return super().verify_data(data)

    def _mod_init(self, low: dict[str, Any]) -> None:
        if self.states.refusal(_function(low)) is None:
            super()._mod_init(low)

    def _mod_aggregate(self, low: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if self.states.refusal(_function(low)) is None:
            return super()._mod_aggregate(low, *args, **kwargs)
        return low

    def _refusal(self, low: dict[str, Any]) -> str | None:
        if not {"state", "fun", "name"} <= low.keys():
            return None  # Salt will say what is missing.
        return self.states.refusal(_function(low)) or self.loaders.policy.state_refusal(
            low, self.opts["grains"], self.functions.refusal
        )


class HighState(salt.state.HighState):
    """One identity's top file and SLS files."""

    # 3008 keeps the runs under way in one list for the whole process.
    def push_active(self) -> None:
        _ACTIVE.set((*_ACTIVE.get(), self))

    @classmethod
    def pop_active(cls) -> None:
        _ACTIVE.set(_ACTIVE.get()[:-1])

    @classmethod
    def get_active(cls) -> "HighState | None":
        return next(reversed(_ACTIVE.get()), None)

    def load_dynamic(self, matches: dict[str, Any]) -> None:
        """Sync as a minion's highstate does. The next job has the new modules."""
        if self.opts["autoload_dynamic_modules"]:
            self.state.functions["saltutil.sync_all"](list(matches), refresh=False)


def _function(low: dict[str, Any]) -> str:
    """The state that a chunk stands for, also when it calls a hook such as `mod_watch`."""
    hook = str(low["fun"]).startswith("mod_")
    return f"{low['state']}.{low.get('sfun', low['fun']) if hook else low['fun']}"
