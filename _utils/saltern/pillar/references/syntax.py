"""The grammar of a string with references."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from saltern.pillar.errors import PillarError
from saltern.pillar.sources import limits


class Reference(NamedTuple):
    """`${...}`. Its name is made of text and further references."""

    parts: tuple[Any, ...]


@dataclass(frozen=True)
class Syntax:
    """The characters with a meaning. Only reclass changes them, and only reclass has queries."""

    opening: str = "${"
    closing: str = "}"
    escape: str = "\\"
    delimiter: str = ":"
    query: tuple[str, str] | None = None

    @property
    def hint(self) -> str:
        return f"Write {self.escape}{self.opening} for a literal {self.opening}."

    def parse(self, text: str, query: Callable[[str], Any] = str) -> tuple[Any, ...]:
        """Split text into literal strings, references, and what `query` makes of each query."""
        # The parts of the whole text, then those of each reference that is still open.
        levels: list[list[Any]] = [[]]
        position = 0
        while found := self._tokens[len(levels) > 1].search(text, position):
            escapes, token = found[1] or "", found[2]
            _add_text(levels[-1], text[position : found.start()])
            position = found.end()
            if escapes == self.escape:
                _add_text(levels[-1], token)
                continue
            _add_text(levels[-1], self.escape if escapes else "")
            if token == self.opening:
                levels.append([])
                if len(levels) > limits.NESTING:
                    raise PillarError(f"has references nested deeper than {limits.NESTING} levels")
            elif len(levels) > 1:
                name = tuple(levels.pop())
                if not name:
                    raise PillarError(f"has an empty reference. {self.hint}")
                levels[-1].append(Reference(name))
            elif self.query:
                end = text.find(self.query[1], position)
                if end < 0:
                    raise self._unclosed(token)
                levels[0].append(query(text[position:end]))
                position = end + len(self.query[1])
        if len(levels) > 1:
            raise self._unclosed(self.opening)
        _add_text(levels[0], text[position:])
        return tuple(levels[0])

    def split(self, name: str) -> list[str]:
        """The keys in a reference's name. An escaped delimiter is part of a key."""
        escaped = self.escape + self.delimiter
        if escaped not in name:
            return name.split(self.delimiter)
        keys = re.split(f"(?<!{re.escape(self.escape)}){re.escape(self.delimiter)}", name)
        return [key.replace(escaped, self.delimiter) for key in keys]

    @functools.cached_property
    def _tokens(self) -> list[re.Pattern[str]]:
        """What to look for outside a reference, and inside one."""
        outside = [self.opening, *(self.query or ())[:1]]
        inside = [self.opening, self.closing]
        escapes = f"((?:{re.escape(self.escape)}){{1,2}})?"
        return [
            re.compile(f"{escapes}({'|'.join(map(re.escape, tokens))})")
            for tokens in (outside, inside)
        ]

    def _unclosed(self, token: str) -> PillarError:
        return PillarError(
            f"has a {token} that is never closed. Write {self.escape}{token} for a literal {token}."
        )


def _add_text(parts: list[Any], text: str) -> None:
    if text and parts and isinstance(parts[-1], str):
        parts[-1] += text
    elif text:
        parts.append(text)
