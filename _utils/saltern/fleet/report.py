"""Each minion's status, and the views of a fleet. The formats draw what this returns."""

import functools
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import salt.utils.data

from saltern.common.options import option
from saltern.compat import minions
from saltern.deploy import code
from saltern.deploy.past import hold
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError
from saltern.fleet import changes, records
from saltern.fleet.records import Record
from saltern.fleet.returns import CHANGED, COMPLIANT, DRIFTED, FAILED, LONGEST_TEXT, State
from saltern.review.report import wording

BEHIND, SILENT = "behind", "silent"
# The worst first.
STATUSES = (FAILED, DRIFTED, BEHIND, SILENT, CHANGED, COMPLIANT)
GOOD = (CHANGED, COMPLIANT)
SILENT_HOURS = 24
# Of one minion's grain, if that is a list.
VALUES_KEPT = 50

Row = dict[str, Any]


def select(opts: Mapping[str, Any], target: str) -> list[str]:
    found = minions.accepted(opts) if target == "*" else minions.matching(opts, target)
    if not found:
        raise SalternError(f"no accepted minion matches {target!r}")
    return found


def make(
    opts: Mapping[str, Any], target: str = "*", by: str | None = None, silent_hours: Any = None
) -> dict[str, Any]:
    hours = option(opts, "silent_hours", SILENT_HOURS) if silent_hours is None else silent_hours
    if type(hours) not in (int, float) or not hours > 0:
        raise SalternError(f"silent_hours must be a number above 0, not {hours!r}")
    now, site, kept = time.time(), Site.of(opts), records.Records(opts)
    found = {minion: kept.get(minion) for minion in select(opts, target)}
    heard = {m: one for m, one in found.items() if one and now - one.run.time < hours * 3600}
    passing = {minion: one for minion, one in heard.items() if one.run.outcome in GOOD}
    verdicts, notes = changes.compare(opts, passing)
    rows, plain = {}, functools.cache(State._asdict)
    for minion, record in found.items():
        status = heard[minion].run.outcome if minion in heard else SILENT
        is_behind = verdicts.get(minion) in (changes.CHANGED, changes.NOT_COMPARED)
        rows[minion] = {"status": BEHIND if is_behind else status, **_row(record, now, plain)}
    if unknown := [minion for minion, verdict in verdicts.items() if verdict == changes.UNKNOWN]:
        notes.append(
            f"Perhaps behind: {wording.some(unknown)} ran an earlier commit, and the master "
            "cannot render all of their states."
        )
    if code.running(site) is None:
        notes.append("Nothing is being recorded: the master is down, or lacks its engine.")
    counts, held = tally(rows.values()), hold.read(site)
    return {
        "report": "fleet",
        "time": int(now),
        "target": target,
        "commit": site.deployed().get(BASE),
        "held": bool(held),
        "counts": counts,
        "by": by,
        "groups": group(opts, rows, by),
        "minions": rows,
        "notes": notes,
        "retcode": int(any(counts[status] for status in STATUSES if status not in GOOD)),
    }


def tally(rows: Iterable[Row]) -> dict[str, int]:
    counts = Counter(row["status"] for row in rows)
    return {status: counts[status] for status in STATUSES}


def group(opts: Mapping[str, Any], rows: Mapping[str, Row], by: str | None) -> list[Row]:
    """The rows of a view. Any name that is not a view's is a grain's."""
    if by in (None, "minion"):
        return []
    if by in ("state", "sls"):
        return failures(rows, State._fields if by == "state" else ("result", "sls"))
    members, grains = defaultdict(list), minions.grains_reader(opts)
    for minion, row in rows.items():
        value = row["commit"] if by == "commit" else _grain(grains(minion), str(by))
        values = value[:VALUES_KEPT] if isinstance(value, list) and value else [value]
        for name in {"" if one is None else str(one)[:LONGEST_TEXT] for one in values}:
            members[name].append(minion)
    if by != "commit" and members.keys() == {""}:
        raise SalternError(
            f"none of these minions has the grain {by!r}: by takes a grain, minion, state, sls "
            "or commit"
        )
    return [
        {"name": name, "counts": tally(map(rows.__getitem__, ids)), "minions": ids}
        for name, ids in sorted(members.items())
    ]


def failures(
    rows: Mapping[str, Mapping[str, Any]], fields: tuple[str, ...] = State._fields
) -> list[Row]:
    """Each failure once, with its minions. The most common comes first."""
    members = defaultdict(list)
    for minion, row in rows.items():
        if row["status"] != SILENT:
            for key in {tuple(map(state.get, fields)) for state in row["failing"]}:
                members[key].append(minion)
    ordered = sorted(members, key=lambda key: (key[0] != FAILED, -len(members[key]), key))
    return [{**dict(zip(fields, key, strict=True)), "minions": members[key]} for key in ordered]


def _row(record: Record | None, now: float, plain: Callable[[State], Row]) -> Row:
    if not record:
        nothing = dict.fromkeys(("commit", "time", "jid", "test"))
        return {**nothing, "counts": {}, "failing": [], "changed": [], "days": ""}
    run = record.run
    return {
        "commit": run.commit,
        "time": int(run.time),
        "jid": run.jid,
        "test": run.is_test,
        "counts": run.counts,
        "failing": [plain(state) for state in run.states if state.result != CHANGED],
        "changed": [plain(state) for state in run.states if state.result == CHANGED],
        "days": record.days_until(now),
    }


def _grain(grains: Mapping[str, Any] | None, name: str) -> Any:
    return salt.utils.data.traverse_dict_and_list(grains or {}, name)
