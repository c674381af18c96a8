"""One refresh: mend, fetch, validate, switch, prune, and tell the master.

Base goes first. Whatever may take long for a side branch is done in a second thread, and meanwhile
this one keeps following base. Only this thread switches an environment or writes the ledger.
"""

import contextlib
import functools
import random
import time
from collections.abc import Callable, Mapping
from concurrent import futures
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from saltern.common import disk, git
from saltern.deploy import branches, bus, checkouts, code, upstream
from saltern.deploy.checks import pillar_inputs
from saltern.deploy.formulas import submodules
from saltern.deploy.ledger import Ledger
from saltern.deploy.past import history, hold
from saltern.deploy.repair import seals, spare
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError

# A gate's verdict also depends on grains and secrets, which change without a commit.
GATE_RETRY_SECONDS = 600
# After a restart, minions miss what is published until they have reconnected.
RECONNECT_SECONDS = 15
# How long base waits for the side branches.
BASE_WAIT_SECONDS = 10
# The CPU time that one refresh spends on looking for damage in side branches that have none.
SEARCH_SECONDS = 1
# How long a rollback waits for a refresh that is waiting for the remote.
HOLD_WAIT_SECONDS = 0.25
LOCK = "refresh.lock"


@dataclass(frozen=True)
class Hooks:
    """What the other areas add to a refresh."""

    # Given an environment, its checkout and the candidate, says why that must not be served.
    gate: Callable[[str, Path, Path], str | None] | None
    minions_digest: Callable[[], str]
    # Whether some pillar source lies in a file root, so that any change there may change pillar.
    states_feed_pillar: Callable[[], bool]
    after_switch: Callable[[], None]
    commits_in_runs: Callable[[], set[str]]


