"""Why the pillar that is being compiled would be only a part, or another branch's."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from saltern.common import environments
from saltern.deploy.repair import seals
from saltern.deploy.site import BASE, ROOT_LINKS


def problems(opts: Mapping[str, Any]) -> Iterator[str]:
    """`opts` are the compile's, in which Salt has put the environment in place of `__env__`."""
    env = environments.of_pillar(opts)
    folders = [Path(folder) for folder in opts["module_dirs"]]
    folders = [folder for folder in folders if seals.is_sealed(folder)]
    root = Path(next(iter(opts["pillar_roots"].get(env) or ()), ""))
    # The administrator may have given an environment roots of its own.
    if root.name in ROOT_LINKS or (env == BASE and root.parent.name == BASE):
        if env == BASE or root.parent.is_symlink():
            folders.append(root.parent.resolve())
            if env != BASE:
                yield from _left_out_of_top(env)
        elif not any("git" in source for source in opts["ext_pillar"]):
            yield f"unknown pillar environment {env!r}: no branch or tag of that name is served"
    for damage in filter(None, map(seals.recent_damage, folders)):
        yield f"the master's store is damaged until the next saltern.refresh: {damage}"


def _left_out_of_top(env: str) -> Iterator[str]:
    from saltern.compat.pillar import pillar_top  # Base must compile whatever becomes of this.

    if (named := pillar_top.environments()) and env not in named:
        yield (
            f"pillar/top.sls has no section for the environment {env!r}, only for "
            f"{', '.join(map(repr, named))}: begin the section with {{{{ saltenv | json }}}}:"
        )
