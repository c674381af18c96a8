"""Which minions a rollout takes, and in which waves."""

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from saltern.common import disk
from saltern.common.options import option
from saltern.deploy.past import history
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError, suggestion
from saltern.fleet import changes, records, report
from saltern.fleet.returns import FAILED, State

FORMAT = 1
RETRY, CANARY, WAVE = "retry", "canary", "wave"


@dataclass(frozen=True)
class Wishes:
    """The arguments of `saltern.rollout`."""

    target: str = "*"
    env: str = BASE
    canary: int | str = 1
    batch: int | str = "20%"
    max_failures: int = 1
    timeout: int = 3600
    rollback: bool = False

    def __post_init__(self) -> None:
        for name in ("max_failures", "timeout"):
            if type(value := getattr(self, name)) is not int or value < 1:
                raise SalternError(f"{name} must be a whole number above 0, not {value!r}")
        if not re.fullmatch(r"[1-9][0-9]*%?", str(self.batch)):
            raise SalternError(f"batch must be a number or a percentage, not {self.batch!r}")
        if not (isinstance(self.canary, str) or (type(self.canary) is int and self.canary >= 0)):
            raise SalternError(f"canary must be a number or a target, not {self.canary!r}")
        if type(self.rollback) is not bool or (self.rollback and self.env != BASE):
            raise SalternError("rollback is True or False, and only base can be rolled back")

    def wave_size(self, minions: int) -> int:
        size = int(str(self.batch).rstrip("%"))
        return max(1, math.ceil(minions * size / 100)) if "%" in str(self.batch) else size


@dataclass
class Progress:
    """What the last rollout has done. It is lost without harm: more minions are then run again."""

    commit: str = ""
    # When that commit went into service. It may do so more than once.
    since: float = 0
    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    # The commit that most of the minions had before.
    came_from: str | None = None

    @classmethod
    def load(cls, site: Site, env: str) -> "Progress":
        deployed = site.deployed()
        if env not in deployed:
            raise SalternError(f"there is no environment {env!r}.{suggestion(env, deployed)}")
        try:
            last = cls(**disk.read_record(site.store / "rollout.json", FORMAT))
        except (SalternError, TypeError):
            last = cls()
        served = deployed[env], (site.envs / env).lstat().st_mtime
        return last if (last.commit, last.since) == served else cls(*served, failed=last.failed)

    def save(self, site: Site) -> None:
        disk.write_record(site.store / "rollout.json", FORMAT, dataclasses.asdict(self))


@dataclass
class Plan:
    # Why each minion is taken, in the order in which they go.
    reasons: dict[str, str]
    # What was failing before the rollout, on the minions that no rollout has broken.
    old_failures: dict[str, set[State]]
    came_from: str | None
    notes: list[str]


def make(opts: Mapping[str, Any], wishes: Wishes, progress: Progress) -> Plan:
    kept = records.Records(opts)
    ids = [m for m in report.select(opts, wishes.target) if kept.env_of(m) == wishes.env]
    known = {m: record._replace(env=wishes.env) for m in ids if (record := kept.get(m))}
    verdicts, notes = changes.compare(opts, known)
    # Not every run names its commit, so the records alone cannot say who is done.
    done = set(progress.passed) - {
        minion
        for minion, record in known.items()
        if record.run.time > progress.since and record.applied not in (None, progress.commit)
    }
    failing = {m: set(one.run.states) for m, one in known.items() if one.run.outcome == FAILED}
    reasons, broken = {}, set(progress.failed)
    for minion in ids:
        if minion not in done and verdicts.get(minion) != changes.SAME:
            is_retry = minion in broken and (minion in failing or minion not in verdicts)
            is_changed = verdicts.get(minion) == changes.CHANGED
            reasons[minion] = FAILED if is_retry else "changed" if is_changed else "unknown"

    def place(minion: str) -> tuple[bool, ...]:
        """A canary should be healthy and surely changed. The master's highstate may restart it."""
        is_master = minion == option(opts, "master_minion")
        return is_master, minion in failing, reasons[minion] != "changed"

    earlier = Counter(known[minion].applied for minion in reasons if minion in verdicts)
    served = history.served(Site.of(opts), wishes.env)
    return Plan(
        {minion: reasons[minion] for minion in sorted(reasons, key=place)},
        {minion: states for minion, states in failing.items() if minion not in broken},
        next((commit for commit, _ in earlier.most_common() if commit in served), None),
        notes,
    )


def waves(
    opts: Mapping[str, Any], wishes: Wishes, reasons: Mapping[str, str], passed: Collection[str]
) -> list[tuple[str, list[str]]]:
    """First what the last rollout broke, so that a fix that does not work breaks no more."""
    retry = [minion for minion, reason in reasons.items() if reason == FAILED]
    rest = [minion for minion, reason in reasons.items() if reason != FAILED]
    if isinstance(wishes.canary, str):
        named = set(report.select(opts, wishes.canary))
        canary = [minion for minion in rest if minion in named] or rest[: 0 if passed else 1]
    else:
        canary = rest[: 0 if passed else wishes.canary]
    first, size = set(canary), wishes.wave_size(len(reasons) + len(passed))
    return [
        *((RETRY, wave) for wave in in_waves(retry, size)),
        *((CANARY, wave) for wave in in_waves(canary, size)),
        *((WAVE, wave) for wave in in_waves([m for m in rest if m not in first], size)),
    ]


def in_waves(minions: list[str], size: int) -> list[list[str]]:
    return [minions[start : start + size] for start in range(0, len(minions), size)]
