"""What an import has to tell its user."""

from collections import defaultdict
from dataclasses import dataclass, field

from saltern.review.report.printout import Printout

SHOWN = 8


@dataclass
class Findings:
    """Lines under headings. A heading says what its lines have in common, and what to do."""

    lines: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, heading: str, line: str) -> None:
        if line not in self.lines[heading][-SHOWN:]:
            self.lines[heading].append(line)

    def print_to(self, printout: Printout, style: str) -> None:
        for heading, lines in self.lines.items():
            section = printout.section((heading, style))
            shown, rest = printout.first(lines, SHOWN)
            for line in shown:
                section.add(line)
            section.and_more(rest, "line")
