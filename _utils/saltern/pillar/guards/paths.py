"""Keeps a minion's claims from steering a file name to a file that the author did not mean.

By the time a name is looked up, Jinja has put it together. So the way out of the tree must be
spelled in the file that names it: `../shared/{{ role }}` may leave, `roles/{{ role }}` may not.
"""

import glob
import os
import re
from collections.abc import Collection, Iterable

from saltern.pillar.errors import PillarError
from saltern.pillar.guards.claims import EXTENSION, Claims, Pasted, refuse_steering, strings
from saltern.pillar.sources import files

# Literal text that may be part of a path. After `}` it continues a path and cannot start one.
_LITERAL = re.compile(r"""(\})?([^\s'"{}\[\](),]+)""")
_AMBIGUOUS = "a grain or the minion id spells a name that this file also has for other minions"


def confine(name: str, folder: str, tree: str, sources: Iterable[str], claims: Claims) -> None:
    """Refuse a name, relative to the folder, that climbs where none of the sources says."""
    if ".." not in name and not name.startswith("/"):
        return
    if _inside(tree, os.path.join(folder, name)):
        chosen = strings([claims.minion_id, dict(claims.grains)]) if _climbs(name) else ()
        if not any(_climbs(text) and text in name for text in chosen):
            return
    literals = (found for source in sources for found in _LITERAL.findall(source))
    if not any(_spells(name, text, not brace, folder, tree) for brace, text in literals):
        raise PillarError(
            "the computed path leaves its folder. If that is meant, write the leading '../' or "
            "the absolute folder literally in this file"
        )


def pattern(name: str, pasted: Pasted, source: str) -> str:
    """The name as a glob, in which a minion called `*` matches nobody else's file."""
    words = refuse_steering(name, pasted.used, guessed=pasted.guessed) if pasted.used else ()
    wild = sorted(filter(files.has_wildcard, words), key=len, reverse=True)
    if wild and name in source:
        raise PillarError(_AMBIGUOUS)
    if not wild:
        return name
    return re.sub("|".join(map(re.escape, wild)), lambda found: glob.escape(found[0]), name)


def refuse_ambiguous(name: str, pasted: Pasted, source: str) -> None:
    """Refuse a name whose `{field}` may be the author's as well as a claim's."""
    if any("{" in claim and claim in name for claim in pasted.used) and name in source:
        raise PillarError(_AMBIGUOUS)


def ends_in_the_id(name: str, pasted: Pasted, source: str, minion_id: str) -> bool:
    """Whether the id, and not the author, has supplied the file's extension: `db1.sls`."""
    if not (pasted.used and EXTENSION.search(minion_id)):
        return False
    own, used = minion_id.lower(), map(str.lower, pasted.used)
    parts = (own if own in claim else claim for claim in used if own in claim or claim in own)
    found = any(EXTENSION.search(part) and name.lower().endswith(part) for part in parts)
    if found and name in source:
        raise PillarError(_AMBIGUOUS)
    return found


def check_sls_name(name: str, pasted: Pasted, minion_id: str, known: Collection[str]) -> None:
    """The same for a name in ordinary pillar, which is a glob and has dots for slashes."""
    words = refuse_steering(name, pasted.used, guessed=True) if pasted.used else ()
    if any(map(files.has_wildcard, words)):
        raise PillarError("a grain or the minion id puts a wildcard into the name of an SLS")
    own = minion_id.lower()
    if "." in own and (at := name.lower().find(own)) >= 0:
        dots = (at + index for index, character in enumerate(own) if character == ".")
        if own[0] == "." or any(name[:dot] + name[at + len(own) :] in known for dot in dots):
            raise PillarError("the dots of the minion id lead into the SLS of a shorter id")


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
