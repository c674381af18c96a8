"""Apply the served commit in waves, stop on failures, and go back if that is wished."""

from collections.abc import Callable, Mapping
from typing import Any

from saltern.common import disk
from saltern.deploy.past import hold
from saltern.deploy.site import Site
from saltern.errors import SalternError
from saltern.fleet import jobs, plan, report
from saltern.fleet.plan import Progress, Wishes
from saltern.fleet.returns import CHANGED, FAILED, NO_STATES, Run, State
from saltern.review.report import wording

PASSED, FAILED_BEFORE = "passed", "failed before"
UNREACHABLE, NOT_RUN = "unreachable", "not run"

Tell = Callable[[str], object]
# Given a commit or None, and a reason: what `saltern.rollback` answers.
RollBack = Callable[[str | None, str], dict[str, Any]]


def run(
    opts: Mapping[str, Any], wishes: Wishes, tell: Tell, roll_back: RollBack, *, test: bool = False
) -> dict[str, Any]:
    site = Site.of(opts)
    if wishes.rollback and hold.read(site):
        raise SalternError("base is held by a rollback already: leave out rollback=True")
    if test:
        return _Rollout(opts, wishes, tell).preview()
    with disk.locked(site.store / "rollout.lock", wait=False) as is_mine:
        if not is_mine:
            raise SalternError("another rollout is under way on this master")
        return _Rollout(opts, wishes, tell).run(roll_back)


class _Rollout:
    def __init__(self, opts: Mapping[str, Any], wishes: Wishes, tell: Tell) -> None:
        self.opts, self.site, self.wishes = opts, Site.of(opts), wishes
        self.tell: Tell = lambda line: tell(wording.printable(line))
        self.progress = Progress.load(self.site, wishes.env)
        self.plan = plan.make(opts, wishes, self.progress)
        self.rows: dict[str, report.Row] = {
            minion: {"reason": reason, "status": NOT_RUN, "failing": []}
            for minion, reason in self.plan.reasons.items()
        }
        self.answer = {
            "report": "rollout",
            "env": wishes.env,
            "commit": self.progress.commit,
            "done_before": len(self.progress.passed),
            "minions": self.rows,
            "notes": self.plan.notes,
        }

    def preview(self) -> dict[str, Any]:
        waves = plan.waves(self.opts, self.wishes, self.plan.reasons, self.progress.passed)
        return {**self.answer, "plan": [{"kind": k, "minions": ids} for k, ids in waves]}

    def run(self, roll_back: RollBack) -> dict[str, Any]:
        self.progress.came_from = self.progress.came_from or self.plan.came_from
        stopped = self.go()
        if self.has_moved():
            stopped = f"{self.wishes.env} has another commit now: run the rollout again"
        elif stopped and self.wishes.rollback:
            try:
                self.answer["rollback"] = self.go_back(roll_back, stopped)
            except SalternError as error:
                self.plan.notes.append(
                    f"The rollback was not completed: {error}. See saltern.status."
                )
        is_whole = not stopped and all(row["status"] == PASSED for row in self.rows.values())
        return {**self.answer, "stopped": stopped, "retcode": int(not is_whole)}

    def go(self) -> str | None:
        """Return why it stopped, if failures made it stop."""
        if self.rows:
            self.tell(f"Asking {wording.count(len(self.rows), 'minion')} to answer.")
        up = jobs.answering(self.opts, self.rows)
        for minion in self.rows.keys() - up:
            self.rows[minion]["status"] = UNREACHABLE
        reasons = {minion: why for minion, why in self.plan.reasons.items() if minion in up}
        waves = plan.waves(self.opts, self.wishes, reasons, self.progress.passed)
        for number, (kind, wave) in enumerate(waves, 1):
            if self.has_moved():
                return None
            label = "" if kind == plan.WAVE else f" ({kind})"
            self.tell(f"Wave {number} of {len(waves)}{label}: {wording.some(wave)}")
            self.apply(wave)
            failed = [minion for minion, row in self.rows.items() if row["status"] == FAILED]
            passed = sum(row["status"] == PASSED for row in self.rows.values())
            self.tell(f"  {passed:,} of {len(reasons):,} have passed, and {len(failed):,} failed.")
            if kind == plan.CANARY and set(failed) & set(wave):
                return "a canary failed"
            if len(failed) >= self.wishes.max_failures:
                return f"{wording.count(len(failed), 'minion')} failed"
        return None

    def apply(self, wave: list[str]) -> None:
        progress = self.progress
        try:
            for minion, run in jobs.highstate(
                self.opts, wave, progress.commit, self.wishes.timeout
            ):
                failing = _failing(run, progress.commit)
                is_new = set(failing) - self.plan.old_failures.get(minion, set())
                status = FAILED if is_new else FAILED_BEFORE if failing else PASSED
                self.rows[minion] |= {"status": status, "failing": [s._asdict() for s in failing]}
                progress.failed = [other for other in progress.failed if other != minion]
                progress.failed += [minion] * (status == FAILED)
                progress.passed += [minion] * (status == PASSED)
                if status == FAILED:
                    progress.save(self.site)
        finally:
            progress.save(self.site)

    def has_moved(self) -> bool:
        return self.site.deployed().get(self.wishes.env) != self.progress.commit

    def go_back(self, roll_back: RollBack, why: str) -> dict[str, Any]:
        """Serve the commit that the minions had, and apply it to those that this one reached."""
        tried = [m for m, row in self.rows.items() if row["status"] not in (NOT_RUN, UNREACHABLE)]
        touched = list(dict.fromkeys(tried + self.progress.passed))
        answer = roll_back(self.progress.came_from, f"the rollout stopped: {why}")
        commit = answer["held"]
        self.tell(f"Rolled base back to {commit[:12]}. Applying it to {wording.some(touched)}.")
        rows: dict[str, report.Row] = {
            minion: {"status": UNREACHABLE, "failing": []} for minion in touched
        }
        up = sorted(jobs.answering(self.opts, touched))
        for wave in plan.in_waves(up, self.wishes.wave_size(len(self.rows))):
            for minion, run in jobs.highstate(self.opts, wave, commit, self.wishes.timeout):
                failing = [state._asdict() for state in _failing(run, commit)]
                rows[minion] = {"status": FAILED if failing else PASSED, "failing": failing}
        return {"commit": commit, "minions": rows, "other_masters": answer["other_masters"]}


def _failing(run: Run, commit: str) -> list[State]:
    if run.commit not in (None, commit):
        return [State(FAILED, cause="it ran another commit")]
    if run.is_test and run.outcome not in report.GOOD:
        return [State(FAILED, cause="it is set to run states only as a test")]
    return [state for state in run.states if state.result != CHANGED and state.cause != NO_STATES]
