"""What speaks against a commit, from each minion's pillar and states before and after it.

The gate, `check` and `diff` all ask here, so they cannot disagree.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from saltern.common.options import option
from saltern.errors import SalternError
from saltern.review.checking import findings
from saltern.review.checking.findings import Finding
from saltern.review.problem import Problem
from saltern.review.report import wording

MAX_LOSS = 50
GAVE_UP = "not rendered, because it ran out of time for other minions"


@dataclass(frozen=True)
class Summary:
    """One minion's pillar, without its data. It travels between releases as JSON."""

    errors: Sequence[Problem] = ()
    # The faults in pillar `salt`.
    bad_settings: Sequence[Problem] = ()
    # How many values the pillar holds, if it compiles.
    values: int | None = None
    # The sources that add something to it, and those that add nothing.
    giving: Sequence[str] = ()
    idle: Sequence[str] = ()
    # The options in `salt:master:config` that the master does not have.
    pending_options: Sequence[str] = ()
    # False if there was no time left to compile it, so that its error proves nothing.
    tried: bool = True
    # The errors in its top data and its states. None if they were not rendered.
    faults: Sequence[Finding] | None = None
    # True if it is known to have the same pillar in the commit in service.
    is_as_before: bool = False

    @classmethod
    def of_json(cls, facts: Mapping[str, Any]) -> "Summary":
        known = {each.name: facts[each.name] for each in fields(cls) if each.name in facts}
        for name in ("errors", "bad_settings"):
            known[name] = [Problem(*problem) for problem in known.get(name, ())]
        if known.get("faults"):
            known["faults"] = [Finding(kind, Problem(*place)) for kind, place in known["faults"]]
        return cls(**known)


Summaries = Mapping[str, Summary]


class Objection(NamedTuple):
    """`kind` is what `check` calls it."""

    kind: str
    problem: Problem
    minions: list[str]


def is_gated(opts: Mapping[str, Any]) -> bool:
    return bool(option(opts, "gate", True))


def objections(before: Summaries, after: Summaries, opts: Mapping[str, Any]) -> list[Objection]:
    """The commonest first. A fault that a minion has already is no objection."""
    found = defaultdict(list)
    for minion, new in sorted(after.items()):
        old = before.get(minion, Summary())
        if new.errors and not (old.errors and old.tried):
            found["broken", new.errors[0]].append(minion)
        for problem in new_bad_settings(old, new):
            found["bad-setting", problem].append(minion)
        for problem in new_faults(old.faults, new.faults):
            found["states", problem].append(minion)
    faults = [Objection(*what, minions) for what, minions in found.items()]
    return sorted(faults, key=lambda each: -len(each.minions)) + wipe_outs(before, after, opts)


def new_faults(old: Sequence[Finding] | None, new: Sequence[Finding] | None) -> list[Problem]:
    """The errors in states that a minion would gain, if its states render today."""
    proven = [each for each in old or () if each.problem.message != GAVE_UP]
    if old is None or any(findings.stops_highstate(kind) for kind, _ in proven):
        return []
    known = {(kind, problem.file) for kind, problem in proven}
    errors = (each for each in new or () if each.kind in findings.ERRORS)
    return [problem for kind, problem in errors if (kind, problem.file) not in known]


def new_bad_settings(old: Summary, new: Summary) -> list[Problem]:
    """Any pillar that compiles is better than one that does not."""
    known = {problem.message for problem in old.bad_settings}
    return [each for each in new.bad_settings if each.message not in known and not old.errors]


def wipe_outs(
    before: Summaries, after: Summaries, opts: Mapping[str, Any], *, whole: bool = True
) -> list[Objection]:
    """Minions that lose most of their values, or else a source that the `whole` fleet loses."""
    limit = _max_loss(opts)
    sizes = {
        minion: (old, new)
        for minion in sorted(before.keys() & after.keys())
        if (old := before[minion].values) and (new := after[minion].values) is not None
        if new < old and limit < 100
    }
    if losers := [m for m, (old, new) in sizes.items() if 100 * (old - new) > limit * old]:
        old, new = sizes[losers[0]]
        message = (
            f"more than {limit}% of the pillar would be gone (saltern.gate_max_loss): "
            f"{losers[0]} would keep {new:,} of {wording.count(old, 'value')}"
        )
        return [Objection("wipe-out", Problem("", 0, message), losers)]
    giving = {source for summary in after.values() for source in summary.giving}
    lost = defaultdict(list)
    for minion in sizes if whole else ():
        for source in {*before[minion].giving} & {*after[minion].idle} - giving:
            lost[f"{source} would give nothing to any minion"].append(minion)
    return [Objection("wipe-out", Problem("", 0, text), lost[text]) for text in sorted(lost)]


def two_steps(after: Summaries) -> str:
    """The way forward for a commit that may need master options which it brings itself."""
    names = sorted({name for summary in after.values() for name in summary.pending_options})
    if not names:
        return ""
    return (
        f"The master does not run with salt:master:config's {wording.some(names)} yet. If the "
        "pillar needs that, take two steps: deploy the options alone and apply salt.master to "
        "the master, then deploy the pillar."
    )


def _max_loss(opts: Mapping[str, Any]) -> int:
    text = str(option(opts, "gate_max_loss", MAX_LOSS)).rstrip("% ")
    if not (text.isdecimal() and int(text) <= 100):
        raise SalternError("saltern.gate_max_loss must be a whole percentage, from 0 to 100")
    return int(text)
