"""From a job's return to the little that is kept of a highstate.

A return is the minion's claim, and may hold anything. A state's name, comment and changes can all
quote a file or a pillar value, so none of them is kept.
"""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from saltern.review.report import wording

COMPLIANT, CHANGED, DRIFTED, FAILED = "compliant", "changed", "drifted", "failed"
FAILING_KEPT, CHANGED_KEPT, LONGEST_TEXT = 50, 5, 200

NO_STATES = "the top file gives it no states"
_REQUISITE = "a requisite failed"
# Salt's words, and ours for them.
_CAUSES = {
    "failure_": "refused on this platform",
    "One or more requisite failed": _REQUISITE,
    "No Top file or master_tops data": NO_STATES,
    "No states found": NO_STATES,
    "Unable to render top file": "the top file does not render",
    "Pillar failed to render": "its pillar does not compile",
    "Rendering SLS": "the SLS does not render",
    "No matching sls found": "an SLS does not exist",
    "An exception occurred in this state": "an exception",
    "The following requisites were not found": "a requisite names nothing",
    "State '": "the state function is missing or misused",
}
_FIRST_ARGUMENT = {"state.apply": "mods", "state.test": "mods", "state.highstate": "test"}
# With any of these, a run says nothing of the minion's states as a whole.
_PARTIAL = ("mods", "exclude", "whitelist", "mock", "localconfig")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SLS_IN_ERROR = re.compile(r"(?:Rendering SLS '[^':]*:|No matching sls found for ')([^']*)'")


class State(NamedTuple):
    """A state that was not as it should be. A run that did not compile has one without an ID."""

    result: str
    sls: str = ""
    id: str = ""
    function: str = ""
    cause: str = ""


class Run(NamedTuple):
    time: float
    jid: str
    commit: str | None
    is_test: bool
    outcome: str
    # How many states had each outcome.
    counts: dict[str, int]
    states: list[State]


class Highstate(NamedTuple):
    run: Run
    # The environments that the job named.
    asked: set[str]


def highstate(load: Mapping[str, Any]) -> Highstate | None:
    """None if the job was no whole highstate, or if the minion did not run it."""
    for function, arguments, result in _calls(load):
        if not isinstance(function, str) or function not in _FIRST_ARGUMENT:
            continue
        given = _keywords(function, arguments)
        is_test = function == "state.test" or bool(given.get("test"))
        is_trial = any(map(given.get, _PARTIAL)) or (is_test and given.get("pillar"))
        if not is_trial and _has_run(result):
            asked = {_text(given[key]) for key in ("saltenv", "pillarenv") if given.get(key)}
            return Highstate(_run(_text(load.get("jid")), result, is_test), asked)
    return None


def is_busy(result: Any) -> bool:
    """Whether the minion declined because another state run is under way."""
    first = result[0] if isinstance(result, list) and result else None
    return isinstance(first, str) and first.startswith('The function "')


def _has_run(result: Any) -> bool:
    """A highstate that is disabled or queued answers as if it were one state."""
    return "result" not in result if isinstance(result, dict) else not is_busy(result)


def _calls(load: Mapping[str, Any]) -> Iterator[tuple[Any, Any, Any]]:
    """One job can call several functions."""
    function, result = load.get("fun"), load.get("return")
    arguments = load.get("fun_args", load.get("arg"))
    if not isinstance(function, list):
        yield function, arguments, result
    elif isinstance(arguments, list) and isinstance(result, dict | list):
        results = [result.get(_text(f)) for f in function] if isinstance(result, dict) else result
        yield from zip(function, arguments, results, strict=False)


def _keywords(function: str, arguments: Any) -> dict[Any, Any]:
    """A published job and a schedule send a mapping; `salt-call` sends the words as typed."""
    given = {}
    for argument in arguments if isinstance(arguments, list) else ():
        if isinstance(argument, dict):
            given.update(argument)
            continue
        name, value = _FIRST_ARGUMENT[function], argument
        if isinstance(argument, str):
            if keyword := re.match(r"(\w+)=(.*)", argument[:LONGEST_TEXT], re.DOTALL):
                name, value = keyword.groups()
            value = None if value.lower() in ("false", "none", "null", "no", "off", "0") else value
        given[name] = value
    return given


def _run(jid: str, result: Any, is_test: bool) -> Run:
    commit, counts = None, Counter[str]()
    if isinstance(result, dict):
        found: list[tuple[str, Any, Any]] = []
        for tag, state in result.items():
            if not isinstance(state, dict):
                found.append((FAILED, tag, {}))
            elif (passed := state.get("result", False)) is None:
                is_test = True
                found.append((DRIFTED, tag, state))
            elif passed is not True or ("status" in state and _cause(state["status"])):
                found.append((FAILED, tag, state))
            elif state.get("changes"):
                found.append((CHANGED, tag, state))
        found = [(DRIFTED if is_test and was == CHANGED else was, t, s) for was, t, s in found]
        counts.update(was for was, _, _ in found)
        counts[COMPLIANT] = len(result) - len(found)
        states = [_state(*each) for each in found]
        claims = (state.get("__commit__") for state in result.values() if isinstance(state, dict))
        commit = next((c for c in claims if isinstance(c, str) and _COMMIT.fullmatch(c)), None)
    else:
        errors = result[:FAILING_KEPT] if isinstance(result, list) and result else [result]
        states = [_error(errors[0]), *(each for each in map(_error, errors[1:]) if each.sls)]
        counts[FAILED] = 1
    outcome = next((was for was in (FAILED, DRIFTED, CHANGED) if counts[was]), COMPLIANT)
    return Run(time.time(), jid, commit, is_test, outcome, dict(+counts), _worth_keeping(states))


def _worth_keeping(states: list[State]) -> list[State]:
    """One failure can take hundreds of states with it. Those are only counted."""
    own = list(dict.fromkeys(state for state in states if state.cause != _REQUISITE)) or states[:1]
    failed, drifted, changed = (
        [state for state in own if state.result == result] for result in (FAILED, DRIFTED, CHANGED)
    )
    return (failed + drifted)[:FAILING_KEPT] + changed[:CHANGED_KEPT]


def _state(result: str, tag: Any, state: Mapping[str, Any]) -> State:
    cause = _cause(state.get("status")) or _cause(state.get("comment")) if result == FAILED else ""
    parts = tag.split("_|-") if isinstance(tag, str) else []
    if len(parts) < 4 or parts[0] == "no":
        return State(result, cause=cause or "an answer that is no state's")
    function = _text(f"{parts[0]}.{parts[-1]}")
    return State(result, _text(state.get("__sls__")), _text(parts[1]), function, cause)


def _error(message: Any) -> State:
    named = _SLS_IN_ERROR.match(message) if isinstance(message, str) else None
    cause = _cause(message) or "the highstate did not compile, or ended with an error"
    return State(FAILED, _text(named and named[1]), cause=cause)


def _cause(message: Any) -> str:
    text = message if isinstance(message, str) else ""
    return next((ours for start, ours in _CAUSES.items() if text.startswith(start)), "")


def _text(claim: Any) -> str:
    text = str(claim) if isinstance(claim, str | int | float) else ""
    return wording.printable(text[:LONGEST_TEXT])[:LONGEST_TEXT]
