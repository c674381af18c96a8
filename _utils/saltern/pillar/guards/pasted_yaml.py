"""Whether what a template pasted into YAML is read as the text that it was.

The document is parsed twice: as it is, and with one harmless character for each pasted text. If
putting the texts back into the second result gives the first, none of them acted as syntax.
"""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Collection, Iterator
from typing import Any

import yaml

from saltern.pillar.errors import PillarError
from saltern.pillar.yaml import parsing

# What is syntax in some place of a document.
_SYNTAX = re.compile(
    r"""[\n\r\x85\u2028\u2029,\[\]{}'"\\]|:(\s|$)|(^|\s)#|^\s*([-?](\s|$)|[!&*|>%])"""
)
# The end of a line after which a whole value may stand.
_BEFORE_A_VALUE = re.compile(r"(^|[:?-]\s|[\[{,]|[&!]\S+\s)\s*$")
_AFTER_A_VALUE = re.compile(r"[ \t]*($|[\r\n,\]}:#])")
_PRIVATE_USE = range(0xF0000, 0xFFFFE)
_CAUSE = (
    "a grain or the minion id is pasted where its punctuation would be read as syntax. "
    "Write the whole value through the json filter, as in {{ grains['role'] | json }}"
)


def check(text: str, printed: Collection[str], encoded: Collection[str]) -> None:
    """Raise an error with the line. What was `encoded` is sound where it is a whole value."""
    spans = [span for claim in printed if _SYNTAX.search(claim) for span in _spans(claim, text)]
    spans += [span for each in encoded for span in _spans(each, text) if not _is_whole(text, *span)]
    if not spans:
        return
    taken = set(text)
    unused = (code for code in _PRIVATE_USE if chr(code) not in taken)
    pieces, pasted, done, mark = [], {}, 0, 0
    for start, end in sorted(spans):
        # Texts that overlap count as one, so that one claim cannot hide a part of another.
        if start >= done:
            mark = next(unused)
            pieces += [text[done:start], chr(mark)]
            pasted[mark], done = "", start
        pasted[mark] += text[done:end]
        done = max(done, end)
    shadow = "".join(pieces) + text[done:]
    for real, meant in itertools.zip_longest(_events(text, {}), _events(shadow, pasted)):
        if not (real and meant and real[1:] == meant[1:]):
            raise PillarError(_CAUSE, None, (meant or real)[0])


def refuse_syntax(text: str, printed: Collection[str]) -> None:
    """For a language that is not YAML, in which nothing tells where punctuation is safe."""
    for claim in printed:
        if claim in text and _SYNTAX.search(claim):
            raise PillarError(_CAUSE, None, text.count("\n", 0, text.index(claim)) + 1)


def _spans(pasted: str, text: str) -> Iterator[tuple[int, int]]:
    if "\n" in pasted:
        # A block of the template may have been indented afterwards.
        pattern = r"\n[ \t]*".join(map(re.escape, pasted.split("\n")))
        yield from (found.span(1) for found in re.finditer(f"(?=({pattern}))", text))
        return
    start = -1
    while (start := text.find(pasted, start + 1)) >= 0:
        yield start, start + len(pasted)


def _is_whole(text: str, start: int, end: int) -> bool:
    before = text[max(start - 200, 0) : start].rpartition("\n")[2]
    return bool(_AFTER_A_VALUE.match(text, end) and _BEFORE_A_VALUE.search(before))


def _events(text: str, pasted: dict[int, str]) -> list[tuple[Any, ...]]:
    """As far as the text is YAML. White space is left out, since YAML trims and folds it."""
    events = []
    event: Any
    with contextlib.suppress(yaml.YAMLError, UnicodeError):
        for event in yaml.parse(text, parsing.SafeLoader):
            value = "".join(getattr(event, "value", "").translate(pasted).split())
            names = getattr(event, "anchor", None), getattr(event, "tag", None)
            events.append((event.start_mark.line + 1, type(event), *names, value))
    return events
