"""Keeps what a minion chooses, its id and its grains, from steering a path out of the tree.

By the time a name is looked up, Jinja has put it together. So the way out of the tree must be
spelled in the file that names it: `../shared/{{ role }}` may leave, `roles/{{ role }}` may not.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from saltern.pillar.errors import PillarError
from saltern.pillar.request import Request
from saltern.pillar.sources import files

# Literal text that may be part of a path. After `}` it continues a path and cannot start one.
_LITERAL = re.compile(r"""(\})?([^\s'"{}\[\](),]+)""")


def confine(name: str, folder: str, tree: str, sources: Iterable[str], request: Request) -> None:
    """Refuse a name, relative to the folder, that climbs where none of the sources says."""
    if ".." not in name and not name.startswith("/"):
        return
    if _inside(tree, os.path.join(folder, name)):
        chosen = _strings([request.minion_id, request.grains]) if _climbs(name) else ()
        if not any(_climbs(text) and text in name for text in chosen):
            return
    literals = (found for source in sources for found in _LITERAL.findall(source))
    if not any(_spells(name, text, not brace, folder, tree) for brace, text in literals):
        raise PillarError(
            f"the computed path {name[:200]!r} leaves its folder. If that is meant, write the "
            "leading '../' or the absolute folder literally in this file"
        )


def with_literal_id(pattern: str, minion_id: str) -> str:
    """The pattern, in which a minion called `*` matches nobody else's file."""
    if files.has_wildcard(minion_id):
        return pattern.replace(minion_id, glob.escape(minion_id))
    return pattern


def _spells(name: str, literal: str, at_start: bool, folder: str, tree: str) -> bool:
    before, found, _ = name.partition(literal)
    if not found or _climbs(name) != _climbs(literal) or not literal.strip("/"):
        return False
    if not before:
        return at_start
    return _climbs(literal) > 0 and _inside(tree, os.path.join(folder, before))


def _climbs(path: str) -> int:
    return path.split("/").count("..")


def _inside(tree: str, path: str) -> bool:
    return f"{os.path.abspath(path)}/".startswith(f"{os.path.abspath(tree).rstrip('/')}/")


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, (dict, list)):
        for value in data.values() if isinstance(data, dict) else data:
            yield from _strings(value)
