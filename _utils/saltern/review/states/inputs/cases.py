"""Render each distinct case once.

A render learns of its minion and its tree only by asking questions. Another minion with the same
answers would get the same result, in the same tree or in another.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from saltern.pillar.sources.cache import Cache
from saltern.review.states.inputs.minion import Minion, NoAnswer, Question

# A render whose questions hold the minion's id would otherwise leave one list for each minion.
LISTS_KEPT = 8
MEGABYTES = 96


class Result(Protocol):
    """`size` is about the bytes that it holds. `asked` is filled in for it."""

    size: int
    asked: tuple[Question, ...]


Rendered = TypeVar("Rendered", bound=Result)


class Reading:
    """The questions of one render. `timeouts` counts those that its file has had so far."""

    def __init__(self, minion: Minion, timeouts: int) -> None:
        self.master, self.timeouts = minion.master, timeouts
        self.asked: dict[Question, None] = {}
        self._minion = minion

    def ask(self, *question: Any) -> Any:
        self.asked[question] = None
        if type(answer := self._minion[question]) is NoAnswer:
            raise answer.error(answer.text)
        return answer


class Cases:
    def __init__(self) -> None:
        # For each thing to render, the lists of questions that it has asked, each with a number.
        self._lists: Cache[list[tuple[tuple[Question, ...], int]]] = Cache(MEGABYTES / 4)
        self._results: Cache[Any] = Cache(MEGABYTES)
        self._timeouts: Counter[Hashable] = Counter()
        self._numbers = itertools.count()

    def get(self, minion: Minion, render: Callable[..., Rendered], *what: Hashable) -> Rendered:
        """What `render(reading, *what)` returns, or has returned for the same answers."""
        unit = minion.master.settings, render, what
        lists = self._lists.get(unit) or []
        for asked, number in lists:
            if known := self._results.get((number, *map(minion.__getitem__, asked))):
                return known
        reading = Reading(minion, self._timeouts[unit])
        result = render(reading, *what)
        if reading.timeouts:
            self._timeouts[unit] = reading.timeouts
        asked = tuple(reading.asked)
        if not (entry := next((each for each in lists if each[0] == asked), None)):
            entry = asked, next(self._numbers)
            self._lists.put(unit, [entry, *lists][:LISTS_KEPT], 100 * len(asked) + result.size)
        result.asked, answers = entry[0], [minion[question] for question in asked]
        size = result.size + sum(len(each) + 40 for each in answers if type(each) is bytes)
        return self._results.put((entry[1], *answers), result, size + 8 * len(asked))
