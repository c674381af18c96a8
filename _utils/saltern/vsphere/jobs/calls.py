"""Makes a Salt function or state of an operation on one object.

A loader module writes `def service_start(host: Target, service_name: str)`. The decorator drops
the first parameter, adds the filters, `profile` and `all_hosts` to the signature and the
docstring, checks the arguments, and runs the operation for each object that the call is about.
"""

import functools
import inspect
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

from saltern.common.options import unwrap
from saltern.errors import SalternError
from saltern.vsphere.client import wire
from saltern.vsphere.inventory import NOUNS
from saltern.vsphere.jobs import changes, selection, signatures
from saltern.vsphere.jobs.signatures import Form, Request
from saltern.vsphere.jobs.target import Target

log = logging.getLogger(__name__)

Operation = Callable[..., Any]
Decorator = Callable[[Operation], Callable[..., Any]]

# Most of these only wait for a task; the session's `concurrency` limits the requests.
_THREADS = 256


class Hub(Protocol):
    """The little that is needed of the identity hub."""

    def current(self) -> Any: ...

    def inventory_changed(self, opts: Mapping[str, Any]) -> None: ...


@dataclass(frozen=True)
class Caller:
    """The minion on which a call runs."""

    opts: Mapping[str, Any]
    pillar: Mapping[str, Any]
    grains: Mapping[str, Any]
    context: dict[str, Any]
    hub: Hub


class Calls:
    """The decorators for one kind of object. Their options are those of `signatures.Form`."""

    def __init__(self, kind: str, caller: Callable[[], Caller]):
        self._kind, self._caller = kind, caller

    def of(self, kind: str) -> "Calls":
        return Calls(kind, self._caller)

    def read(self, *leading: str, **options: Any) -> Decorator:
        return self._decorator(Form(self._kind, leading, **options), _function)

    def write(self, *leading: str, **options: Any) -> Decorator:
        return self._decorator(Form(self._kind, leading, writes=True, **options), _function)

    def state(self, *leading: str, **options: Any) -> Decorator:
        """The operation returns a `changes.Plan`."""
        form = Form(self._kind, leading, writes=True, is_state=True, **options)
        return self._decorator(form, _state)

    def _decorator(self, form: Form, run: Callable[..., Any]) -> Decorator:
        def decorate(operation: Operation) -> Callable[..., Any]:
            public = signatures.Public(form, operation)
            # Salt reads the signature of the innermost function.
            operation.__signature__ = public.signature  # type: ignore[attr-defined]
            operation.__doc__ = f"{inspect.getdoc(operation)}\n\n{public.explanation}"

            @functools.wraps(operation)
            def function(*args: Any, **kwargs: Any) -> Any:
                return run(operation, public, self._caller(), args, kwargs)

            return function

        return decorate


def _function(
    operation: Operation,
    public: signatures.Public,
    caller: Caller,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    on_identity = caller.hub.current() is not None
    request = public.bind(args, kwargs, on_identity=on_identity)
    if request.service_instance is not None and not on_identity:
        request = _through(request, caller)
    results = _each(request, caller, lambda target: operation(target, **request.arguments))
    failures = {name: error for name, error in results.items() if isinstance(error, SalternError)}
    single, combine = on_identity or request.single, public.form.combine
    if failures and (single or combine):
        raise SalternError("; ".join(f"{name}: {error}" for name, error in failures.items()))
    if combine:
        return wire.plain(combine(results))
    if single:
        return wire.plain(*results.values())
    if failures:
        caller.context["retcode"] = 1
    for name, error in failures.items():
        results[name] = {"result": False, "error": f"{name}: {error}"}
    return wire.plain(results)


def _state(
    operation: Operation,
    public: signatures.Public,
    caller: Caller,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> dict[str, Any]:
    name = kwargs.get("name", args[0] if args else "")
    test, on_identity = bool(caller.opts.get("test")), caller.hub.current() is not None
    # What the earlier states of a test run would have brought about.
    previewed = caller.context.setdefault("saltern.vsphere.previewed", set()) if test else set()
    try:
        request = public.bind(args, kwargs, on_identity=on_identity)
        results = _each(
            request,
            caller,
            lambda target: changes.carry_out(operation(target, **request.arguments), test=test),
        )
    except SalternError as error:
        result, comment = _failure([("", error)], previewed)
        return {"name": name, "result": result, "changes": {}, "comment": comment}
    outcomes = {
        key: changes.Outcome(error=result) if isinstance(result, SalternError) else result
        for key, result in results.items()
    }
    changed = {key: wire.plain(one.changes) for key, one in outcomes.items() if one.changes}
    for key, one in outcomes.items():
        previewed.update((key, setting) for setting, value in one.new.items() if value is True)
    if on_identity or request.single:
        what, changed = name, next(iter(changed.values()), {})
    else:
        what = f"{len(changed) or len(outcomes)} of {len(outcomes)} {NOUNS[public.form.kind]}s"
    verdict = ("would be changed" if test else "changed") if changed else "already as wanted"
    result, comment = None if test and changed else True, f"{what}: {verdict}"
    if errors := [(f"{key}: ", one.error) for key, one in outcomes.items() if one.error]:
        result, comment = _failure(errors, previewed)
    return {"name": name, "result": result, "changes": changed, "comment": comment}


def _failure(
    errors: list[tuple[str, SalternError]], previewed: set[tuple[str, str]]
) -> tuple[bool | None, str]:
    comment = "\n".join(f"{prefix}{error}" for prefix, error in errors)
    if all(isinstance(e, changes.NotYet) and e.awaits in previewed for _, e in errors):
        return None, f"An earlier state would change this, so there is no preview:\n{comment}"
    return False, comment


def _each(request: Request, caller: Caller, work: Callable[[Target], Any]) -> dict[str, Any]:
    """Each object's result, or its error, by name."""

    def attempt(target: Target) -> Any:
        try:
            if call:
                selection.confine(target, request.wanted)
            return work(target)
        except SalternError as error:
            return error
        except Exception as error:
            # The other objects' writes have happened, and must still be reported.
            log.exception("Unexpected error on %s", target.name)
            return SalternError(f"unexpected {type(error).__name__}; see the minion's log")

    if call := caller.hub.current():
        name = caller.grains.get("name", call.id)
        targets = [selection.on_identity(request.wanted, call.batch, call.handle, name)]
        results = [call.blocking(attempt, targets[0])]
    else:
        targets = selection.on_minion(request.wanted, unwrap(caller.opts), unwrap(caller.pillar))
        with ThreadPoolExecutor(_THREADS) as pool:
            results = list(pool.map(attempt, targets))
    if any(target.changed_grains for target in targets):
        caller.hub.inventory_changed(caller.opts)
    if request.newcomer is not None:
        return {request.newcomer: results[0]}
    counts = Counter(target.name for target in targets)
    names = (t.name if counts[t.name] == 1 else f"{t.name} ({t.ref.id})" for t in targets)
    return dict(zip(names, results, strict=True))


def _through(request: Request, caller: Caller) -> Request:
    """saltext.vmware's own states hand over their connection: use the profile that it is for."""
    address = request.service_instance._stub.host
    name = selection.profile_at(address, unwrap(caller.opts), unwrap(caller.pillar))
    return request.with_profile(name)
