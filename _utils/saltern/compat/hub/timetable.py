"""Salt's scheduler as a clock: it says what is due, and runs nothing."""

from typing import Any

import salt.utils.schedule

from saltern.compat.hub import NO_HUB
from saltern.compat.probes import mentions, probe


@probe("hub scheduler", NO_HUB)
def runs_nothing() -> bool:
    return mentions(salt.utils.schedule.Schedule.eval, "_run_job")


class Timetable(salt.utils.schedule.Schedule):
    """When one entry of a pillar `schedule` is due."""

    def __new__(cls, name: str, entry: dict[str, Any], opts: dict[str, Any]) -> "Timetable":
        own = {**opts, "schedule": {name: entry}, "pillar": {}}
        # Given any utils at all, Salt builds no loader for them.
        return super().__new__(cls, own, {}, standalone=True, new_instance=True, utils={"": None})

    def __init__(self, name: str, entry: dict[str, Any], opts: dict[str, Any]) -> None:
        self._due = False

    def is_due(self) -> bool:
        """Ask about once in every `loop_interval`."""
        self._due = False
        self.eval()
        return self._due

    def _run_job(self, function: str, entry: dict[str, Any], **_: Any) -> None:
        self._due = not entry.get("dry_run")
