"""Runs an operation for each object that a call is about, as a Salt function or a state."""

import functools
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from saltern import identities
from saltern.common.options import unwrap
from saltern.errors import SalternError
from saltern.identities import vouching
from saltern.vsphere.client import wire
from saltern.vsphere.jobs import changes, selection
from saltern.vsphere.jobs.batch import parse_handle
from saltern.vsphere.jobs.invocation import Invocation, bind
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import NOUNS, ROOT
from saltern.vsphere.loader import SaltFunction

log = logging.getLogger(__name__)

# Most of these only wait for a task; the session's `concurrency` limits the requests.
_THREADS = 256
_UNSEEN = "made by a state without a preview"


class Caller(NamedTuple):
    """The minion on which a call runs."""

    opts: Mapping[str, Any]
    pillar: Mapping[str, Any]
    grains: Mapping[str, Any]
    context: dict[str, Any]


def run_function(
    function: SaltFunction, caller: Caller, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    wanted = bind(function, args, kwargs, _own_kind())
    results = _each(wanted, caller, lambda target: function.operation(target, **wanted.arguments))
    failures = {name: error for name, error in results.items() if isinstance(error, SalternError)}
    if function.then:
        for name in results.keys() - failures.keys():
            function.then(results[name], wanted.arguments)
    if failures and (wanted.single or function.combine):
        raise SalternError("; ".join(f"{name}: {error}" for name, error in failures.items()))
    if function.combine:
        return wire.plain(function.combine(results))
    if wanted.single:
        return wire.plain(*results.values())
    if failures:
        caller.context["retcode"] = 1
    for name, error in failures.items():
        results[name] = {"result": False, "error": f"{name}: {error}"}
    return wire.plain(results)


def run_state(
    function: SaltFunction, caller: Caller, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    name = kwargs.get("name", args[0] if args else "")
    test = bool(caller.opts.get("test"))
    # What the earlier states of a test run would have brought about.
    previewed: set[changes.Effect] = set()
    try:
        wanted = bind(function, args, kwargs, _own_kind())
        if test:
            previewed = caller.context.setdefault(_previews_key(wanted, caller), set())
        plan = functools.partial(function.operation, **wanted.arguments)
        results = _each(wanted, caller, lambda target: changes.carry_out(plan(target), test=test))
    except changes.NeedsEarlierState as error:
        result, comment = _failure([("", _wrong_argument(plan) or error)], previewed, wanted)
        return {"name": name, "result": result, "changes": {}, "comment": comment}
    except SalternError as error:
        return {"name": name, "result": False, "changes": {}, "comment": str(error)}
    outcomes = {
        key: changes.StateChanges(error=result) if isinstance(result, SalternError) else result
        for key, result in results.items()
    }
    changed = {key: wire.plain(one.changes) for key, one in outcomes.items() if one.changes}
    previewed.update(*(one.effects for one in outcomes.values()))
    if wanted.single:
        what, changed = name, next(iter(changed.values()), {})
    else:
        what = f"{len(changed) or len(outcomes)} of {len(outcomes)} {NOUNS[wanted.kind]}s"
    verdict = ("would be changed" if test else "changed") if changed else "already as wanted"
    result, comment = None if test and changed else True, f"{what}: {verdict}"
    if errors := [(f"{key}: ", one.error) for key, one in outcomes.items() if one.error]:
        result, comment = _failure(errors, previewed, wanted)
    return {"name": name, "result": result, "changes": changed, "comment": comment}


def _own_kind() -> str | None:
    call = identities.current()
    return parse_handle(call.handle)[1].type if call else None


class _Missing:
    """Stands for an object that does not exist yet."""

    def __getattr__(self, _: str) -> Any:
        raise changes.NeedsEarlierState("it does not exist")


def _wrong_argument(plan: Callable[[Any], object]) -> SalternError | None:
    """Operations check their arguments before their first read, so that much can be previewed."""
    try:
        plan(_Missing())
    except SalternError as error:
        return None if isinstance(error, changes.NeedsEarlierState) else error
    return None


def _previews_key(wanted: Invocation, caller: Caller) -> str:
    """What would happen in one vCenter is of no help in another."""
    if identities.current():
        return "saltern.vsphere.previewed"
    profile = selection.profile_of(wanted, unwrap(caller.opts), unwrap(caller.pillar))
    return f"saltern.vsphere.previewed.{profile.name}"


def _failure(
    errors: list[tuple[str, SalternError]], previewed: set[changes.Effect], wanted: Invocation
) -> tuple[bool | None, str]:
    def is_averted(error: SalternError) -> bool:
        return isinstance(error, changes.NeedsEarlierState) and all(
            effect in previewed or (_UNSEEN, effect[-1]) in previewed for effect in error.awaits
        )

    comment = "\n".join(f"{prefix}{error}" for prefix, error in errors)
    if not all(is_averted(error) for _, error in errors):
        return False, comment
    # Its own effects are unknown, but for the name of what it is to make.
    if "present" in wanted.function.operation.__name__:
        previewed.add((_UNSEEN, str(wanted.arguments.get(next(iter(wanted.function.own))))))
    return None, f"An earlier state would change this, so there is no preview:\n{comment}"


def _each(wanted: Invocation, caller: Caller, work: Callable[[Target], Any]) -> dict[str, Any]:
    """Each object's result, or its error, by name."""

    def attempt(target: Target) -> Any:
        target.master = master
        try:
            if call:
                selection.confine(target, wanted)
            return work(target)
        except SalternError as error:
            return error
        except Exception as error:
            # The other objects' writes have happened, and must still be reported.
            log.exception("Unexpected error on %s", target.name)
            return SalternError(f"unexpected {type(error).__name__}; see the minion's log")

    opts = unwrap(caller.opts)
    call = identities.current()
    master = vouching.through_hub(opts, caller.grains.get("identity_parent", opts["id"]))
    if call:
        name = caller.grains.get("name", call.id)
        targets = [selection.on_identity(wanted, call.batch, call.handle, name)]
        results = [call.blocking(attempt, targets[0])]
    else:
        targets = selection.on_minion(wanted, opts, unwrap(caller.pillar))
        with ThreadPoolExecutor(_THREADS) as pool:
            results = list(pool.map(attempt, targets))
    if any(target.changed_grains for target in targets):
        identities.inventory_changed(caller.opts)
    if wanted.single and results and (name := _subject(wanted)):
        return {name: results[0]}
    counts = Counter(target.name for target in targets)
    names = (t.name if counts[t.name] == 1 else f"{t.name} ({t.ref.id})" for t in targets)
    return dict(zip(names, results, strict=True))


def _subject(wanted: Invocation) -> str | None:
    """An operation on a container is about the thing in it that its first argument names."""
    function = wanted.function
    first = next(iter(function.own), "")
    on_container = function.kind == ROOT or function.after or function.anywhere
    return (
        wanted.arguments.get(first) if on_container and first.endswith(("name", "host")) else None
    )
