"""Follows one state run from a renderer, to add warnings to it and to see what it calls.

Salt gives a renderer no way to reach the operator but by adding states, which would change what
`require: sls:` and `onfail_all` see. So a StateRun stands in for two methods of the objects of that
one run, `State.call` and its execution modules' `LazyLoader.run`. No class of Salt's is changed.
"""

from __future__ import annotations

import inspect
import sys
import weakref
from collections.abc import Callable
from typing import Any

import salt.loader
import salt.template

from saltern.compat.probes import mentions, probe

_CONSEQUENCE = "an SLS that needs the platform check is refused"
# Of a replaced state only these are kept: its `onlyif`, `check_cmd` and `retry` must not run.
_KEPT = ("name", "__id__", "__sls__", "__env__", "__prereq__")


@probe("rendering of a state SLS", _CONSEQUENCE)
def rendering() -> bool:
    from salt.state import BaseHighState  # Not at the top: a pillar compile has no need of it.

    is_marked = mentions(BaseHighState.render_state, "rendered_sls", "state")
    return is_marked and mentions(salt.template.compile_template, "tmplpath")


@probe("calls in a state run", _CONSEQUENCE)
def calls() -> bool:
    from salt.state import State

    return (
        mentions(State.call_chunk, "call")
        and mentions(State.load_modules, "functions", "states")
        and mentions(salt.loader.lazy.LoadedFunc.__call__, "run")
        and mentions(salt.loader.LazyLoader._load_module, "_dict")
    )


def failure() -> str | None:
    return rendering.failure or calls.failure


def is_state_sls(options: dict[str, Any]) -> bool:
    """Whether a renderer with these keywords has a state SLS, even on a Salt that does not say."""
    if "rendered_sls" in options:
        return True
    caller = _frame(lambda frame: frame.f_globals.get("__name__") in ("salt.state", "salt.pillar"))
    return bool(caller and caller.f_globals["__name__"] == "salt.state" and rendering.failure)


def judge_of_this_run(options: dict[str, Any], new_judge: Callable[[], Any]) -> Any:
    """The judge (a `platforms.sls.Run`) of the run that is rendering, known by its set of SLS."""
    frame = _frame(lambda frame: frame.f_code.co_name == "render_state")
    state = getattr(frame.f_locals.get("self"), "state", None) if frame else None
    if state is None:
        return new_judge()
    if not isinstance(state.call, StateRun) or state.call.rendered is not options["rendered_sls"]:
        StateRun(state, options["rendered_sls"], new_judge())
    return state.call.judge


class StateRun:
    """Installed as the `call` of a `State`. It lives as long as that, or until the next run."""

    def __init__(self, state: Any, rendered: object, judge: Any) -> None:
        self.rendered, self.judge = rendered, judge
        self._replacements: dict[str, dict[str, Any] | None] = {}
        # Weak, so that the State closes its connection to the master as early as ever.
        self._state: Callable[[], Any] = weakref.ref(state)
        self._call = _displace(state, "call", self)
        self._watched: Callable[[], object] = lambda: None
        self._watch_modules()

    def __call__(self, low: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        self._watch_modules()  # Salt makes a new loader after `pkg.installed`, for one.
        trial = low.get("__prereq__")  # Its return is never shown.
        # For `watch` and `listen` Salt calls `mod_watch`, and names the real function in `sfun`.
        name = f"{low.get('state')}.{low.get('sfun') or low.get('fun')}"
        if name not in self._replacements:
            function = self._state().states.get(name)
            self._replacements[name] = self.judge.replace_state(name, function)
        if replacement := self._replacements[name]:
            stub = {key: low[key] for key in _KEPT if key in low} | replacement
            if trial:
                low["__prereq__"] = False  # As `State.call` leaves it.
            low = stub
        result = self._call(self._state(), low, *args, **kwargs)
        if self.judge.warnings and not trial and isinstance(result, dict):
            result["warnings"] = [*result.get("warnings", ()), *self.judge.warnings]
            self.judge.warnings.clear()
        return result

    def _watch_modules(self) -> None:
        functions = self._state().functions
        if functions is self._watched() or not isinstance(functions, salt.loader.LazyLoader):
            return
        self._watched = weakref.ref(functions)
        # On 3008 modules and states call each other through a second loader, which this one holds.
        for loader in (functions, *vars(functions).values()):
            if isinstance(loader, salt.loader.LazyLoader):
                _watch(loader, self.judge)


def _watch(loader: Any, judge: Any) -> None:
    """Stand in for the `run` of a loader, which every call of one of its functions passes."""
    cleared, weak_judge = judge.cleared, weakref.ref(judge)
    weak_loader: Callable[[], Any] = weakref.ref(loader)

    # A plain function: this is the check's hottest path, and calling an object costs twice as much.
    def watcher(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # The loader also runs imports and `__virtual__` this way.
        is_new = function not in cleared and inspect.isfunction(function)
        if is_new and not function.__name__.startswith("__") and (current := weak_judge()):
            for name in [name for name, known in weak_loader()._dict.items() if known is function]:
                current.admit(name, function)
            cleared.add(function)
        return call(weak_loader(), function, *args, **kwargs)

    call = _displace(loader, "run", watcher)


def _displace(owner: Any, method: str, stand_in: Any) -> Callable[..., Any]:
    """Put the stand-in on the object. Return the method from before any of its kind, unbound."""
    before = getattr(owner, method)
    if hasattr(before, "displaced"):
        stand_in.displaced = before.displaced
    elif inspect.ismethod(before) and before.__self__ is owner:
        stand_in.displaced = before.__func__
    else:
        stand_in.displaced = lambda _, *args, **kwargs: before(*args, **kwargs)
    setattr(owner, method, stand_in)
    return stand_in.displaced


def _frame(is_wanted: Callable[[Any], bool]) -> Any:
    frame: Any = sys._getframe(1)
    while frame and not is_wanted(frame):
        frame = frame.f_back
    return frame
