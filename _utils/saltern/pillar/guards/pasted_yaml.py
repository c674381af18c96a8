"""Whether what a template pasted into YAML is read as the text that it was.

The document is parsed twice: as it is, and with one harmless character for each pasted text. If
putting the texts back into the second result gives the first, none of them acted as syntax.
"""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Collection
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
_PRIVATE_USE = range(0xF0000, 0xFFFFE)
_CAUSE = (
    "a grain or the minion id is pasted where its punctuation would be read as syntax. "
    "Write the whole value through the json filter, as in {{ grains['role'] | json }}"
)


def check(text: str, printed: Collection[str], encoded: Collection[str]) -> None:
    """Raise an error with the line. What was `encoded` is sound where it is a whole value."""
    risky = [claim for claim in printed if _SYNTAX.search(claim)]
    if not (risky or encoded):
        return
    taken = set(text)
    unused = (chr(code) for code in _PRIVATE_USE if chr(code) not in taken)
    shadow, whole, pasted = text, {}, {}
    for value in sorted(encoded, key=len, reverse=True):
        sound, unsound = next(unused), next(unused)
        first, *rest = parts = shadow.split(value)
        marks = [sound if _is_whole(*around) else unsound for around in zip(parts, rest)]  # noqa: B905
        shadow = first + "".join(itertools.chain(*zip(marks, rest)))  # noqa: B905
        whole[ord(sound)], pasted[ord(unsound)] = value, value
    for claim in sorted(risky, key=len, reverse=True):
        mark = next(unused)
        pasted[ord(mark)] = claim
        # A block of the template may have been indented afterwards.
        pattern = r"\n[ \t]*".join(map(re.escape, claim.split("\n")))
        shadow = re.sub(pattern, mark, shadow) if "\n" in claim else shadow.replace(claim, mark)
    shadow = shadow.translate(whole)
    if shadow == text:
        return
    for real, meant in itertools.zip_longest(_events(text, {}), _events(shadow, pasted)):
        if not (real and meant and real[1:] == meant[1:]):
            raise PillarError(_CAUSE, None, (meant or real)[0])


def refuse_syntax(text: str, printed: Collection[str]) -> None:
    """For a language that is not YAML, in which nothing tells where punctuation is safe."""
    for claim in printed:
        if claim in text and _SYNTAX.search(claim):
            raise PillarError(_CAUSE, None, text.count("\n", 0, text.index(claim)) + 1)


def _is_whole(before: str, after: str) -> bool:
    ends = re.match(r"[ \t]*($|[\n,\]}:#])", after)
    return bool(ends and _BEFORE_A_VALUE.search(before[-200:].rpartition("\n")[2]))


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
