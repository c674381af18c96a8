"""IDs, paths and messages for a report that shows no pillar value."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from saltern.review.pillar_values import HIDDEN
from saltern.review.states.chunks import Chunk
from saltern.review.states.inputs.minion import Minion
from saltern.review.states.unknown import Unknown

# Shorter values, such as `on` or `80`, would be found in every name.
SHORTEST = 4


class Names:
    def __init__(self, minion: Minion) -> None:
        self._minion = minion

    def hidden(self, text: str, unmask: bool = False) -> str:
        """Hide each pillar value that the minion's state files do not spell out themselves."""
        for value in () if unmask else self._values:
            if value in text and not self._is_spelt(value):
                text = text.replace(value, HIDDEN)
        return text

    def in_text(self, text: str, unmask: bool = False) -> str:
        """The same, and without the minion's id, so that the text suits many minions."""
        own = self._minion.id
        if own in text and len(own) >= SHORTEST and not self._is_spelt(own):
            text = re.sub(rf"(?<![^\W_]){re.escape(own)}(?![^\W_])", "<minion id>", text)
        return self.hidden(text, unmask)

    def of_state(self, chunk: Chunk) -> str:
        """Other names than those of files and services may be commands or URLs with a login."""
        is_safe = chunk.module in ("file", "service") or chunk.name == chunk.id
        return self.hidden(chunk.name) if is_safe or self._is_spelt(chunk.name) else HIDDEN

    def of_unknown(self, unknown: Unknown, unmask: bool = False) -> Unknown:
        path = unknown.path and self.hidden(unknown.path, unmask)
        return unknown._replace(path=path, call=self.hidden(unknown.call, unmask))

    def _is_spelt(self, text: str) -> bool:
        return any(text in source for source in self._minion.sources())

    @functools.cached_property
    def _values(self) -> list[str]:
        texts = {form for text in _texts(self._minion.compiled.pillar) for form in _forms(text)}
        # reclass keeps the names of a minion's states in its pillar.
        texts -= {self._minion.id, *(sls for _, sls in self._minion.compiled.states)}
        return sorted((text for text in texts if len(text) >= SHORTEST), key=len, reverse=True)


def _forms(text: str) -> set[str]:
    """As it is, and as a message quotes it."""
    return {text, repr(text)[1:-1], *map(str.strip, text.splitlines())}


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _texts(item)
    elif not isinstance(data, bool | None):
        yield str(data)
