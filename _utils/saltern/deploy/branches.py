"""Which branch becomes which environment."""

import fnmatch
from collections.abc import Collection, Sequence

from saltern.common import environments
from saltern.deploy.site import BASE
from saltern.errors import SalternError

MAX_ENVIRONMENTS = 1000


def choose_base(branches: Collection[str], *wishes: str | None) -> str:
    """The first branch wished for. A remote that names none may have an obvious one."""
    wish = next(filter(None, wishes), None)
    candidates = [wish] if wish else ["main", "master"]
    found = [name for name in candidates if name in branches]
    if len(found) == 1:
        return found[0]
    lack = f"no branch {wish!r}" if wish else "no default branch"
    raise SalternError(f"the remote has {lack} to serve as base: set salt:master:repo:base_branch")


def plan(
    branches: Collection[str], base: str, allowed: Sequence[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The branch of each environment, and why other allowed branches get none."""
    served, skipped = {BASE: base}, {}
    for branch in sorted(branches):
        if branch == base or not any(fnmatch.fnmatchcase(branch, glob) for glob in allowed):
            continue
        if objection := _objection(branch, base, len(served)):
            # A name need not be UTF-8, and this one goes into JSON and onto terminals.
            skipped[branch if branch.isprintable() else ascii(branch)[1:-1]] = objection
        else:
            served[branch] = branch
    return served, skipped


def _objection(branch: str, base: str, taken: int) -> str | None:
    if branch.partition("/")[0] == BASE:
        return f"collides with the environment base, which is the branch {base!r}"
    if taken >= MAX_ENVIRONMENTS:
        return f"past the limit of {MAX_ENVIRONMENTS}: narrow salt:master:repo:branches"
    return environments.objection(branch)
