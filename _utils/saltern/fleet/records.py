"""One record for each minion, in Salt's master cache."""

import contextlib
import time
import urllib.parse
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from salt.exceptions import SaltDeserializationError

from saltern.compat import minions
from saltern.deploy.site import BASE
from saltern.errors import SalternError, describe
from saltern.fleet.returns import CHANGED, COMPLIANT, DRIFTED, FAILED, Highstate, Run, State

FORMAT = 1
BANK = "saltern_fleet/minions"
DAY = 86400
DAYS_CHARTED, DAYS_KEPT = 30, 90
LETTERS, NO_RUN = {COMPLIANT: "o", CHANGED: "c", DRIFTED: "d", FAILED: "f"}, "."


class Record(NamedTuple):
    run: Run
    # The environment that the minion is pinned to, or base.
    env: str
    # The commit that the minion is known to match. A failed run leaves it at none.
    applied: str | None
    # A letter for the last outcome of each day in UTC, up to the day of `run`.
    days: str
    master: str

    def days_until(self, now: float) -> str:
        idle = max(0, min(DAYS_CHARTED, int(now // DAY - self.run.time // DAY)))
        return (self.days + NO_RUN * idle)[-DAYS_CHARTED:]


class Cache:
    """One bank. Every failure of the back end is a SalternError."""

    def __init__(self, opts: Mapping[str, Any], bank: str) -> None:
        self._cache, self._bank = minions.master_cache(opts), bank

    def get(self, name: str) -> dict[str, Any] | None:
        """Nothing, if it is damaged or of a later format: the next write replaces it."""
        data = self._call("fetch", _key(name))
        return data if isinstance(data, dict) and data.get("format") == FORMAT else None

    def put(self, name: str, data: Mapping[str, Any]) -> None:
        self._call("store", _key(name), {"format": FORMAT, **data})

    def drop(self, name: str) -> None:
        self._call("flush", _key(name))

    def names(self) -> list[str]:
        return [urllib.parse.unquote(key) for key in self._call("list")]

    def _call(self, verb: str, *arguments: Any) -> Any:
        try:
            return getattr(self._cache, verb)(self._bank, *arguments)
        except SaltDeserializationError:
            return None
        except Exception as error:
            driver = self._cache.driver
            raise SalternError(f"the master cache ({driver}) fails: {describe(error)}") from None


class Records:
    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._opts, self.cache = opts, Cache(opts, BANK)
        self._grains = minions.grains_reader(opts)

    def get(self, minion: str) -> Record | None:
        if data := self.cache.get(minion):
            with contextlib.suppress(KeyError, TypeError):
                run = Run(**{**data["run"], "states": [State(*s) for s in data["run"]["states"]]})
                return Record(run, data["env"], data["applied"], data["days"], data["master"])
        return None

    def every(self) -> Iterator[tuple[str, Record | None]]:
        return ((minion, self.get(minion)) for minion in self.cache.names())

    def env_of(self, minion: str) -> str:
        pin = (self._grains(minion) or {}).get("pillarenv")
        return pin[:255] if pin and isinstance(pin, str) else BASE

    def add(self, minion: str, highstate: Highstate) -> None:
        run, env = highstate.run, self.env_of(minion)
        # To try a branch is not to drift.
        if run.is_test and highstate.asked - {env}:
            return
        before, applied = self.get(minion), None
        if run.outcome in (COMPLIANT, CHANGED):
            applied = run.commit
        elif run.is_test and before:
            applied = before.applied
        days = (before.days_until(run.time)[:-1] if before else "") + LETTERS[run.outcome]
        record = Record(run, env, applied, days, self._opts["id"])
        plain = {**run._asdict(), "states": [list(state) for state in run.states]}
        self.cache.put(minion, {**record._asdict(), "run": plain})

    def sweep(self) -> None:
        """A key that is deleted by hand, or while the master is down, makes no event."""
        accepted, oldest = set(minions.accepted(self._opts)), time.time() - DAYS_KEPT * DAY
        for minion, record in self.every():
            # A master that shares the cache may have keys that this one lacks.
            is_gone = record and minion not in accepted and record.master == self._opts["id"]
            # Salt lists no keys at all when it cannot read them.
            if (is_gone and accepted) or (record and record.run.time < oldest):
                self.cache.drop(minion)


def _key(name: str) -> str:
    """To a back end, a slash is a folder."""
    return name.replace("%", "%25").replace("/", "%2F")
