"""What would change: every minion compiled in both trees, and grouped by what differs."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from saltern.pillar.errors import key_name
from saltern.review import verdict
from saltern.review.compile import workers
from saltern.review.diffing.comparison import VALUES_KEPT, Change, Comparison, Seen
from saltern.review.problem import Problem
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import Tree
from saltern.review.states import unknown

SAME, DIFFERENT, BROKEN = 0, 1, 3
# Finding the file behind a change costs two slow compiles, so only the largest groups get it.
GROUPS_TRACED = 7
_KEYS = ("added", "removed", "changed")
_RENDERED = ("states", "files", "restarts")


def diff(
    old: Tree, new: Tree, fleet: Fleet, target: str = "*", *, unmask: bool = False
) -> dict[str, Any]:
    """The changes from one tree to the other, for the minions of a compound target."""
    fleet = fleet.matching(target, old.opts)
    return workers.apart(lambda: _compare(old, new, fleet, unmask, whole=target == "*"))


def _compare(old: Tree, new: Tree, fleet: Fleet, unmask: bool, *, whole: bool) -> dict[str, Any]:
    compare, seen = Comparison(old, new, fleet, unmask), Seen()
    # The workers then inherit Salt's loaders and the parsed files, and `origins` has them too.
    compare(range(len(fleet.ids))[:1])
    for batch in workers.spread(compare, len(fleet.ids), "Compared"):
        seen.add(batch)
    by_kind: dict[str, dict[Any, int]] = defaultdict(dict)
    for (what, subject), minions in seen.changes.items():
        by_kind[what][subject] = minions
    if new.is_deployed and verdict.is_gated(old.opts):
        numbers = {minion: number for number, minion in enumerate(fleet.ids)}
        for _, problem, losers in verdict.wipe_outs(seen.before, seen.after, old.opts, whole=whole):
            by_kind["broken"][problem] = sum(1 << numbers[minion] for minion in losers)
    groups = _groups(seen, fleet)
    for group in [group for group in groups if group["pillar"]][:GROUPS_TRACED]:
        group["pillar"] = compare.origins(group)
    for key in (key for group in groups for key in group["pillar"]):
        del key["path"]
    files = [
        {"file": file, "change": change, "minions": fleet.named(by_kind["file"].get(name, 0))}
        for name, (file, change) in sorted(compare.files.items())
        if not name[1].startswith("_") and (whole or name in by_kind["file"])
    ]
    modules = [
        {"file": name, "change": change}
        for (_, name), (_, change) in sorted(compare.files.items())
        if name.startswith("_")
    ]
    affected = 0
    for (what, _), minions in seen.changes.items():
        affected |= minions if what not in ("failing", "no grains", "unknown", "file") else 0
    code = BROKEN if by_kind["broken"] else DIFFERENT if affected or files or modules else SAME
    return report(code) | {
        "minions": len(fleet.ids),
        "affected": affected.bit_count(),
        "unmasked": unmask,
        "broken": _problems(by_kind["broken"], fleet),
        "mended": _problems(by_kind["mended"], fleet),
        "not_compared": _problems(by_kind["failing"], fleet),
        "groups": groups,
        "unknown": unknown.listed(by_kind["unknown"], fleet),
        "state_files": files,
        "modules": modules,
        "without_grains": fleet.named(by_kind["no grains"].get(None, 0)),
    }


def report(code: int) -> dict[str, Any]:
    """A report with nothing in it yet."""
    lists = ("broken", "mended", "not_compared", "groups", "unknown", "state_files", "modules")
    result = {SAME: "same", DIFFERENT: "different", BROKEN: "broken"}[code]
    head = {"report": "diff", "result": result, "retcode": code, "minions": 0, "affected": 0}
    return head | {name: [] for name in (*lists, "without_grains")}


def impossible(problems: Iterable[Problem]) -> dict[str, Any]:
    """The report on a merge that could not be made, or not be deployed."""
    return report(BROKEN) | {"broken": [{**each.facts(), "minions": []} for each in problems]}


def _problems(found: dict[Problem, int], fleet: Fleet) -> list[dict[str, Any]]:
    commonest = sorted(found, key=lambda problem: (-found[problem].bit_count(), problem))
    return [{**problem.facts(), "minions": fleet.named(found[problem])} for problem in commonest]


def _groups(seen: Seen, fleet: Fleet) -> list[dict[str, Any]]:
    """Changes that reach the same minions stand together, the widest first."""
    shared = defaultdict(list)
    for change, minions in seen.changes.items():
        if change.what in (*_KEYS, "gained", "lost", *_RENDERED):
            shared[minions].append(change)
    groups = []
    for minions in sorted(shared, key=lambda bits: (-bits.bit_count(), bits & -bits, bits)):
        changes = sorted(shared[minions], key=lambda change: (str(change.subject), change.what))
        keys = [change for change in changes if change.what in _KEYS]
        groups.append(
            {
                "minions": fleet.named(minions),
                "pillar": [_key(change, seen.samples.get(change, {}), fleet) for change in keys],
                "states_gained": [name for what, name in changes if what == "gained"],
                "states_lost": [name for what, name in changes if what == "lost"],
                **{
                    kind: [json.loads(own) for what, own in changes if what == kind]
                    for kind in _RENDERED
                },
            }
        )
    return groups


def _key(change: Change, pairs: dict[str, int], fleet: Fleet) -> dict[str, Any]:
    facts = {"key": key_name(change.subject), "path": change.subject, "change": change.what}
    if len(pairs) == 1:
        return facts | json.loads(*pairs)
    first = sorted(pairs, key=pairs.__getitem__)[:VALUES_KEPT]
    examples = [{"minion": fleet.ids[pairs[pair]], **json.loads(pair)} for pair in first]
    return facts | ({"examples": examples} if examples else {})
