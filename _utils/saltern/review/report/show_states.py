"""Rendered states for people: one minion's, and the changes to a group's."""

from collections.abc import Mapping, Sequence
from typing import Any

from saltern.review.report import wording
from saltern.review.report.printout import Printout, Section, width
from saltern.review.report.wording import count, place

ROWS_SHOWN = 8
LINES_SHOWN = 10
SIGNS = {"added": ("+", "good"), "removed": ("-", "bad"), "changed": ("~", "warn")}
_BOOKKEEPING = ("state", "fun", "name", "order")

Facts = Mapping[str, Any]


def write(out: Printout, report: Facts) -> None:
    states, files = report["states"], report["files"]
    what = f"{count(len(states), 'state')} and {count(len(files), 'file')}"
    out.section((report["minion"], "name"), " in ", (report["env"], "name"), f": {what}")
    section = out.section(("States, in order", "strong")) if states else Section([])
    column = width(f"{low['state']}.{low['fun']}" for low in states)
    for low in states:
        name = f"  {low['name']}" if low["name"] != low["__id__"] else ""
        function = f"{low['state']}.{low['fun']}"
        section.add(
            f"{function:{column}}  ",
            (low["__id__"], "strong"),
            name,
            (f"  ({low['__sls__']})", "faint"),
        )
        for key in low if report["unmasked"] else ():
            if key not in _BOOKKEEPING and not key.startswith("__"):
                section.add(f"    {key}: {out.value(low[key])}")
    if files and not report["unmasked"]:
        out.section(("Files", "strong")).lines += [[path] for path in files]
    for path, text in files.items() if report["unmasked"] else ():
        out.section("File ", (path, "name")).lines += [
            [line.expandtabs()] for line in text.splitlines()
        ]


def unknown(out: Printout, found: Sequence[Facts], total: int) -> None:
    if not found:
        return
    section = out.section(("Unknown, since only the minion can answer", "strong"))
    shown, rest = out.first(found, ROWS_SHOWN)
    for each in shown:
        who = out.who(each["minions"], total) if "minions" in each else ""
        where = place(each["file"], each["line"])
        section.add(
            f"{each['path'] or each['sls']}: {each['call']}  ",
            (where, "place"),
            (f"  {who}", "faint"),
        )
    section.and_more(rest, "unknown")


def changes(out: Printout, section: Section, group: Facts) -> None:
    shown, rest = out.first(group["states"], ROWS_SHOWN)
    for state in shown:
        sign, style = SIGNS[state["change"]]
        label = " ".join(filter(None, [sign, state["function"], state["id"], state.get("name")]))
        names = state.get("arguments", [])
        section.add(
            (label, style), f": {wording.some(names, 5)}" if names and "old" not in state else ""
        )
        for name in names if "old" in state else ():
            old, new = (out.value(state[side].get(name)) for side in ("old", "new"))
            section.add(f"    {name}: {old} -> {new}")
    section.and_more(rest, "state")
    shown, rest = out.first(group["files"], ROWS_SHOWN)
    for file in shown:
        _file(out, section, file)
    section.and_more(rest, "file")
    services = [each["service"] for each in group["restarts"] if "service" in each]
    others = [f"{e['function']} {e['id']}" for e in group["restarts"] if "service" not in e]
    for verb, names in (("restarts", services), ("triggers", others)):
        if names:
            section.add(
                (f"! {verb} {wording.some(names, len(out.first(names, ROWS_SHOWN)[0]))}", "warn")
            )


def _file(out: Printout, section: Section, file: Facts) -> None:
    sign, style = SIGNS[file["change"]]
    size = f"{count(file['lines_added'], 'line')} added, {file['lines_removed']:,} removed"
    note = "no longer managed" if file["change"] == "removed" else size
    section.add((f"{sign} file {file['path']}", style), (f"  {note}", "faint"))
    shown, rest = out.first(file.get("lines", []), LINES_SHOWN)
    for line in shown:
        section.add((f"{line[0]}     {line[1:].expandtabs()}", "good" if line[0] == "+" else "bad"))
    section.and_more(rest, "line")
