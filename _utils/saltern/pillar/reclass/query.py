"""The grammar of an inventory query, the text between `$[` and `]`."""

import re
from typing import Any, NamedTuple

from saltern.pillar.errors import PillarError
from saltern.pillar.references.syntax import Syntax

Path = tuple[str, ...]

_FORMS = "exports:KEY, exports:KEY if TEST, or if TEST, with a TEST like exports:KEY == VALUE"


class Own(NamedTuple):
    """`self:a:b`, a parameter of the node that asks."""

    name: str


class Test(NamedTuple):
    """One comparison, and whether `or` rather than `and` joins it to those before."""

    alternative: bool
    export: Path
    equal: bool
    value: Any


class Query(NamedTuple):
    """With an export, it asks for that export by node; without, for the nodes' names."""

    export: Path | None
    tests: tuple[Test, ...]
    all_environments: bool
    ignore_errors: bool


def parse(text: str, syntax: Syntax) -> Query:
    words, options = text.split(), set()
    while words and words[0].lower() in ("+allenvs", "+ignoreerrors"):
        options.add(words.pop(0).lower())
    export = None
    if words and words[0].lower() != "if":
        export = tuple(syntax.split(words.pop(0))[1:])
    if export == () or len(words) % 4 or not (export or words):
        raise _malformed(syntax)
    tests: list[Test] = []
    for start in range(0, len(words), 4):
        joiner, left, operator, right = words[start : start + 4]
        if not _has_root(left, "exports", syntax):
            left, right = right, left
        if (
            joiner.lower() not in (("and", "or") if tests else ("if",))
            or operator not in ("==", "!=")
            or not _has_root(left, "exports", syntax)
            or _has_root(right, "exports", syntax)
        ):
            raise _malformed(syntax)
        path = tuple(syntax.split(left)[1:])
        tests.append(Test(joiner.lower() != "and", path, operator == "==", _value(right, syntax)))
    return Query(export, tuple(tests), "+allenvs" in options, "+ignoreerrors" in options)


def _has_root(word: str, root: str, syntax: Syntax) -> bool:
    return word.lower().startswith(root + syntax.delimiter)


def _value(word: str, syntax: Syntax) -> Any:
    if _has_root(word, "self", syntax):
        return Own(word.partition(syntax.delimiter)[2])
    # reclass would compare with the marks too, and so find no node.
    if syntax.opening in word:
        cause = f"has a reference in an inventory query. Write self{syntax.delimiter}KEY there."
        raise PillarError(cause)
    if quoted := re.fullmatch(r"""(['"])(.*)\1""", word):
        return quoted[2]
    if re.fullmatch(r"-?[0-9]{1,4000}", word):
        return int(word)
    if re.fullmatch(r"-?([0-9]+\.[0-9]*|\.[0-9]+)", word):
        return float(word)
    return {"true": True, "false": False}.get(word.lower(), word)


def _malformed(syntax: Syntax) -> PillarError:
    opening = syntax.query[0] if syntax.query else ""
    escape = f"Write {syntax.escape}{opening} for a literal {opening}."
    return PillarError(f"has a malformed inventory query. The forms are {_FORMS}. {escape}")
