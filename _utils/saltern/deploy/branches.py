"""Which branch becomes which environment."""

import fnmatch
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from saltern.common import environments
from saltern.deploy.site import BASE
from saltern.errors import SalternError

MAX_ENVIRONMENTS = 1000


@dataclass(frozen=True)
class Plan:
    """The branch of each environment, and why other branches get none."""

    branches: dict[str, str]
    skipped: dict[str, str] = field(default_factory=dict)


def choose_base(branches: Collection[str], *wishes: str | None) -> str:
    """The first branch wished for. A remote that names none may have an obvious one."""
    wish = next(filter(None, wishes), None)
    candidates = [wish] if wish else ["main", "master"]
    found = [name for name in candidates if name in branches]
    if len(found) == 1:
        return found[0]
    lack = f"no branch {wish!r}" if wish else "no default branch"
    raise SalternError(f"the remote has {lack} to serve as base: set salt:master:repo:base_branch")


def plan(branches: Collection[str], base: str, allowed: Sequence[str]) -> Plan:
    """Give each allowed branch an environment of its name. The base branch is always allowed."""
    result = Plan({BASE: base})
    for branch in sorted(branches):
        if branch == base or not any(fnmatch.fnmatchcase(branch, glob) for glob in allowed):
            continue
        if objection := _objection(branch, base, len(result.branches)):
            # A name need not be UTF-8, and this one goes into JSON and onto terminals.
            result.skipped[ascii(branch)[1:-1] if not branch.isprintable() else branch] = objection
        else:
            result.branches[branch] = branch
    return result


def _objection(branch: str, base: str, taken: int) -> str | None:
    if branch.partition("/")[0] == BASE:
        return f"collides with the environment base, which is the branch {base!r}"
    if taken >= MAX_ENVIRONMENTS:
        return (
            f"past the limit of {MAX_ENVIRONMENTS} environments: narrow salt:master:repo:branches"
        )
    try:
        environments.validate(branch)
    except SalternError as error:
        return str(error)
    return None