@dataclass
class Report:
    """What a refresh did, by environment."""

    changes: dict[str, dict[str, str | None]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    repaired: list[str] = field(default_factory=list)
    error: str | None = None
    restart: bool = False
    # The commit at which a rollback holds base.
    held: str | None = None


def refresh(opts: Mapping[str, Any], hooks: Hooks, *, force: bool, test: bool) -> Report:
    """Wait for any other refresh, then make the environments follow the remote."""
    store = Site.of(opts).store
    try:
        store.mkdir(parents=True, exist_ok=True)
        with disk.locked(store / LOCK), futures.ThreadPoolExecutor(1) as second_thread:
            return _Refresh(opts, hooks, second_thread, force).run(test)
    except OSError as error:
        return Report(error=str(error))


def without_remote(opts: Mapping[str, Any], hooks: Hooks) -> Report:
    """Serve the held commit, and do nothing else. The caller holds the lock."""
    with futures.ThreadPoolExecutor(1) as second_thread:
        own = _Refresh(opts, hooks, second_thread, force=False)
        own.attempt(own.obey_hold, lambda: own.ledger.save(own.site))
        return own.report


class _Refresh:
    def __init__(
        self, opts: Mapping[str, Any], hooks: Hooks, second_thread: futures.Executor, force: bool
    ) -> None:
        self.opts, self.site, self.hooks, self.force = opts, Site.of(opts), hooks, force
        self.ledger, self.report = Ledger.load(self.site), Report()
        self.deployed = self.site.deployed()
        self.checkouts = checkouts.Checkouts(self.site, submodules.of_master(opts))
        self.events: list[tuple[str, dict[str, Any]]] = []
        self.remote: upstream.Upstream | None = None
        self.second_thread, self.base_due = second_thread, 0.0
        self.code_is_rebuilt = self.asked_for_restart = self.git_has_failed = False
        self.obeyed: hold.Hold | None = None

    def run(self, test: bool) -> Report:
        if test:
            self.attempt(self.preview)
            return self.report
        # The remote may be slow or down. What cannot be mended without it is told later.
        with contextlib.suppress(Exception):
            self.mend(BASE)
            self.select_code()
        self.attempt(self.obey_hold)
        self.attempt(lambda: upstream.mend_mirror(self.site), lambda: self.follow_base(self.force))
        self.attempt(lambda: self.mend(BASE), self.follow_the_rest, self.mend_the_rest)
        self.attempt(self.select_code, self.hooks.after_switch, self.announce, self.tidy)
        self.report.refused = {env: was["reason"] for env, was in self.ledger.refused.items()}
        return self.report

    def attempt(self, *steps: Callable[[], object]) -> None:
        """Each step runs whatever became of the one before, and the first error is told."""
        for step in steps:
            try:
                step()
            except Exception as error:
                self.report.error = self.report.error or str(error) or repr(error)

    def work(self, env: str, work: Callable[..., Any], *arguments: Any) -> Any:
        return work(*arguments) if env == BASE else self.aside(work, *arguments)

    def aside(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Do work for a side branch, and keep base up to date for as long as it takes."""
        job = self.second_thread.submit(work, *arguments)
        while True:
            futures.wait([job], max(0, self.base_due - time.monotonic()))
            if time.monotonic() >= self.base_due:
                # `force` was meant for the commits that its user knew of.
                self.attempt(lambda: self.follow_base(force=False), self.select_code)
                self.attempt(self.hooks.after_switch, self.announce)
                self.base_due = time.monotonic() + BASE_WAIT_SECONDS
            if job.done():
                return job.result()

    def preview(self) -> None:
        """What a refresh would try. It fetches into the mirror, which nothing is served from."""
        remote = upstream.Upstream(self.opts, self.ledger.branches.get(BASE))
        remote.fetch_all()
        commits = remote.fetched()
        wanted = {env: commits.get(ref) for env, ref in self.plan(remote).items()}
        if held := hold.read(self.site):
            wanted[BASE] = self.report.held = held.commit
        for env in sorted(wanted.keys() | self.deployed.keys()):
            old, new = self.deployed.get(env), wanted.get(env)
            if (refusal := self.ledger.refused.get(env)) and refusal["commit"] == new:
                self.report.refused[env] = refusal["reason"]
            elif old != new:
                self.report.changes[env] = {"old": old, "new": new}

    def plan(self, remote: upstream.Upstream) -> dict[str, str]:
        """Return the ref that each environment should follow."""
        known = self.ledger.branches

        def is_served(env: str, ref: str) -> bool:
            return env in self.deployed and known.get(env) in (None, ref.removeprefix(git.HEADS))

        refs, skipped = branches.plan(remote.refs, remote.base, remote.globs, is_served)
        self.ledger.branches = {env: ref.removeprefix(git.HEADS) for env, ref in refs.items()}
        self.ledger.skipped = self.report.skipped = skipped
        return refs

    def follow_base(self, force: bool) -> None:
        try:
            self.remote = self.reach(upstream.Upstream, self.opts, self.ledger.branches.get(BASE))
            commit = self.reach(self.remote.fetch_base)
            self.ledger.branches[BASE], self.ledger.fetched = self.remote.base, time.time()
            if not self.obey_hold():
                self.follow(BASE, commit, force)
        finally:
            self.base_due = time.monotonic() + BASE_WAIT_SECONDS

    def reach(self, ask: Callable[..., Any], *arguments: Any) -> Any:
        """Ask the remote, and obey a rollback for as long as that takes."""
        with futures.ThreadPoolExecutor(1) as thread:
            job = thread.submit(ask, *arguments)
            while not futures.wait([job], HOLD_WAIT_SECONDS).done:
                if hold.read(self.site) != self.obeyed:
                    self.attempt(self.obey_hold)
            return job.result()

    def obey_hold(self) -> bool:
        """Serve the commit that a rollback has chosen, past the gate. Return whether one has."""
        held = self.obeyed = hold.read(self.site)
        self.report.held = held.commit if held else None
        if held and self.deployed.get(BASE) != held.commit:
            try:
                reason = self.objection(BASE, held.commit, force=True)
            except (SalternError, OSError) as error:
                reason = str(error)
            if reason:
                raise SalternError(f"cannot roll base back to {held.commit[:12]}: {reason}")
            self.switch(BASE, held.commit, history.ROLLED_BACK, held.reason)
            self.attempt(self.select_code, self.hooks.after_switch, self.announce)
        if held:
            self.ledger.refused.pop(BASE, None)
        return bool(held)

    def follow_the_rest(self) -> None:
        if not (remote := self.remote):
            return
        self.attempt(lambda: self.aside(remote.fetch_all))
        commits, refs = remote.fetched(), self.plan(remote)
        self.ledger.refused = {e: was for e, was in self.ledger.refused.items() if e in refs}
        # Withdraw first: `feature` may have given way to `feature/x`.
        for env in sorted(self.deployed.keys() - refs.keys()):
            self.switch(env, None)
        for env, ref in refs.items():
            if env != BASE and ref in commits:
                self.follow(env, commits[ref], self.force)

    def follow(self, env: str, commit: str, force: bool) -> None:
        refusal = self.ledger.refused.get(env)
        if refusal and refusal["commit"] != commit:
            del self.ledger.refused[env]
        if self.deployed.get(env) == commit:
            self.ledger.refused.pop(env, None)
        elif not self.is_still_refused(env, force):
            try:
                self.deploy(env, commit, force)
            except (SalternError, OSError) as error:
                # Not the commit's fault, or not surely: go on, and try again next time.
                self.report.error = self.report.error or f"cannot deploy {env}: {error}"

    def is_still_refused(self, env: str, force: bool) -> bool:
        refusal = self.ledger.refused.get(env)
        if not refusal or "minions" not in refusal:
            return bool(refusal)
        stands = self.hooks.gate and not force and time.time() - refusal["at"] < GATE_RETRY_SECONDS
        return bool(stands) and refusal["minions"] == self.hooks.minions_digest()

    def deploy(self, env: str, commit: str, force: bool) -> None:
        was_there = (self.site.checkouts / commit).exists()
        # The gate compares with the served commit. If that is lost, any other is better than none.
        with contextlib.suppress(SalternError, OSError):
            self.mend(env)
        try:
            reason = self.work(env, self.objection, env, commit, force)
        except checkouts.RefusedError as error:
            return self.refuse(env, commit, str(error))
        except submodules.UnavailableError as error:
            return self.refuse(env, commit, str(error), minions="unknown")
        except git.PastLimitError as error:
            reason = str(error)
        except Exception as error:
            self.git_has_failed |= (
                isinstance(error, git.GitError) and env not in self.ledger.refused
            )
            if env == BASE:
                raise
            # No digest is this, so the next refresh tries again.
            return self.refuse(env, commit, f"cannot check it out: {error}", minions="unknown")
        if reason:
            self.refuse(env, commit, reason, minions=self.hooks.minions_digest())
            if not was_there and commit not in self.deployed.values():
                self.checkouts.reject(commit)
        else:
            self.switch(env, commit, reason="forced past the gate" if force else "")
            self.ledger.refused.pop(env, None)
        return None

    def objection(self, env: str, commit: str, force: bool) -> str | None:
        """Check the commit out. Return what speaks against it here and now, if it is valid."""
        old = self.deployed.get(env)
        checkout = self.checkouts.provide(commit, old, self.deployed.get(BASE))
        if env == BASE and (reason := code.objection(self.site, checkout, self.opts)):
            return reason
        # Pillar can read any file of its checkout.
        if self.hooks.gate and not force and old and self.changed(old, commit):
            current = self.site.checkouts / old
            return None if seals.damage(current) else self.hooks.gate(env, current, checkout)
        return None

    def refuse(self, env: str, commit: str, reason: str, **more: str) -> None:
        if env not in self.ledger.refused:
            self.events.append(("refused", {"env": env, "commit": commit, "reason": reason}))
            history.note(self.site, env, history.REFUSED, commit, self.deployed.get(env), reason)
        self.ledger.refused[env] = {"commit": commit, "reason": reason, "at": time.time(), **more}

    def switch(
        self, env: str, commit: str | None, action: str = history.SERVED, reason: str = ""
    ) -> None:
        old = self.deployed.get(env)
        self.mark_stale([env] if commit and self.touches_pillar(old, commit) else [])
        if commit:
            checkouts.switch(self.site, env, self.site.checkouts / commit)
            self.deployed[env] = commit
        else:
            checkouts.withdraw(self.site, env)
            del self.deployed[env]
        history.note(self.site, env, action if commit else history.REMOVED, commit, old, reason)
        bus.clear_file_lists(self.opts)
        first = self.report.changes.get(env, {"old": old})["old"]
        self.report.changes[env] = {"old": first, "new": commit}
        self.events.append(
            ("served" if commit else "removed", {"env": env, "old": old, "new": commit})
        )

    def mark_stale(self, pillars: list[str]) -> None:
        self.ledger.stale_file_lists = True
        self.ledger.stale_pillar = list(dict.fromkeys([*self.ledger.stale_pillar, *pillars]))
        self.ledger.save(self.site)

    def mend(self, env: str) -> None:
        """Write the environment's checkout again if it is damaged."""
        commit = self.deployed.get(env) or (self.ledger.code_commit if env == BASE else None)
        if not commit or (env in self.deployed and self.checkouts.is_whole(commit)):
            return
        folder = self.site.checkouts / commit
        # One that an earlier release made is written again for its seal alone.
        damage = seals.damage(folder) if env in self.deployed else "its link is missing"
        try:
            self.work(env, self.checkouts.provide, commit, commit, self.deployed.get(BASE))
        except SalternError as error:
            if not damage:
                return
            self.git_has_failed |= isinstance(error, git.GitError)
            raise SalternError(f"cannot repair {env} ({damage}): {error}") from None
        if env not in self.deployed:
            self.switch(env, commit)
        if damage:
            self.mark_stale([each for each, at in self.deployed.items() if at == commit])
            self.report.repaired.append(f"{env}: {damage}")

    def mend_the_rest(self) -> None:
        """On a large site each refresh looks at a part. Shared files are damaged together."""
        began = time.thread_time()
        for env, commit in random.sample(list(self.deployed.items()), len(self.deployed)):
            has_time = self.report.repaired or time.thread_time() - began < SEARCH_SECONDS
            if has_time or not seals.is_sealed(self.site.checkouts / commit):
                self.attempt(functools.partial(self.mend, env))

    def select_code(self) -> None:
        base, selected = self.deployed.get(BASE), code.selected(self.site)
        damage = selected and code.damage(self.site.code / selected)
        if base and (self.ledger.code_commit != base or damage or not selected):
            if problem := seals.damage(self.site.checkouts / base):
                raise SalternError(f"cannot copy the master's code: {problem}")
            code.select(self.site, code.copy(self.site, self.site.checkouts / base), self.opts)
            self.ledger.code_commit = base
            if damage:
                self.mark_stale([BASE])
                self.report.repaired.append(f"the master's code: {damage}")
                self.code_is_rebuilt = True
        # On a new machine, the master's cache is not yet there for its user to write to.
        with contextlib.suppress(PermissionError):
            if base and (selected := code.selected(self.site)):
                spare.keep(self.opts, self.site.code / selected)

    def announce(self) -> None:
        """Do what the switches call for: this run's, and those of one that was killed."""
        ledger, master = self.ledger, code.running(self.site)
        if ledger.stale_file_lists:
            bus.clear_file_lists(self.opts)
            envs = {*ledger.stale_pillar, *self.report.changes}
            self.attempt(lambda: bus.clear_pillar_cache(self.opts, envs))
            ledger.stale_file_lists = False
        bus.fire(self.opts, self.events)
        self.events.clear()
        # A master that has run without its code has loaded other modules in its place.
        is_stale = master and (master.code != code.selected(self.site) or self.code_is_rebuilt)
        self.report.restart |= bool(is_stale)
        if is_stale and not self.site.restart_request.exists():
            # A request that the restart cuts off would stall its minion, so pillar waits, once.
            self.site.restart_request.touch()
            self.asked_for_restart, self.code_is_rebuilt = True, False
        elif ledger.stale_pillar and not self.asked_for_restart:
            silent = bus.refresh_pillar(self.opts, ledger.stale_pillar)
            is_fresh = master and time.time() - master.since < RECONNECT_SECONDS
            if not (silent is None or is_stale or (silent and is_fresh)):
                ledger.stale_pillar = []

    def tidy(self) -> None:
        site, ledger, master = self.site, self.ledger, code.running(self.site)
        in_use = {*self.deployed.values(), *self.hooks.commits_in_runs()}
        ledger.idle_checkouts = checkouts.sweep(site.checkouts, in_use, ledger.idle_checkouts)
        in_use = {code.selected(site) or "", master.code if master else ""}
        ledger.idle_code = checkouts.sweep(site.code, in_use, ledger.idle_code)
        ledger.error = self.report.error
        ledger.save(site)
        upstream.seal_mirror(site, has_failed=self.git_has_failed)
        if self.report.changes:
            history.trim(site)

    def changed(self, old: str | None, new: str) -> set[str]:
        before, after = self.checkouts.files(old), self.checkouts.files(new)
        return {path for path, _ in before.items() ^ after.items()}

    def touches_pillar(self, old: str | None, new: str) -> bool:
        changed = self.changed(old, new)
        if self.hooks.states_feed_pillar():
            return bool(changed)
        files = self.checkouts.files(new)
        return pillar_inputs.may_have_changed(self.site.mirror, new, files, changed)
