"""One refresh: fetch, validate, switch, prune, and tell the master."""

import contextlib
import functools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from saltern.common import disk, git
from saltern.common.options import option
from saltern.deploy import branches, bus, checkouts, code
from saltern.deploy.ledger import Ledger
from saltern.deploy.site import BASE, Site, remote_of
from saltern.errors import SalternError

# A gate's verdict also depends on grains and secrets, which change without a commit.
GATE_RETRY_SECONDS = 600
# After a restart, minions miss what is published until they have reconnected.
RECONNECT_SECONDS = 15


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
    error: str | None = None
    restart: bool = False


def refresh(opts: Mapping[str, Any], hooks: Hooks, *, test: bool) -> Report:
    """Wait for any other refresh, then make the environments follow the remote."""
    store = Site.of(opts).store
    try:
        store.mkdir(parents=True, exist_ok=True)
        with disk.locked(store / "refresh.lock"):
            return _Refresh(opts, hooks).run(test)
    except OSError as error:
        return Report(error=str(error))


class _Refresh:
    def __init__(self, opts: Mapping[str, Any], hooks: Hooks) -> None:
        self.opts, self.site, self.hooks = opts, Site.of(opts), hooks
        self.ledger, self.report = Ledger.load(self.site), Report()
        self.deployed = self.site.deployed()
        self.events: list[tuple[str, dict[str, Any]]] = []
        self.files = functools.lru_cache(maxsize=4)(self.site.mirror.files)

    def run(self, test: bool) -> Report:
        """Each step runs whatever became of the one before, and the first error is told."""
        after = self.select_code, self.hooks.after_switch, self.announce, self.tidy
        for step in [self.preview] if test else [self.follow_remote, *after]:
            try:
                step()
            except Exception as error:
                self.report.error = self.report.error or str(error) or repr(error)
        return self.report

    def preview(self) -> None:
        """What a refresh would try. It fetches into the mirror, which nothing is served from."""
        wanted = self.fetch()
        for env in sorted(wanted.keys() | self.deployed.keys()):
            old, new = self.deployed.get(env), wanted.get(env)
            if (refusal := self.ledger.refused.get(env)) and refusal["commit"] == new:
                self.report.refused[env] = refusal["reason"]
            elif old != new:
                self.report.changes[env] = {"old": old, "new": new}

    def fetch(self) -> dict[str, str]:
        """Return the commit that each environment should have."""
        default = self.site.mirror.fetch(remote_of(self.opts))
        heads = self.site.mirror.branches()
        wishes = option(self.opts, "base_branch"), default, self.ledger.branches.get(BASE)
        base = branches.choose_base(heads, *(wish and str(wish) for wish in wishes))
        allowed = option(self.opts, "branches", ["*"])
        globs = [str(glob) for glob in (allowed if isinstance(allowed, list) else [allowed])]
        self.ledger.branches, self.ledger.skipped = branches.plan(heads, base, globs)
        self.ledger.fetched, self.report.skipped = time.time(), self.ledger.skipped
        return {env: heads[branch] for env, branch in self.ledger.branches.items()}

    def follow_remote(self) -> None:
        wanted = self.fetch()
        refusals = self.ledger.refused.items()
        self.ledger.refused = {e: was for e, was in refusals if was["commit"] == wanted.get(e)}
        # Withdraw first: `feature` may have given way to `feature/x`.
        for env in sorted(self.deployed.keys() - wanted.keys()):
            self.switch(env, None)
        for env, commit in wanted.items():
            if self.deployed.get(env) == commit and (self.site.checkouts / commit).exists():
                self.ledger.refused.pop(env, None)
            elif not self.is_still_refused(env):
                try:
                    self.deploy(env, commit)
                except (SalternError, OSError) as error:
                    # Not the commit's fault, or not surely: go on, and try again next time.
                    self.report.error = f"cannot deploy {env}: {error}"
        self.report.refused = {env: was["reason"] for env, was in self.ledger.refused.items()}

    def is_still_refused(self, env: str) -> bool:
        refusal = self.ledger.refused.get(env)
        if not refusal or "minions" not in refusal:
            return bool(refusal)
        stands = self.hooks.gate and time.time() - refusal["at"] < GATE_RETRY_SECONDS
        return bool(stands) and refusal["minions"] == self.hooks.minions_digest()

    def deploy(self, env: str, commit: str) -> None:
        checkout = self.site.checkouts / commit
        was_there = checkout.exists()
        proven = self.files_of(self.deployed.get(env) or self.deployed.get(BASE))
        try:
            checkouts.prepare(self.site.mirror, commit, checkout, proven)
        except checkouts.RefusedError as error:
            self.refuse(env, commit, str(error))
            return
        if reason := self.objection(env, checkout):
            self.refuse(env, commit, reason, minions=self.hooks.minions_digest())
            if not was_there:
                checkouts.remove(checkout)
        else:
            self.switch(env, commit)
            self.ledger.refused.pop(env, None)

    def objection(self, env: str, checkout: Path) -> str | None:
        """What speaks against a valid checkout, here and now."""
        if env == BASE and (reason := code.objection(self.site, checkout, self.opts)):
            return reason
        old = self.deployed.get(env)
        if self.hooks.gate and old and self.touches_pillar(old, checkout.name):
            return self.hooks.gate(env, self.site.checkouts / old, checkout)
        return None

    def refuse(self, env: str, commit: str, reason: str, **more: str) -> None:
        if env not in self.ledger.refused:
            self.events.append(("refused", {"env": env, "commit": commit, "reason": reason}))
        self.ledger.refused[env] = {"commit": commit, "reason": reason, "at": time.time(), **more}

    def switch(self, env: str, commit: str | None) -> None:
        old = self.deployed.get(env)
        self.ledger.stale_file_lists = True
        if commit and self.touches_pillar(old, commit) and env not in self.ledger.stale_pillar:
            self.ledger.stale_pillar.append(env)
        self.ledger.save(self.site)
        if commit:
            checkouts.switch(self.site, env, self.site.checkouts / commit)
            self.deployed[env] = commit
        else:
            checkouts.withdraw(self.site, env)
            del self.deployed[env]
        bus.clear_file_lists(self.opts)
        change = self.report.changes[env] = {"old": old, "new": commit}
        self.events.append(("served" if commit else "removed", {"env": env, **change}))

    def select_code(self) -> None:
        base = self.deployed.get(BASE)
        if base and (self.ledger.code_commit != base or not code.selected(self.site)):
            code.select(self.site, code.copy(self.site, self.site.checkouts / base), self.opts)
            self.ledger.code_commit = base

    def announce(self) -> None:
        """Do what the switches call for: this run's, and those of one that was killed."""
        ledger, master = self.ledger, code.running(self.site)
        if ledger.stale_file_lists:
            bus.clear_file_lists(self.opts)
            ledger.stale_file_lists = False
        bus.fire(self.opts, self.events)
        self.report.restart = bool(master and master.code != code.selected(self.site))
        if self.report.restart and not self.site.restart_request.exists():
            # A request that the restart cuts off would stall its minion, so pillar waits, once.
            self.site.restart_request.touch()
        elif ledger.stale_pillar:
            silent = bus.refresh_pillar(self.opts, ledger.stale_pillar)
            is_fresh = master and time.time() - master.since < RECONNECT_SECONDS
            if not (silent is None or self.report.restart or (silent and is_fresh)):
                ledger.stale_pillar = []

    def tidy(self) -> None:
        site, ledger, master = self.site, self.ledger, code.running(self.site)
        in_use = {*self.deployed.values(), *self.hooks.commits_in_runs()}
        ledger.idle_checkouts = checkouts.sweep(site.checkouts, in_use, ledger.idle_checkouts)
        in_use = {code.selected(site) or "", master.code if master else ""}
        ledger.idle_code = checkouts.sweep(site.code, in_use, ledger.idle_code)
        ledger.error = self.report.error
        ledger.save(site)

    def files_of(self, commit: str | None) -> dict[str, git.Entry]:
        """Nothing, if the mirror has dropped the commit since a force-push."""
        with contextlib.suppress(git.GitError):
            return self.files(commit) if commit else {}
        return {}

    def touches_pillar(self, old: str | None, new: str) -> bool:
        before, after = self.files_of(old), self.files_of(new)
        changed = {path for path, _ in before.items() ^ after.items()}
        if self.hooks.states_feed_pillar():
            return bool(changed)
        return any(_may_feed_pillar(path) for path in changed)


def _may_feed_pillar(path: str) -> bool:
    if path.startswith("states/"):
        return path.startswith("states/_")
    return not (path.startswith(("docs/", "test/")) or (path.endswith(".md") and "/" not in path))
