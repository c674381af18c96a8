"""Follows one state run, to show its warnings and to judge the functions that it calls.

Salt gives a renderer no way to reach the operator but by adding states, which would change what
`require: sls:` and `onfail_all` see. So a Run stands in for two methods of the objects of that one
run, `State.call` and its execution modules' `LazyLoader.run`. No class of Salt's is changed.
"""

import inspect
import logging
import sys
import weakref
from collections.abc import Callable
from typing import Any

from salt.loader.lazy import LazyLoader

from .rules import STATUS, DeclarationError, InvalidPlatform, Minion, Objection

log = logging.getLogger(__name__)

# Of a refused state only these are kept: its `onlyif`, `check_cmd` and `retry` must not run.
_IDENTITY = ("name", "__id__", "__sls__", "__env__", "__prereq__")


class Run:
    """Installed as the `call` of a `State`. It lives as long as that, or until the next run."""

    def __init__(self, minion: Minion, rendered: object, state: Any) -> None:
        self.minion, self._rendered = minion, rendered
        # The SLS files and the functions that need no second look.
        self.cleared: set[object] = set()
        self._warned: set[str] = set()
        self._unshown: list[str] = []
        self._objections: dict[str, Objection | None] = {}
        if state is not None:
            # Weak, so that the State closes its connection to the master as early as ever.
            self._state: Callable[[], Any] = weakref.ref(state)
            self._call = _displace(state, "call", self)
            self._watched: Callable[[], object] = lambda: None
            self._watch_modules()

    @classmethod
    def current(cls, rendered: object, minion: Callable[[], Minion]) -> "Run":
        """The run that is rendering. `rendered` is its set of SLS names, which identifies it."""
        frame = inspect.currentframe()
        while frame and frame.f_code.co_name != "render_state":
            frame = frame.f_back
        state = getattr(frame.f_locals.get("self"), "state", None) if frame else None
        run = getattr(state, "call", None)
        if isinstance(run, cls) and run._rendered is rendered:
            return run
        # A highstate has just synced, in this process, and may have brought a new library.
        if library := sys.modules.get("saltern"):
            library.forget_if_changed()
        return cls(minion(), rendered, state)

    def warn(self, message: str) -> None:
        """Log the message, and add it to the return of the next state. Once a run."""
        if message not in self._warned:
            self._warned.add(message)
            self._unshown.append(message)
            log.warning("%s", message)

    def __call__(self, low: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        self._watch_modules()  # Salt makes a new loader after `pkg.installed`, for one.
        trial = low.get("__prereq__")  # Its return is never shown.
        objection = self._judge_state(low)
        if objection and objection.status:
            stub = {key: low[key] for key in _IDENTITY if key in low}
            stub.update(state="saltern", fun="refused")
            stub.update(comment=objection.message, status=objection.status)
            if trial:
                low["__prereq__"] = False  # As `State.call` leaves it.
            low = stub
        elif objection:
            self.warn(objection.message)
        result = self._call(self._state(), low, *args, **kwargs)
        if self._unshown and not trial and isinstance(result, dict):
            result["warnings"] = [*result.get("warnings", ()), *self._unshown]
            self._unshown.clear()
        return result

    def _judge_state(self, low: dict[str, Any]) -> Objection | None:
        # For `watch` and `listen` Salt calls `mod_watch`, and names the real function in `sfun`.
        name = f"{low.get('state')}.{low.get('sfun') or low.get('fun')}"
        if name not in self._objections:
            states = self._state().states
            function = states[name] if name in states else None  # noqa: SIM401
            try:
                self._objections[name] = self.minion.check_function("state", name, function)
            except DeclarationError as error:
                self._objections[name] = Objection(f"{STATUS}: {error}", STATUS)
        return self._objections[name]

    def _watch_modules(self) -> None:
        functions = self._state().functions
        if functions is self._watched() or not isinstance(functions, LazyLoader):
            return
        self._watched = weakref.ref(functions)
        # On 3008 modules and states call each other through a second loader.
        for loader in (functions, vars(functions).get("_dunder_salt", functions)):
            _watch(loader, self)

    def admit(self, loader: Any, function: Callable[..., Any]) -> None:
        """Raise if the run may not call this function of the execution modules' loader."""
        # The loader also runs imports and `__virtual__` this way.
        if not inspect.isfunction(function) or function.__name__.startswith("__"):
            return
        names = [name for name, known in loader._dict.items() if known is function]
        found = (self.minion.check_function("module", name, function) for name in names)
        if objection := next(filter(None, found), None):
            if objection.status:
                raise InvalidPlatform(objection.message)
            self.warn(objection.message)
        self.cleared.add(function)


def _watch(loader: Any, run: Run) -> None:
    """Stand in for the `run` of a loader, which every call of one of its functions passes."""
    cleared, weak_loader, weak_run = run.cleared, weakref.ref(loader), weakref.ref(run)

    # A plain function: this is the gate's hottest path, and calling an object costs twice as much.
    def watcher(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if function not in cleared and (current := weak_run()):
            current.admit(weak_loader(), function)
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
