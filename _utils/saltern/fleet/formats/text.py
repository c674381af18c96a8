"""The report, a rollout and the history, for a terminal."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from saltern.deploy.status import age
from saltern.fleet import report as reporting
from saltern.fleet.formats.export import name_of
from saltern.review.report.printout import Printout, Section, Span, width
from saltern.review.report.wording import count

ROWS_SHOWN = 30
_STYLES = {
    **dict.fromkeys(("failed", "refused"), "bad"),
    **dict.fromkeys(("compliant", "changed", "passed", "served"), "good"),
}

Answer = Mapping[str, Any]


def render(answer: Answer, *, colour: bool = False) -> str:
    out = Printout(bool(answer.get("full")))
    {"fleet": _fleet, "rollout": _rollout}.get(answer.get("report", ""), _history)(out, answer)
    for note in answer.get("notes", ()):
        out.section((note, "warn"))
    if written := answer.get("written"):
        out.section(f"Wrote {' and '.join(written)}.")
    if out.was_cut:
        out.section(("Some is left out: add full=True.", "faint"))
    return out.text(colour=colour)


def _fleet(out: Printout, report: Answer) -> None:
    rows, by = report["minions"], report["by"]
    served = "Base is not deployed."
    if commit := report["commit"]:
        served = f"Base is {'held by a rollback at' if report['held'] else 'at'} {commit[:12]}."
    out.section(f"{count(len(rows), 'minion')}: ", *_tally(report["counts"]), f". {served}")
    if by == "minion" or (by is None and len(rows) == 1):
        _minions(out, rows)
    elif by in ("state", "sls"):
        _failures(out, report["groups"])
    elif by:
        _groups(out, by, report["groups"])
    else:
        _failures(out, reporting.failures(rows))
        _names(out, rows, (reporting.BEHIND, reporting.SILENT))


def _minions(out: Printout, rows: Mapping[str, Answer]) -> None:
    ordered = sorted(rows, key=lambda minion: reporting.STATUSES.index(rows[minion]["status"]))
    shown, rest = out.first(ordered, ROWS_SHOWN)
    section, widest = out.section(("By minion", "strong")), width(shown)
    for minion in shown:
        row, facts = rows[minion], "no highstate is recorded"
        if row["time"]:
            commit = (row["commit"] or "no commit")[:12]
            kind = "test" if row["test"] else "job"
            facts = f"{commit:12}  {age(row['time'])} ago  {kind} {row['jid']}"
        section.add(f"{minion:{widest}}  ", _styled(row["status"], 11), facts)
        states, _ = out.first(row["failing"] + row["changed"], 3 if len(rows) > 1 else ROWS_SHOWN)
        for state in states:
            section.add("    ", _styled(state["result"], 9), name_of(state))
    section.and_more(rest, "minion")


def _failures(out: Printout, failures: Sequence[Answer]) -> None:
    if failures:
        section = out.section(("What is wrong", "strong"))
        shown, rest = out.first(failures, ROWS_SHOWN)
        for each in shown:
            where = f" on {count(len(each['minions']), 'minion')}: {out.names(each['minions'])}"
            section.add(_styled(each["result"], 9), (name_of(each), "name"), where)
            out.was_cut |= not out.full and len(each["minions"]) > 4
        section.and_more(rest, "failure")


def _groups(out: Printout, by: str, groups: Sequence[Answer]) -> None:
    ordered = sorted(groups, key=lambda group: [-number for number in group["counts"].values()][:4])
    shown, rest = out.first(ordered, ROWS_SHOWN)
    names = [group["name"][: 12 if by == "commit" else None] or "(none)" for group in shown]
    section, widest = out.section((f"By {by}", "strong")), width(names)
    for name, group in zip(names, shown, strict=True):
        members = f": {out.names(group['minions'])}" if by == "commit" else ""
        section.add(f"{name:{widest}}  ", *_tally(group["counts"]), members)
    section.and_more(rest, "group")


def _names(out: Printout, rows: Mapping[str, Answer], statuses: Iterable[str]) -> None:
    members = defaultdict(list)
    for minion, row in rows.items():
        members[row["status"]].append(minion)
    for status in filter(members.get, statuses):
        out.section((f"{status.capitalize()}: ", "strong"), out.names(members[status]))
        out.was_cut |= not out.full and len(members[status]) > 4


def _rollout(out: Printout, answer: Answer) -> None:
    rows, what = answer["minions"], f"{answer['commit'][:12]} of {answer['env']}"
    before = f" {answer['done_before']:,} had passed before." if answer["done_before"] else ""
    if not rows:
        out.section(f"No minion needs {what}.{before}")
    elif "plan" in answer:
        reasons = Counter(row["reason"] for row in rows.values())
        why = ", ".join(f"{number:,} {reason}" for reason, number in reasons.items())
        section = out.section(f"Would apply {what} to {count(len(rows), 'minion')}: {why}.{before}")
        shown, rest = out.first(answer["plan"], ROWS_SHOWN)
        for number, wave in enumerate(shown, 1):
            section.add(f"{number:2}. {wave['kind']:6}  ", out.names(wave["minions"]))
        section.and_more(rest, "wave")
    else:
        _outcome(out, f"Rollout of {what}: ", rows).title.append(before)
    if answer.get("stopped"):
        out.section((f"Stopped: {answer['stopped']}.", "bad"))
    if back := answer.get("rollback"):
        section = _outcome(out, f"Rolled back to {back['commit'][:12]}: ", back["minions"])
        section.add("Base is held there until saltern.resume.")
        section.add(f"If you have several masters, then {back['other_masters']}")


def _outcome(out: Printout, title: str, rows: Mapping[str, Answer]) -> Section:
    section = out.section(title, *_tally(Counter(row["status"] for row in rows.values())), ".")
    _failures(out, reporting.failures(rows))
    _names(out, rows, ("failed before", "unreachable"))
    return section


def _history(out: Printout, answer: Answer) -> None:
    steps = answer["history"]
    section = out.section(("Newest first, in UTC" if steps else "Nothing is recorded.", "strong"))
    widest = width(step["env"] for step in steps)
    for step in steps:
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(step["time"]))
        commit = (step["commit"] or step["old"] or "")[:12]
        action = _styled(step["action"], 13)
        section.add(f"{when}  {step['env']:{widest}}  ", action, f"{commit}  {step['subject']}")
        if step["reason"]:
            section.add(f"    {step['reason']}")


def _tally(counts: Mapping[str, int]) -> list[Span]:
    spans: list[Span] = []
    for status, number in counts.items():
        spans += [", ", (f"{number:,} {status}", _STYLES.get(status, "warn"))] if number else []
    return spans[1:]


def _styled(word: str, room: int) -> Span:
    return f"{word:{room}}", _STYLES.get(word, "warn")
