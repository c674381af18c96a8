"""A diff, written so that a change to a whole fleet fits on one screen."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from saltern.review.report import wording
from saltern.review.report.page import Page, Section, Span, width
from saltern.review.report.wording import count, place

GROUPS_SHOWN = 6
ROWS_SHOWN = 8
_SIGNS = {"added": ("+", "good"), "removed": ("-", "bad"), "changed": ("~", "warn")}

Facts = Mapping[str, Any]


def write(page: Page, report: Facts) -> None:
    total = report["minions"]
    base, branch = (report["base"], "name"), (report["branch"], "name")
    subject = (
        ("Merging ", branch, " into ", base) if report["merge"] else ("From ", base, " to ", branch)
    )
    page.section(*subject, ": ", _verdict(report))
    _problems(page, ("Would break", "bad"), report["broken"], total)
    _problems(page, ("Would compile again, and fails today with", "good"), report["mended"], total)
    shown, rest = page.first(report["groups"], GROUPS_SHOWN)
    for group in shown:
        _group(page, group, total)
    if rest:
        minions = {minion for group in rest for minion in group["minions"]}
        keys = sorted({key["key"] for group in rest for key in group["pillar"]})
        states = sorted(
            {s for group in rest for s in group["states_gained"] + group["states_lost"]}
        )
        section = page.section(
            (f"{count(len(rest), 'smaller group')}", "strong"),
            f", with {count(len(minions), 'minion')}",
        )
        for label, names in (("keys", keys), ("states", states)):
            if names:
                section.add(f"{label}: {wording.some(names, 5)}")
    _files(page, "State files", report["state_files"], total)
    _files(page, "Modules, which every minion syncs", report["modules"], total)
    _problems(
        page, ("Not compared, as they fail either way", "warn"), report["not_compared"], total
    )


def add_problem(page: Page, section: Section, problem: Facts, total: int) -> None:
    first, *others = problem["message"].split("\n")
    where = place(problem["file"], problem["line"])
    section.add((where, "place"), "  " if where and first else "", first)
    for line in others:
        section.add(f"    {line}")
    if problem["minions"]:
        section.add((f"    {_who(page, problem['minions'], total)}", "faint"))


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


def _who(page: Page, ids: Sequence[str], total: int) -> str:
    if len(ids) == total > wording.NAMES_SHOWN:
        return f"all {total:,} minions"
    return page.names(ids)


def _problems(page: Page, title: Span, problems: Sequence[Facts], total: int) -> None:
    if problems:
        section = page.section(title)
        shown, rest = page.first(problems, ROWS_SHOWN)
        for problem in shown:
            add_problem(page, section, problem, total)
        _and_more(section, rest, "cause")


def _and_more(section: Section, rest: Sequence[Any], noun: str) -> None:
    if rest:
        section.add((f"  and {count(len(rest), f'more {noun}')}", "faint"))


def _group(page: Page, group: Facts, total: int) -> None:
    ids = group["minions"]
    if len(ids) == total > wording.NAMES_SHOWN:
        section = page.section((f"All {total:,} minions", "strong"))
    else:
        section = page.section(
            (count(len(ids), "minion"), "strong"), ": ", (page.names(ids), "name")
        )
    for change, names in (("added", group["states_gained"]), ("removed", group["states_lost"])):
        if names:
            sign, style = _SIGNS[change]
            listed = wording.some(names, len(page.first(names, ROWS_SHOWN)[0]))
            section.add((f"{sign} {'state' if len(names) == 1 else 'states'} {listed}", style))
    shown, rest = page.first(_folded(page, group["pillar"]), ROWS_SHOWN)
    labels = [key["key"] + _values(page, key) for key in shown]
    for key, label in zip(shown, labels, strict=True):
        sign, style = _SIGNS[key["change"]]
        gap = " " * max(width(labels) - len(label), 0) + "  "
        where = place(key.get("file"), key.get("line"))
        section.add((f"{sign} {key['key']}", style), _values(page, key), gap, (where, "place"))
        for example in key.get("examples", ()):
            section.add((f"    {example['minion']}", "faint"), _values(page, example))
    _and_more(section, rest, "key")


def _folded(page: Page, keys: Sequence[Facts]) -> Sequence[Facts]:
    """Too many keys for the screen are told by their parents, as deep down as fits."""
    if page.full or len(keys) <= ROWS_SHOWN + 1:
        return keys
    page.was_cut = True
    families: dict[tuple[str, str], list[Facts]] = {}
    for depth in range(max(key["key"].count(":") for key in keys) or 1, 0, -1):
        families = defaultdict(list)
        for key in keys:
            families[":".join(key["key"].split(":")[:depth]), key["change"]].append(key)
        if len(families) <= ROWS_SHOWN + 1:
            break
    return [
        members[0]
        if len(members) == 1
        else {
            "key": f"{parent}:* ({len(members):,} keys)",
            "change": change,
            "file": _file(members),
        }
        for (parent, change), members in families.items()
    ]


def _file(keys: Sequence[Facts]) -> str:
    return wording.some(sorted({key["file"] for key in keys if key.get("file")}), 1)


def _values(page: Page, key: Facts) -> str:
    sides = [page.value(key[side]) for side in ("old", "new") if side in key]
    return f": {' -> '.join(sides)}" if sides else ""


def _files(page: Page, title: str, files: Sequence[Facts], total: int) -> None:
    if not files:
        return
    section = page.section((title, "strong"))
    shown, rest = page.first(sorted(files, key=lambda f: -len(f.get("minions", ()))), ROWS_SHOWN)
    column = width(file["file"] for file in shown)
    for file in shown:
        sign, style = _SIGNS[file["change"]]
        users = ""
        if "minions" in file:
            users = _who(page, file["minions"], total) or "in no known minion's highstate"
        section.add((f"{sign} {file['file']:{column}}", style), "  ", users)
    _and_more(section, rest, "file")
