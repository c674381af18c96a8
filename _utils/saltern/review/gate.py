"""The deploy gate: no commit may break an accepted minion's pillar or states, or wipe it out.

A refresh imports this file, so it must load on a Salt on which the compiler does not.
"""

import dataclasses
import functools
import importlib
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from saltern.common import isolated
from saltern.compat import minions as cache
from saltern.compat.probes import Probe
from saltern.deploy import code
from saltern.deploy.site import BASE, Site
from saltern.errors import SalternError
from saltern.review import verdict
from saltern.review.report import wording
from saltern.review.verdict import Objection, Summary

CAUSES_SHOWN = 3
_WAY_PAST = "To deploy it all the same: salt-run saltern.refresh force=True"
_HARMS = {
    "broken": "break the pillar of",
    "states": "break the states of",
    "bad-setting": "give a wrong setting to",
    "wipe-out": "wipe out the pillar of",
}


def objection(opts: Mapping[str, Any], env: str, current: Path, candidate: Path) -> str | None:
    """Why the candidate checkout must not take the place of the current one, if it must not."""
    try:
        minions = cache.accepted(opts)
        if env != BASE:
            # A side branch is there to be tried. It is held only for those who live on it.
            grains = cache.grains_reader(opts)
            minions = [m for m in minions if (grains(m) or {}).get("pillarenv") == env]
        if not minions:
            return None
        after = _survey(opts, env, candidate, minions, minions, current)
        faulty = [minion for minion, new in after.items() if new.faults]
        before = {
            m: new
            for m, new in after.items()
            if new.is_as_before and not (new.faults or new.bad_settings)
        }
        if others := [minion for minion in minions if minion not in before]:
            try:
                before |= _survey(opts, env, current, others, faulty)
            except SalternError:
                # The candidate may be the fix for whatever keeps the current commit from compiling.
                before |= {minion: Summary(faults=[]) for minion in others}
        found = verdict.objections(before, after, opts)
    except SalternError as error:
        return f"the deploy gate could not compile pillar and states: {error}. {_WAY_PAST}"
    return _reason(found, verdict.two_steps(after)) if found else None


def summaries(
    conf_file: str,
    env: str,
    checkout: str,
    loader_folders: str | None,
    minions: list[str],
    rendered: Collection[str] = (),
    since: str | None = None,
) -> dict[str, dict[str, Any]]:
    """In a fresh process: the `Summary` of what the checkout gives each minion.

    The states of the `rendered` minions count too, as far as the changes `since` a checkout reach.
    One release calls this in the next one's library, so the arguments must stay as they are.
    """
    refresh = os.getppid()
    load = functools.partial(importlib.import_module, "saltern.review.compile.survey")
    Probe("compiler import", "the deploy gate refuses to work", load).require()
    found = load().of_checkout(
        conf_file, env, checkout, loader_folders, minions, refresh, rendered, since
    )
    return {minion: dataclasses.asdict(summary) for minion, summary in found.items()}


def broken_minions(
    conf_file: str, env: str, checkout: str, loader_folders: str | None, minions: list[str]
) -> dict[str, list[str]]:
    """The errors alone. The first release calls this, and has it in place of `summaries`."""
    found = summaries(conf_file, env, checkout, loader_folders, minions)
    return {m: [*map(str, facts["errors"])] for m, facts in found.items() if facts["errors"]}


def _survey(
    opts: Mapping[str, Any],
    env: str,
    checkout: Path,
    minions: list[str],
    rendered: list[str],
    since: Path | None = None,
) -> dict[str, Summary]:
    # The master runs base's code for every environment.
    copy = code.copy(Site.of(opts), checkout) if env == BASE else None
    gate = Path("saltern", "review", "gate.py")
    library = copy / "_utils" if copy and (copy / "_utils" / gate).exists() else isolated.LIBRARY
    arguments = opts["conf_file"], env, str(checkout), copy and str(copy), minions
    if b"def summaries(" in (library / gate).read_bytes():
        found = isolated.call(
            summaries, *arguments, rendered, since and str(since), library=library
        )
    else:
        broken = isolated.call(broken_minions, *arguments, library=library)
        found = {m: {"errors": [("", 0, text) for text in broken[m]]} for m in broken}
    return {minion: Summary.of_json(facts) for minion, facts in found.items()}


def _reason(found: list[Objection], two_steps: str) -> str:
    parts: list[str] = []
    for kind, harm in _HARMS.items():
        if own := [each for each in found if each.kind == kind]:
            harmed = wording.count(len({m for each in own for m in each.minions}), "minion")
            parts.append(f"{'It' if parts else 'it'} would {harm} {harmed}")
            for _, problem, minions in own[:CAUSES_SHOWN]:
                cause = " ".join(str(problem).split()).rstrip(".")
                parts.append(f"{wording.some(minions)}: {cause}")
            if left := len(own[CAUSES_SHOWN:]):
                parts.append(f"And {wording.count(left, 'more cause')}")
    name, *others = {minion for each in found for minion in each.minions}
    key = "ID" if others else name
    retire = f"Push a fix or, if a host is retired, delete its key: salt-key -d {key}."
    sentences = [*(f"{part}." for part in parts), two_steps, retire, _WAY_PAST]
    return wording.printable(" ".join(filter(None, sentences)).replace("?.", "?"))
