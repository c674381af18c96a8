"""What Salt knows of a compile and does not tell an external pillar, and its matchers' parts."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import salt.pillar
import salt.utils.data
import salt.utils.minions

from saltern.compat.probes import mentions, probe
from saltern.compat.versions import MODERN


class Compile(NamedTuple):
    """`leftovers` are the keys that a masterless Salt 3008 took over from its last compile.

    `kept` is the mapping in which 3008 gathers the pillar. What is in it cannot be removed.
    `override` is the minion's `pillar=` if the compile sees it, or None outside a compile.
    """

    leftovers: dict[str, Any]
    kept: dict[str, Any]
    override: dict[str, Any] | None = None


@probe("running compile", "tower refuses to remove the top-level keys of earlier pillars")
def compile_is_visible() -> bool:
    names = ("self", "pillar", "opts", "pillar_override", *["pillar_data"] * MODERN)
    return mentions(salt.pillar.Pillar.compile_pillar, *names)


def running_compile() -> Compile:
    """The state of the `Pillar.compile_pillar` that called us, if one did."""
    frame: Any = None if compile_is_visible.failure else sys._getframe()
    code = inspect.unwrap(salt.pillar.Pillar.compile_pillar).__code__
    while frame and frame.f_code is not code:
        frame = frame.f_back
    if not frame:
        return Compile({}, {})
    compiler, ordinary = frame.f_locals["self"], frame.f_locals.get("pillar")
    previous = {} if ordinary is None else compiler.opts.get("pillar") or {}
    leftovers = {key: value for key, value in previous.items() if key not in ordinary}
    return Compile(leftovers, compiler.pillar_data if MODERN else {}, compiler.pillar_override)


@probe("compound matcher", "tower asks Salt's loader about each matcher, which is slower")
def matcher_parts() -> bool:
    return (
        parse_term("G;@a;b") == ("G", "a;b", ";")
        and nodegroup("a", {"a": "b or c"}) == ["b", "or", "c"]
        and data_matches({"a": ["B"]}, "a:b", ":", regex=False)
    )


def parse_term(word: str) -> tuple[str | None, str, str]:
    """The engine, the pattern and the delimiter of one word of a compound matcher."""
    target = salt.utils.minions.parse_target(word)
    return target["engine"], target["pattern"], target["delimiter"] or ":"


def nodegroup(name: str, nodegroups: Mapping[str, Any]) -> list[Any]:
    return salt.utils.minions.nodegroup_comp(name, nodegroups)


def data_matches(data: Any, pattern: str, delimiter: str, *, regex: bool) -> bool:
    return salt.utils.data.subdict_match(data, pattern, delimiter, regex_match=regex)
