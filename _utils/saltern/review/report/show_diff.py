"""A diff, written so that a change to a whole fleet fits on one screen."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from saltern.review.report import show_states, wording
from saltern.review.report.printout import Printout, Section, Span, width
from saltern.review.report.show_states import ROWS_SHOWN, SIGNS
from saltern.review.report.wording import count, place

GROUPS_SHOWN = 6

Facts = Mapping[str, Any]


def write(out: Printout, report: Facts) -> None:
    total = report["minions"]
    base, branch = (report["base"], "name"), (report["branch"], "name")
    merge, comparison = ("Merging ", branch, " into ", base), ("From ", base, " to ", branch)
    out.section(*merge if report["merge"] else comparison, ": ", _verdict(report))
    _problems(out, ("Would break", "bad"), report["broken"], total)
    _problems(out, ("Would compile again, and fails today with", "good"), report["mended"], total)
    shown, rest = out.first(report["groups"], GROUPS_SHOWN)
    for group in shown:
        _group(out, group, total)
    if rest:
        minions = {minion for group in rest for minion in group["minions"]}
        keys = sorted({key["key"] for group in rest for key in group["pillar"]})
        states = {s for each in rest for s in each["states_gained"] + each["states_lost"]}
        states |= {state["id"] for group in rest for state in group["states"]}
        files = sorted({file["path"] for group in rest for file in group["files"]})
        title = count(len(rest), "smaller group"), "strong"
        section = out.section(title, f", with {count(len(minions), 'minion')}")
        for label, names in (("keys", keys), ("states", sorted(states)), ("files", files)):
            if names:
                section.add(f"{label}: {wording.some(names, 5)}")
    _files(out, "State files", report["state_files"], total)
    _files(out, "Modules, which every minion syncs", report["modules"], total)
    _problems(out, ("Not compared, as they fail either way", "warn"), report["not_compared"], total)
    if report["result"] != "same":
        show_states.unknown(out, report["unknown"], total)


def add_problem(out: Printout, section: Section, problem: Facts, total: int) -> None:
    first, *others = problem["message"].split("\n")
    where = place(problem["file"], problem["line"])
    section.add((where, "place"), "  " if where and first else "", first)
    for line in others:
        section.add(f"    {line}")
    if problem["minions"]:
        section.add((f"    {out.who(problem['minions'], total)}", "faint"))


def _verdict(report: Facts) -> Span:
    total = count(report["minions"], "minion")
    if report["broken"]:
        broken = {minion for problem in report["broken"] for minion in problem["minions"]}
        return f"would break {len(broken):,} of {total}" if broken else "not possible", "bad"
    if report["affected"]:
        return f"changes {report['affected']:,} of {total}", "warn"
    if report["result"] == "different":
        return f"changes files, but no highstate of {total}", "warn"
    return f"no change for {total}", "good"


def _problems(out: Printout, title: Span, problems: Sequence[Facts], total: int) -> None:
    if problems:
        section = out.section(title)
        shown, rest = out.first(problems, ROWS_SHOWN)
        for problem in shown:
            add_problem(out, section, problem, total)
        section.and_more(rest, "cause")


def _group(out: Printout, group: Facts, total: int) -> None:
    ids = group["minions"]
    if len(ids) == total > wording.NAMES_SHOWN:
        section = out.section((f"All {total:,} minions", "strong"))
    else:
        section = out.section((count(len(ids), "minion"), "strong"), ": ", (out.names(ids), "name"))
    for change, names in (("added", group["states_gained"]), ("removed", group["states_lost"])):
        if names:
            sign, style = SIGNS[change]
            listed = wording.some(names, len(out.first(names, ROWS_SHOWN)[0]))
            section.add((f"{sign} {'state' if len(names) == 1 else 'states'} {listed}", style))
    shown, rest = out.first(_folded(out, group["pillar"]), ROWS_SHOWN)
    labels = [key["key"] + _values(out, key) for key in shown]
    for key, label in zip(shown, labels, strict=True):
        sign, style = SIGNS[key["change"]]
        gap = " " * max(width(labels) - len(label), 0) + "  "
        where = place(key.get("file"), key.get("line"))
        section.add((f"{sign} {key['key']}", style), _values(out, key), gap, (where, "place"))
        for example in key.get("examples", ()):
            section.add((f"    {example['minion']}", "faint"), _values(out, example))
    section.and_more(rest, "key")
    show_states.changes(out, section, group)


def _folded(out: Printout, keys: Sequence[Facts]) -> Sequence[Facts]:
    """Too many keys for the screen are told by their parents, as deep down as fits."""
    if out.full or len(keys) <= ROWS_SHOWN + 1:
        return keys
    out.was_cut = True
    families: dict[tuple[str, str], list[Facts]] = {}
    for depth in range(max(key["key"].count(":") for key in keys) or 1, 0, -1):
        families = defaultdict(list)
        for key in keys:
            families[":".join(key["key"].split(":")[:depth]), key["change"]].append(key)
        if len(families) <= ROWS_SHOWN + 1:
            break
    return [_family(*name, own) if own[1:] else own[0] for name, own in families.items()]


def _family(parent: str, change: str, keys: Sequence[Facts]) -> Facts:
    file = wording.some(sorted({key["file"] for key in keys if key.get("file")}), 1)
    return {"key": f"{parent}:* ({len(keys):,} keys)", "change": change, "file": file}


def _values(out: Printout, key: Facts) -> str:
    sides = [out.value(key[side]) for side in ("old", "new") if side in key]
    return f": {' -> '.join(sides)}" if sides else ""


def _files(out: Printout, title: str, files: Sequence[Facts], total: int) -> None:
    if not files:
        return
    section = out.section((title, "strong"))
    shown, rest = out.first(sorted(files, key=lambda f: -len(f.get("minions", ()))), ROWS_SHOWN)
    column = width(file["file"] for file in shown)
    for file in shown:
        sign, style = SIGNS[file["change"]]
        users = ""
        if "minions" in file:
            users = out.who(file["minions"], total) or "in no known minion's highstate"
        section.add((f"{sign} {file['file']:{column}}", style), "  ", users)
    section.and_more(rest, "file")
