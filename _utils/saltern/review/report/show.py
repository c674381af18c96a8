"""Each report, written for people."""

import itertools
from collections.abc import Mapping
from typing import Any

from saltern.review.checking.findings import ERRORS, KINDS
from saltern.review.report import show_diff, show_explain, show_states
from saltern.review.report.printout import Printout
from saltern.review.report.wording import count

FINDINGS_SHOWN = 10


def render(
    report: Mapping[str, Any],
    *,
    markdown: bool = False,
    colour: bool = False,
    full: bool = False,
    flag: str = "--{}",
) -> str:
    """`flag` is how the reader would spell a switch: `--{}` or `{}=True`."""
    out = Printout(full)
    write = {"explain": show_explain.write, "diff": show_diff.write, "check": _check}
    write["render"] = _render
    write[report["report"]](out, report)
    hints = []
    if ids := report.get("without_grains"):
        out.section(
            "No grains are known for ", (out.names(ids), "name"), ", so a plain Debian stood in."
        )
    if note := report.get("not_compared_with_base"):
        out.section("Not compared with base, so a wipe-out would not show: ", (note, "name"))
    if out.was_cut:
        hints.append(f"Some is left out: add {flag.format('full')}.")
    if report.get("unmasked") is False and any(map(report.get, ("found", "groups", "states"))):
        hints.append(f"Values are hidden: add {flag.format('unmask')}.")
    if hints:
        out.section((" ".join(hints), "faint"))
    return out.markdown() if markdown else out.text(colour=colour)


def _check(out: Printout, report: Mapping[str, Any]) -> None:
    errors, warnings = report["errors"], report["warnings"]
    kinds = (errors, "error"), (warnings, "warning")
    tally = [count(len(found), noun) for found, noun in kinds if found]
    style = "bad" if errors else "warn" if warnings else "good"
    title = f"Checked {count(report['minions'], 'minion')} in ", (report["env"], "name"), ": "
    out.section(*title, (" and ".join(tally) or "no findings", style))
    _findings(out, report, report["minions"])


def _render(out: Printout, report: Mapping[str, Any]) -> None:
    show_states.write(out, report)
    _findings(out, report, 1)


def _findings(out: Printout, report: Mapping[str, Any], total: int) -> None:
    listed = report["errors"] + report["warnings"]
    for kind, findings in itertools.groupby(listed, lambda finding: finding["kind"]):
        label = ("Error:", "bad") if kind in ERRORS else ("Warning:", "warn")
        section = out.section(label, f" {KINDS[kind]} ", (f"({kind})", "faint"))
        shown, rest = out.first(list(findings), FINDINGS_SHOWN)
        for finding in shown:
            show_diff.add_problem(out, section, finding, total)
        section.and_more(rest, "finding")
    show_states.unknown(out, report["unknown"], total)
