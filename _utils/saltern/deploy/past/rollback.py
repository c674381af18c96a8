"""Taking base back to an earlier commit, and letting it follow the remote again."""

import contextlib
import time
from collections.abc import Mapping
from typing import Any

from saltern.common import disk, git
from saltern.deploy import refresh
from saltern.deploy.past import history, hold
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError

# The master runs base's code. A release without this file would deploy the remote's commit again.
_LIBRARY, _KNOWS_HOLDS = "_utils/saltern/__init__.py", "_utils/saltern/deploy/past/hold.py"


def roll_back(
    opts: Mapping[str, Any], hooks: refresh.Hooks, wish: str | None, reason: str, *, test: bool
) -> refresh.Report:
    """Hold base at the commit. If it cannot be served, all stays as it was."""
    site = Site.of(opts)
    old, before = site.deployed().get(BASE), hold.read(site)
    if not old:
        raise SalternError("base is not deployed: run saltern.refresh")
    commit = _choose(site, wish, old)
    report = refresh.Report()
    if not test:
        hold.write(site, hold.Hold(commit, time.time(), reason))
        report = _have_it_served(opts, hooks, commit)
        if site.deployed().get(BASE) != commit:
            hold.write(site, before)
            raise SalternError(report.error or f"{commit[:12]} could not be served")
    report.held = commit
    report.changes = {BASE: {"old": old, "new": commit}} if commit != old else {}
    return report


def release(site: Site) -> bool:
    """End the hold. Return whether there was one."""
    if held := hold.read(site):
        history.note(site, BASE, history.RESUMED, held.commit, held.commit)
    hold.write(site, None)
    return bool(held)


def _have_it_served(opts: Mapping[str, Any], hooks: refresh.Hooks, commit: str) -> refresh.Report:
    """A refresh that is waiting for the remote has the lock. It obeys the hold meanwhile."""
    site = Site.of(opts)
    while True:
        with disk.locked(site.store / refresh.LOCK, wait=False) as is_mine:
            if is_mine:
                return refresh.without_remote(opts, hooks)
        if site.deployed().get(BASE) == commit:
            return refresh.Report()
        time.sleep(refresh.HOLD_WAIT_SECONDS)


def _choose(site: Site, wish: str | None, current: str) -> str:
    if wish is None:
        commit = history.last_good(site)
        if not commit:
            raise SalternError("this master knows of no earlier commit of base: name one")
    else:
        commit = _find(site, wish, current)
    with contextlib.suppress(git.GitError):
        files = site.mirror.files(commit)
        if _LIBRARY in files and _KNOWS_HOLDS not in files:
            raise SalternError(
                f"{commit[:12]} has a release of Saltern that cannot hold a rollback, and the "
                "master would run it. Go back with git revert"
            )
    return commit


def _find(site: Site, wish: str, current: str) -> str:
    served = history.served(site, BASE)
    commit = wish if wish in served else site.mirror.resolve(wish)
    if not commit:
        raise SalternError(f"there is no commit {wish!r}: saltern.history lists them")
    if commit not in served:
        for step in history.steps(site):
            if (step.env, step.commit) == (BASE, commit):
                raise SalternError(f"{commit[:12]} was refused: {step.reason}")
        # Another master may have served a commit that came and went between two refreshes here.
        if site.mirror.git("rev-list", "-1", commit, "--not", current):
            raise SalternError(f"{commit[:12]} is not an earlier commit of base")
    return commit
