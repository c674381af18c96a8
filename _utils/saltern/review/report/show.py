"""Each report, written for people."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from saltern.review.checking.findings import ERRORS, KINDS
from saltern.review.report import show_diff, show_explain, wording
from saltern.review.report.page import Page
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
    page = Page(full)
    write = {"explain": show_explain.write, "diff": show_diff.write, "check": _check}
    write[report["report"]](page, report)
    hints = []
    if ids := report.get("without_grains"):
        page.section(
            "No grains are known for ", (page.names(ids), "name"), ", so a plain Debian stood in."
        )
    if page.was_cut:
        hints.append(f"Some is left out: add {flag.format('full')}.")
    if report.get("unmasked") is False and (report.get("found") or report.get("groups")):
        hints.append(f"Values are hidden: add {flag.format('unmask')}.")
    if hints:
        page.section((" ".join(hints), "faint"))
    return page.markdown() if markdown else page.text(colour=colour)


def _check(page: Page, report: Mapping[str, Any]) -> None:
    errors, warnings = report["errors"], report["warnings"]
    tally = [
        count(len(found), noun)
        for found, noun in ((errors, "error"), (warnings, "warning"))
        if found
    ]
    verdict = (
        " and ".join(tally) or "no findings",
        "bad" if errors else "warn" if tally else "good",
    )
    page.section(
        f"Checked {count(report['minions'], 'minion')} in ", (report["env"], "name"), ": ", verdict
    )
    for kind, found in itertools.groupby(errors + warnings, lambda finding: finding["kind"]):
        label = ("Error:", "bad") if kind in ERRORS else ("Warning:", "warn")
        section = page.section(label, f" {KINDS[kind]} ", (f"({kind})", "faint"))
        shown: Sequence[Any]
        shown, rest = page.first(list(found), FINDINGS_SHOWN)
        for finding in shown:
            show_diff.add_problem(page, section, finding, report["minions"])
        if rest:
            section.add((f"and {wording.count(len(rest), 'other')}", "faint"))
