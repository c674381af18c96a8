"""The data of earlier pillars, and the two ways in which Salt's handling of it needs help.

Salt merges what an external pillar returns over what it was given, so a return value cannot
delete. And a masterless Salt 3008 starts each compile from the previous compile's final pillar.
"""

from collections.abc import Mapping
from typing import Any

from saltern.compat.pillar.ext_pillar import compile_is_visible, running_compile
from saltern.pillar.errors import PillarError
from saltern.pillar.guards.claims import trusted
from saltern.pillar.request import Request


def forget_previous_compile(request: Request) -> dict[str, Any]:
    """Take what is left of the last compile out of the incoming data.

    After another external pillar, its data and the leftovers cannot be told apart. Then they
    stay, and are returned for `drop_repeats`.
    """
    leftovers, kept, override = running_compile()
    if override and request.opts.get("__role") != "minion" and not trusted(request.opts, "pillar"):
        raise PillarError(
            "pillar= cannot be kept out of this compile, since the master lacks Saltern's "
            "renderers. Run `salt-run saltutil.sync_all`"
        )
    if not request.opts.get("pillar") or "saltern.forgot" in request.context:
        return {}
    if request.pillar is not kept:
        return leftovers
    for key in leftovers:
        request.pillar.pop(key, None)
    request.context["saltern.forgot"] = True
    return {}


def drop_repeats(result: dict[Any, Any], incoming: Any, leftovers: Mapping[Any, Any]) -> None:
    """Where a list was appended to its own value from the last compile, keep the new part."""
    for key, old in leftovers.items():
        new, given = result.get(key), incoming.get(key)
        if isinstance(old, dict) and isinstance(new, dict) and isinstance(given, dict):
            drop_repeats(new, given, old)
        elif isinstance(new, list) and given == old == new[: len(old or ())] != new:
            del new[: len(old)]


def is_own_output(result: Any, incoming: Any) -> bool:
    """Whether the compile was handed its own result, and has only repeated the items of lists.

    In Salt's compile that can happen only through `pillar=`, as in the salt-ssh of early 3006.
    """
    return bool(incoming) and _only_repeats(result, incoming) and running_compile().override != {}


def _only_repeats(new: Any, old: Any) -> bool:
    if isinstance(new, dict) and isinstance(old, dict):
        return new.keys() == old.keys() and all(_only_repeats(new[key], old[key]) for key in new)
    if isinstance(new, list) and isinstance(old, list) and (added := len(new) - len(old)) > 0:
        return new in (old + old[-added:], old[:added] + old)
    return new == old


def make_room(request: Request, result: Mapping[Any, Any]) -> None:
    """Change the incoming data so that merging the result over it gives exactly the result."""
    removed = [key for key in request.pillar if key not in result]
    if removed:
        compile_is_visible.require()
        kept = running_compile().kept
        for key in removed:
            kept.pop(key, None)
    _prune(request.pillar, result)


def _prune(incoming: dict[Any, Any], result: Mapping[Any, Any]) -> None:
    for key, old in list(incoming.items()):
        if key not in result:
            del incoming[key]
        elif isinstance(old, (dict, list)) and old != result[key]:
            # Not in place: YAML aliases in pillar_roots share their containers.
            if isinstance(old, dict) and isinstance(result[key], dict):
                incoming[key] = dict(old)
                _prune(incoming[key], result[key])
            else:
                incoming[key] = result[key]
