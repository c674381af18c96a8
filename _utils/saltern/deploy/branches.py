"""Which branch or tag becomes which environment."""

import fnmatch
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from pathlib import PurePosixPath
from typing import Any

from salt.utils.args import yamlify_arg

from saltern.common import environments
from saltern.common.git import HEADS, TAGS
from saltern.common.options import option
from saltern.deploy.site import BASE
from saltern.errors import SalternError

# For branches, and as many again for tags.
MAX_ENVIRONMENTS = 1000

_SETTINGS = {HEADS: "salt:master:repo:branches", TAGS: "salt:master:repo:tags"}


def allowed(opts: Mapping[str, Any]) -> dict[str, list[str]]:
    """The globs for each kind of ref. A site that limits its branches must ask for tags."""
    branches = _globs(option(opts, "branches", "*"))
    tags = _globs(option(opts, "tags", "*" if branches == ["*"] else []))
    return {HEADS: branches} | ({TAGS: tags} if tags else {})


def choose_base(refs: Collection[str], *wishes: str | None) -> str:
    """The first branch wished for. A remote that names none may have an obvious one."""
    wish = next(filter(None, wishes), None)
    candidates = [wish] if wish else ["main", "master"]
    found = [name for name in candidates if f"{HEADS}{name}" in refs]
    if len(found) == 1:
        return str(found[0])
    lack = f"no branch {wish!r}" if wish else "no default branch"
    raise SalternError(f"the remote has {lack} to serve as base: set salt:master:repo:base_branch")


def plan(
    refs: Collection[str],
    base: str,
    globs: Mapping[str, list[str]],
    is_served: Callable[[str, str], bool],
) -> tuple[dict[str, str], dict[str, str]]:
    """The ref of each environment, and why other allowed refs get none.

    A newcomer never takes the place of a ref that `is_served` under its name.
    """
    wanted = [
        (not is_served(name, ref), kind, name)
        for ref in refs
        for kind in globs
        if (name := ref.removeprefix(kind)) != ref and ref != HEADS + base
        if any(fnmatch.fnmatchcase(name, glob) for glob in globs[kind])
    ]
    served, skipped = {BASE: HEADS + base}, {}
    counts, inside = Counter([HEADS]), dict[str, str]()

    for is_new, kind, name in sorted(wanted):
        folders = [str(folder) for folder in PurePosixPath(name).parents][:-1]
        taken = next((env for env in (name, *folders) if env in served), inside.get(name))
        reason = environments.objection(name)
        if taken:
            reason = f"collides with the environment {taken}, which is {_describe(served[taken])}"
        elif is_new and name not in globs[kind] and (read := yamlify_arg(name)) != name:
            reason = f"Salt reads saltenv={name} as {read}, not as text: begin the name with a word"
        elif counts[kind] >= MAX_ENVIRONMENTS:
            reason = f"past the limit of {MAX_ENVIRONMENTS}: narrow {_SETTINGS[kind]}"
        if reason:
            # A name need not be UTF-8, and this one goes into JSON and onto terminals.
            skipped[name if name.isprintable() else ascii(name)[1:-1]] = reason
        else:
            served[name] = kind + name
            counts[kind] += 1
            inside |= dict.fromkeys(folders, name)
    return served, skipped


def _globs(given: Any) -> list[str]:
    """No environment has a comma or a space in its name, so these can only part globs."""
    if isinstance(given, bool):
        return ["*"] * given
    words = given if isinstance(given, list) else [given]
    return re.findall(r"[^\s,]+", " ".join(map(str, words)))


def _describe(ref: str) -> str:
    return f"the {'tag' if ref.startswith(TAGS) else 'branch'} {ref.split('/', 2)[2]!r}"
