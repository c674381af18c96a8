"""The deploy gate: no commit may break the pillar of an accepted minion that compiles today.

A refresh imports this file, so it must load on a Salt on which the compiler does not.
"""

import functools
import importlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from saltern.common import isolated
from saltern.compat import minions as cache
from saltern.compat.probes import Probe
from saltern.deploy import code
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError
from saltern.review.report import wording

CAUSES_SHOWN = 3
_WAY_PAST = "To deploy it all the same: salt-run saltern.refresh force=True"


def objection(opts: Mapping[str, Any], env: str, current: Path, candidate: Path) -> str | None:
    """Why the candidate checkout must not take the place of the current one, if it must not."""
    try:
        minions = cache.accepted(opts)
        if env != BASE:
            # A side branch is there to be tried. It is held only for those who live on it.
            grains = cache.grains_reader(opts)
            minions = [m for m in minions if (grains(m) or {}).get("pillarenv") == env]
        broken = _judge(opts, env, candidate, minions)
        already = _judge(opts, env, current, sorted(broken))
    except SalternError as error:
        return f"the deploy gate could not compile pillar: {error}. {_WAY_PAST}"
    newly = {minion: errors for minion, errors in sorted(broken.items()) if minion not in already}
    return _reason(newly) if newly else None


def broken_minions(
    conf_file: str, env: str, checkout: str, loader_folders: str | None, minions: list[str]
) -> dict[str, list[str]]:
    """In a fresh process: the errors of each of these minions that the checkout gives any.

    One release calls this in the next one's library, so the arguments must stay as they are.
    """
    load = functools.partial(importlib.import_module, "saltern.review.compile.survey")
    Probe("compiler import", "the deploy gate refuses to work", load).require()
    return load().errors(conf_file, env, checkout, loader_folders, minions)


def _judge(
    opts: Mapping[str, Any], env: str, checkout: Path, minions: list[str]
) -> dict[str, list[str]]:
    if not minions:
        return {}
    # The master runs base's code for every environment.
    copy = code.copy(Site.of(opts), checkout) if env == BASE else None
    has_gate = copy and (copy / "_utils" / "saltern" / "review" / "gate.py").exists()
    library = copy / "_utils" if copy and has_gate else isolated.LIBRARY
    arguments = opts["conf_file"], env, str(checkout), copy and str(copy), minions
    return isolated.call(broken_minions, *arguments, library=library)


def _reason(broken: Mapping[str, list[str]]) -> str:
    causes = defaultdict(list)
    for minion, errors in broken.items():
        causes[" ".join(errors[0].split()).rstrip(".")].append(minion)
    commonest = sorted(causes.items(), key=lambda item: -len(item[1]))
    parts = [f"{wording.some(minions)}: {cause}" for cause, minions in commonest[:CAUSES_SHOWN]]
    if left := len(commonest[CAUSES_SHOWN:]):
        parts.append(f"And {wording.count(left, 'more cause')}")
    name = next(iter(broken)) if len(broken) == 1 else "ID"
    return wording.printable(
        f"it would break the pillar of {wording.count(len(broken), 'minion')}. {'. '.join(parts)}. "
        f"Push a fix or, if a host is retired, delete its key: salt-key -d {name}. {_WAY_PAST}"
    )
