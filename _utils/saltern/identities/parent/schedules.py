"""Pillar schedules and the mine. Identities with the same entry run it as one job."""

import copy
import json
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import salt.utils.jid

from saltern.compat.hub.timetable import Timetable
from saltern.identities.identity import Identity
from saltern.identities.parent.jobs import Jobs

log = logging.getLogger(__name__)

MINE = "__mine_interval"
# Keys of `schedule` that hold for all its entries.
_DEFAULTS = ("skip_during_range", "splay")
_PASSED_ON = ("metadata", "return_job")


@dataclass
class _Group:
    name: str
    entry: dict[str, Any]
    timetable: Timetable
    identities: list[Identity]


class Schedules:
    def __init__(
        self, opts: dict[str, Any], jobs: Jobs, everyone: Callable[[], Iterable[Identity]]
    ) -> None:
        self._opts, self._jobs, self._everyone = opts, jobs, everyone
        self._groups: dict[str, _Group] = {}
        self._renewed: set[Identity] = set()

    def pillar_changed(self, identity: Identity) -> None:
        self._renewed.add(identity)

    def tick(self, *, settled: bool) -> None:
        """Start what is due. While pillars are still arriving, the groups stay as they are."""
        if self._renewed and settled:
            self._regroup()
        for key, group in list(self._groups.items()):
            try:
                if group.timetable.is_due():
                    self._start(group, group.identities)
            except Exception as error:
                log.error("The schedule entry %s is left out: %r", group.name, error)
                del self._groups[key]

    def _regroup(self) -> None:
        before, self._groups = self._groups, {}
        for group in before.values():
            group.identities = []
        for identity in self._everyone():
            for name, entry in self._entries(identity):
                key = json.dumps([name, entry], default=str)
                if key not in self._groups:
                    self._groups[key] = before.get(key) or _Group(
                        name, entry, Timetable(name, copy.deepcopy(entry), self._opts), []
                    )
                self._groups[key].identities.append(identity)
        for group in self._groups.values():
            if group.name == MINE:
                self._start(group, [one for one in group.identities if one in self._renewed])
        self._renewed.clear()

    def _entries(self, identity: Identity) -> Iterator[tuple[str, dict[str, Any]]]:
        pillar = identity.pillar or {}
        if pillar.get("mine_functions") and self._opts["mine_enabled"]:
            minutes = pillar.get("mine_interval", self._opts["mine_interval"])
            quiet = {"run_on_start": False, "return_job": self._opts["mine_return_job"]}
            yield MINE, {"function": "mine.update", "minutes": minutes, "maxrunning": 2, **quiet}
        schedule = pillar.get("schedule")
        # With several masters, one hub runs the schedules, as one minion runs the beacons.
        if not isinstance(schedule, dict) or not self._opts.get("beacons_leader", True):
            return
        defaults = {key: schedule[key] for key in _DEFAULTS if key in schedule}
        for name, entry in schedule.items() if schedule.get("enabled", True) else ():
            if isinstance(entry, dict) and name not in _DEFAULTS:
                yield str(name), defaults | entry

    def _start(self, group: _Group, identities: list[Identity]) -> None:
        entry = group.entry
        arguments = list(entry.get("args") or [])
        if entry.get("kwargs"):
            arguments.append({**entry["kwargs"], "__kwarg__": True})
        load: dict[str, Any] = {key: entry[key] for key in _PASSED_ON if key in entry}
        load |= {
            "fun": entry.get("function") or entry.get("func") or entry["fun"],
            "arg": arguments,
        }
        load |= {"jid": salt.utils.jid.gen_jid(self._opts), "schedule": group.name}

        def has_room(identity: Identity) -> bool:
            same = [
                job for job in self._jobs.of(identity.id) if job.load.get("schedule") == group.name
            ]
            return len(same) < entry.get("maxrunning", 1)

        self._jobs.start(load, [one for one in identities if not one.removed and has_room(one)])
