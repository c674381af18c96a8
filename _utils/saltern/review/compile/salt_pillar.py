"""Pillar `salt`, which configures Salt itself: what is wrong in it, and what is not in force."""

import os
from collections.abc import Mapping
from typing import Any

from saltern.common import salt_settings
from saltern.compat import config
from saltern.deploy.site import ENVS
from saltern.pillar import PillarError
from saltern.pillar.lookup import traverse
from saltern.pillar.yaml import parsing
from saltern.review.sources import outline
from saltern.review.sources.tree import Tree

# `salt.master` takes these for empty if they are blank.
_FILLED_IN = ("engines", "ext_pillar", "file_roots", "pillar_roots", "schedule")


def defaults(tree: Tree) -> Mapping[str, Any] | None:
    """The known settings, if the tree has our formula `salt` and not someone else's."""
    for root in tree.roots("file_roots").get(tree.env, ()):
        if text := outline.read(path := os.path.join(root, "salt", "defaults.yaml")):
            try:
                known = traverse(parsing.load(text, path), "default")
            except PillarError:
                return None
            return known if isinstance(known, dict) and "master" in known else None
    return None


def faults(pillar: Mapping[str, Any], known: Mapping[str, Any]) -> list[tuple[Any, str]]:
    """Each key that the formula would refuse, and why."""
    found = [*salt_settings.problems(pillar.get("salt"), known)]
    found += [(("\0",), gap) for gap in dict.fromkeys(salt_settings.gaps(known))]
    for daemon in () if config.option_types.failure else ("master", "minion"):
        for name, value in _options(pillar, daemon).items():
            is_filled_in = value is None and daemon == "master" and name in _FILLED_IN
            if not is_filled_in and (complaint := config.type_complaint(daemon, name, value)):
                found.append(((daemon, "config", name), f"salt:{daemon}:config:{complaint}"))
    return [(("salt", *key), message) for key, message in found]


def pending_options(pillar: Mapping[str, Any], opts: Mapping[str, Any]) -> list[str]:
    """The options in the master's own pillar that `salt.master` has yet to write."""
    wanted = _options(pillar, "master")
    return [name for name, value in wanted.items() if not _is_in(value, opts.get(name))]


def _options(pillar: Mapping[str, Any], daemon: str) -> dict[str, Any]:
    given = traverse(pillar, f"salt:{daemon}:config")
    return {str(name): value for name, value in given.items()} if isinstance(given, dict) else {}


def _is_in(wanted: Any, actual: Any) -> bool:
    """The master's config holds more than pillar says, and has its environments elsewhere."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(_is_in(wanted[k], actual.get(k)) for k in wanted)
    if isinstance(wanted, list):
        present = actual if isinstance(actual, list) else []
        return all(any(_is_in(item, other) for other in present) for item in wanted)
    if isinstance(wanted, str) and wanted.startswith(f"{ENVS}/"):
        return str(actual).endswith(wanted.removeprefix(ENVS))
    return wanted is None or wanted == actual
