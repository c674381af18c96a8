"""Which minions the served commit would change. The answer is kept for each pair of commits."""

import contextlib
import hashlib
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from saltern.common import disk
from saltern.deploy import checkouts
from saltern.deploy.formulas import submodules
from saltern.deploy.past import history
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError
from saltern.fleet.records import DAY, Cache, Record
from saltern.review.report import wording

BANK = "saltern_fleet/changes"
# Grains and secrets change without a commit.
KEPT_SECONDS = DAY
SAME, CHANGED, UNKNOWN, NOT_COMPARED = "same", "changed", "unknown", "not compared"


class Comparison(NamedTuple):
    # Only of the minions that are known to match a commit.
    verdicts: dict[str, str]
    # Why some were not compared.
    notes: list[str]


def compare(opts: Mapping[str, Any], records: Mapping[str, Record]) -> Comparison:
    """Compare the commit that each minion matches with the one that its environment serves."""
    site, cache, found = Site.of(opts), Cache(opts, BANK), Comparison({}, [])
    deployed, groups = site.deployed(), defaultdict(list)
    for minion, record in records.items():
        env = record.env if record.env in deployed else BASE
        if record.applied and env in deployed:
            groups[env, record.applied].append(minion)
    # The commit is a minion's claim, and to render it is to run its Jinja on the master.
    trusted, failures = history.served(site), defaultdict[str, list[str]](list)
    for (env, old), ids in groups.items():
        try:
            if old == deployed[env]:
                found.verdicts.update(dict.fromkeys(ids, SAME))
            elif old in trusted or (site.checkouts / old).is_dir():
                found.verdicts.update(_kept_or_new(opts, cache, env, old, deployed[env], ids))
            else:
                raise SalternError("this master does not remember serving their commit")
        except (SalternError, OSError) as error:
            found.verdicts.update(dict.fromkeys(ids, NOT_COMPARED))
            failures[str(error)] += ids
    for cause, ids in failures.items():
        found.notes.append(f"Not compared with the served commit: {wording.some(ids)} ({cause}).")
    return found


def sweep(opts: Mapping[str, Any]) -> None:
    cache = Cache(opts, BANK)
    for name in cache.names():
        if (cache.get(name) or {"time": 0})["time"] < time.time() - KEPT_SECONDS:
            cache.drop(name)


def _kept_or_new(
    opts: Mapping[str, Any], cache: Cache, env: str, old: str, new: str, ids: list[str]
) -> dict[str, str]:
    name = hashlib.sha256(f"{env} {old} {new}".encode()).hexdigest()
    kept = cache.get(name)
    if not kept or set(ids) - kept["minions"].keys():
        # The engine may be at this very work.
        with disk.locked(Site.of(opts).store / "compare.lock"):
            kept = cache.get(name) or {"time": time.time(), "minions": {}}
            if lacking := [minion for minion in ids if minion not in kept["minions"]]:
                differing = _render(opts, env, old, new, lacking)
                kept["minions"] |= {minion: differing.get(minion, SAME) for minion in lacking}
                cache.put(name, kept)
    return {minion: kept["minions"][minion] for minion in ids}


def _render(
    opts: Mapping[str, Any], env: str, old: str, new: str, ids: list[str]
) -> dict[str, str]:
    # Recording goes on even if this does not import.
    from saltern.review.changes import changed_minions

    site = Site.of(opts)
    with _checkout(opts, old) as before:
        return changed_minions(opts, before, site.checkouts / new, env, ids)


@contextlib.contextmanager
def _checkout(opts: Mapping[str, Any], commit: str) -> Iterator[Path]:
    """The store keeps an old checkout only for some hours."""
    site = Site.of(opts)
    if (site.checkouts / commit).is_dir():
        yield site.checkouts / commit
    else:
        with tempfile.TemporaryDirectory(prefix="saltern-fleet-") as folder:
            formulas, proven = submodules.of_master(opts), site.mirror.files(commit)
            yield checkouts.prepare(site.mirror, formulas, commit, Path(folder, commit), proven)
