"""A report as lines, which are drawn for a terminal or for a merge request."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from saltern.review.report import wording

Item = TypeVar("Item")
# Text, or text with its style.
Span = str | tuple[str, str]

_CODES = {"bad": 31, "good": 32, "warn": 33, "place": 36, "strong": 1, "faint": 2, "name": 1}
_WIDEST_COLUMN = 60
_LONGEST_VALUE = 100


@dataclass
class Section:
    title: list[Span]
    lines: list[list[Span]] = field(default_factory=list)

    def add(self, *spans: Span) -> None:
        self.lines.append(list(spans))

    def and_more(self, rest: Sequence[Any], noun: str) -> None:
        if rest:
            self.add((f"  and {wording.count(len(rest), f'more {noun}')}", "faint"))


@dataclass
class Printout:
    """Unless it is `full`, long lists and values are cut short."""

    full: bool = False
    sections: list[Section] = field(default_factory=list)
    was_cut: bool = False

    def section(self, *title: Span) -> Section:
        self.sections.append(Section(list(title)))
        return self.sections[-1]

    def first(self, items: Sequence[Item], limit: int) -> tuple[Sequence[Item], Sequence[Item]]:
        """The items to show, and the rest."""
        if self.full or len(items) <= limit + 1:
            return items, []
        self.was_cut = True
        return items[:limit], items[limit:]

    def names(self, names: Sequence[str]) -> str:
        return wording.some(names, None if self.full else wording.NAMES_SHOWN)

    def who(self, ids: Sequence[str], total: int) -> str:
        if len(ids) == total > wording.NAMES_SHOWN:
            return f"all {total:,} minions"
        return self.names(ids)

    def value(self, value: Any) -> str:
        if isinstance(value, str) and value.startswith("<hidden"):
            return value
        text = json.dumps(value, ensure_ascii=False)
        if self.full or len(text) <= _LONGEST_VALUE:
            return text
        self.was_cut = True
        return f"{text[:_LONGEST_VALUE]}..."

    def text(self, *, colour: bool) -> str:
        blocks = [
            [_draw(section.title, colour), *(f"  {_draw(line, colour)}" for line in section.lines)]
            for section in self.sections
        ]
        return "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks)

    def markdown(self) -> str:
        blocks = []
        for number, section in enumerate(self.sections):
            title = "".join(map(_inline, section.title))
            blocks.append(f"### {title}" if number == 0 else title)
            if section.lines:
                body = "\n".join(_draw(line, False).rstrip() for line in section.lines)
                fence = _fence(body, 3)
                blocks.append(f"{fence}diff\n{body}\n{fence}")
        return "\n\n".join(blocks)


def width(texts: Iterable[str]) -> int:
    """For a column. One long entry does not push the others aside."""
    return max((len(text) for text in texts if len(text) <= _WIDEST_COLUMN), default=0)


def _draw(spans: Iterable[Span], colour: bool) -> str:
    pieces = []
    for span in spans:
        text, style = (span, "") if isinstance(span, str) else span
        text = wording.printable(text)
        is_styled = colour and text and style in _CODES
        pieces.append(f"\x1b[{_CODES[style]}m{text}\x1b[0m" if is_styled else text)
    return "".join(pieces)


def _inline(span: Span) -> str:
    """In a title, only a span of the style `name` holds other people's text."""
    text, style = (span, "") if isinstance(span, str) else span
    text = wording.printable(text)
    if style == "name":
        fence, pad = _fence(text, 1), " " * ("`" in text)
        return f"{fence}{pad}{text}{pad}{fence}"
    return f"**{text}**" if style not in ("", "faint") and text == text.strip() else text


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
