"""What is served, and what is unhealthy."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from saltern.common import git
from saltern.common.options import option
from saltern.deploy import code
from saltern.deploy.ledger import Ledger
from saltern.deploy.past import hold
from saltern.deploy.repair import seals
from saltern.deploy.site import BASE, Site

OVERDUE_SECONDS = 3600
EDITS_SHOWN = 5
MINIONS_SHOWN = 50


def environments(site: Site, ledger: Ledger) -> dict[str, dict[str, Any]]:
    """Each environment's branch, commit, time since it was switched, and last error."""
    deployed, result = site.deployed(), {}
    for env in sorted(deployed.keys() | ledger.refused.keys(), key=lambda env: (env != BASE, env)):
        refusal = ledger.refused.get(env)
        ref = ledger.branches.get(env)
        result[env] = {
            **({"branch": None, "tag": env} if ref == git.TAGS + env else {"branch": ref}),
            "commit": deployed.get(env),
            "age": age((site.envs / env).lstat().st_mtime) if env in deployed else None,
            "error": refusal and f"refused {refusal['commit'][:12]}: {refusal['reason']}",
        }
    return result


def problems(opts: Mapping[str, Any], site: Site, ledger: Ledger) -> Iterator[str]:
    if BASE not in site.deployed():
        yield "base is not deployed: run saltern.refresh"
    if found := damage(site):
        yield f"the store is damaged: {found}. Run saltern.refresh, which repairs it"
    if ledger.error:
        yield f"the last refresh failed: {ledger.error}"
    elif ledger.fetched and time.time() - ledger.fetched > OVERDUE_SECONDS:
        yield f"the last refresh was {age(ledger.fetched)} ago: check the master's schedule"
    if held := hold.read(site):
        why = f" ({held.reason})" if held.reason else ""
        yield (
            f"base is held at {held.commit[:12]} by a rollback {age(held.since)} ago{why}: "
            "push a fix, then run saltern.resume"
        )
    if refusal := ledger.refused.get(BASE):
        yield f"base is behind: refused {refusal['commit'][:12]}: {refusal['reason']}"
    for source in code.not_loading(opts):
        yield f"{source} is configured but does not load, so minions get none of its data"
    master = code.running(site)
    if master is None:
        yield "the master is down, or runs without the engine saltern_master: apply salt.master"
    elif master.code != code.selected(site):
        yield "the master runs stale code: it is about to restart; if it does not, restart it"
    if clone := option(opts, "clone"):
        yield from _unserved_edits(Path(clone), site)


def damage(site: Site) -> str | None:
    """What is wrong with base's checkout or with the master's code, on which all else depends."""
    name = code.selected(site)
    if not name:
        return f"{site.config / 'code.conf'} names no code"
    return seals.recent_damage((site.envs / BASE).resolve()) or seals.recent_damage(
        site.code / name
    )


def stranded(opts: Mapping[str, Any], site: Site, pins: Mapping[str, Any]) -> Iterator[str]:
    """`pins` has each minion's `pillarenv` grain."""
    known, lost = {*site.deployed(), *opts["pillar_roots"]}, defaultdict(list)
    for minion, env in pins.items():
        if env and str(env) not in known:
            lost[str(env)].append(minion)
    for env, minions in lost.items():
        names, more = ",".join(minions[:MINIONS_SHOWN]), len(minions[MINIONS_SHOWN:])
        yield (
            f"minions are pinned to {env!r}, which is not served: {names!r}"
            f"{f' and {more} more' if more else ''}. Push it again, or take the pin out of their "
            f"config and run: salt -L MINIONS state.apply salt.minion "
            "saltenv=base pillarenv=base"
        )


def age(since: float) -> str:
    seconds = max(0, int(time.time() - since))
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"


def _unserved_edits(clone: Path, site: Site) -> Iterator[str]:
    """Editing /srv/salt in place is an old habit, and here it has no effect."""
    # A clone that the master's user cannot read is no fault.
    with contextlib.suppress(git.GitError), git.trusting_any_owner() as env:
        in_clone = ("-C", str(clone), "--no-optional-locks")
        edits = [line[3:] for line in git.run(*in_clone, "status", "-s", env=env).splitlines()]
        if edits:
            names = ", ".join(edits[:EDITS_SHOWN]) + (", ..." if edits[EDITS_SHOWN:] else "")
            yield f"{clone} has edits that are not served ({names}): commit and push them"
        head = git.run(*in_clone, "rev-parse", "HEAD", env=env).strip()
        if not site.mirror.resolve(head):
            yield f"{clone} has commits that are not served: push them"
