"""The time that a worker gives each compile, and all of its slow compiles together."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from typing import Any

from saltern.common.options import option
from saltern.pillar.guards import time_limit
from saltern.review.compile import workers

# A file that every minion loads would otherwise cost the whole time for each.
MOST_TIMEOUTS = 2
GRACE_SECONDS = 10
GAVE_UP = "not compiled, because the compiles of other minions ran out of time"


class Clock:
    def __init__(self, opts: Mapping[str, Any]) -> None:
        # A wrong setting must stop the run, and not pass for a fault that every minion has.
        with time_limit.of(opts):
            self._seconds = option(opts, "pillar_deadline", time_limit.DEFAULT_SECONDS)
        self._opts, self._timeouts = opts, 0

    @property
    def is_spent(self) -> bool:
        return self._timeouts >= MOST_TIMEOUTS

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Raise PillarError at the deadline. If that cannot stop the block, end the process."""
        began = time.monotonic()
        try:
            with workers.ended_after(self._seconds + GRACE_SECONDS), time_limit.of(self._opts):
                yield
        finally:
            self._timeouts += time.monotonic() - began >= self._seconds
