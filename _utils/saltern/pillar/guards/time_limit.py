"""Ends a compile that takes too long, with the place that it had reached."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from saltern.common import deadline
from saltern.common.options import option
from saltern.compat.jinja import line_reached
from saltern.pillar.errors import PillarError

# A minion waits 60 seconds for its pillar, and should get the error before it gives up.
DEFAULT_SECONDS = 50


@contextlib.contextmanager
def of(opts: Mapping[str, Any]) -> Iterator[None]:
    """A block that has the time of one compile."""
    seconds = option(opts, "pillar_deadline", DEFAULT_SECONDS)
    if type(seconds) not in (int, float) or not 0 < seconds < 10**6:
        raise PillarError("saltern.pillar_deadline must be a number of seconds above 0")
    try:
        with deadline.within(seconds, "the pillar"):
            yield
    except deadline.DeadlineError as error:
        place = error.__cause__.args if error.__cause__ else ()
        raise PillarError(f"{error}, the limit in saltern.pillar_deadline", *place) from None


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """A block that renders one file. The innermost one is named in the error."""
    try:
        yield
    except deadline.Interrupted as interruption:
        interruption.args = interruption.args or (path, line_reached(interruption, path))
        raise
