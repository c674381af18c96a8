"""Salt's compound matchers, parsed once, and evaluated without a loader."""

import contextlib
import fnmatch
import functools
import ipaddress
import re
from collections.abc import Callable, Mapping
from typing import Any

import salt.loader
import salt.utils.network

from saltern.compat.pillar import ext_pillar as compat
from saltern.pillar.errors import PillarError
from saltern.pillar.lookup import traverse
from saltern.pillar.request import Request
from saltern.pillar.sources import files
from saltern.pillar.sources.cache import Cache

Term = Callable[[Request, dict[str, Any]], Any]

OPERATORS = ("and", "or", "not", "(", ")")

_parsed: Cache[tuple[str | Term, ...]] = Cache(16)


def matches(target: object, request: Request, pillar: dict[str, Any]) -> bool | None:
    """Whether the minion matches. None is for an invalid expression, which Salt reads as no."""
    if not isinstance(target, str):
        return None
    if compat.matcher_parts.failure:
        return bool(_ask_salt(target, request, pillar))
    if "N@" in target:
        target = split(target, request.opts.get("nodegroups") or {})
    words = _parsed.get(target) or _parse(target)
    if len(words) == 1 and not isinstance(words[0], str):
        return bool(words[0](request, pillar))
    answers = (word if isinstance(word, str) else bool(word(request, pillar)) for word in words)
    return evaluate(tuple(answers))


def split(
    target: str, nodegroups: Mapping[str, Any], *, keep_unknown: bool = False
) -> tuple[str, ...]:
    """Operators and terms, with nodegroups expanded and the `and` that Salt puts before `not`.

    Salt drops a nodegroup that it does not know. With `keep_unknown` it stays, as one term.
    """
    words: list[str] = []
    for word in target.split():
        expanded = [word]
        if word.startswith("N@") and word[2:]:
            group = compat.nodegroup(word[2:], nodegroups)
            if group or not keep_unknown:
                expanded = group
        for each in expanded:
            if each == "not" and words and words[-1] not in ("and", "or", "("):
                words.append("and")
            words.append(str(each))
    return tuple(words)


def _parse(target: str | tuple[str, ...]) -> tuple[str | Term, ...]:
    words = split(target, {}) if isinstance(target, str) else target
    terms = tuple(word if word in OPERATORS else _term(word) for word in words)
    return _parsed.put(target, terms, 500 * len(terms))


@functools.lru_cache(maxsize=4096)
def evaluate(words: tuple[str | bool, ...]) -> bool | None:
    """Salt's grammar is Python's. Only the five operators, True and False can get here."""
    try:
        return bool(eval(" ".join(map(str, words)), {"__builtins__": {}}))
    except (SyntaxError, TypeError):
        return None


def _term(word: str) -> Term:
    engine, pattern, delimiter = compat.parse_term(word)
    if engine is None or engine == "E":
        try:
            fits = _text_test(pattern, regex=bool(engine))
        except re.error as error:
            raise PillarError(f"the matcher {word!r} is invalid: {error.msg}") from None
        return lambda request, _: fits(str(request.minion_id))
    if engine in "GPIJ":
        test = _data_test(pattern, delimiter, regex=engine in "PJ")
        if engine in "GP":
            return lambda request, _: test(request.grains)
        return lambda _, pillar: test(pillar)
    if engine == "L":
        return lambda request, _: request.minion_id in pattern.split(",")
    # Salt itself says what is wrong with an invalid network.
    with contextlib.suppress(ValueError):
        if engine == "S":
            grain = f"ipv{ipaddress.ip_network(pattern).version}"
            within = salt.utils.network.in_subnet
            return lambda request, _: within(pattern, request.grains.get(grain) or [])
    return functools.partial(_ask_salt, word)


def _data_test(pattern: str, delimiter: str, *, regex: bool) -> Callable[[Any], bool]:
    """Salt's `subdict_match`, with the pattern taken apart beforehand where that is simple."""
    general = functools.partial(
        compat.data_matches, pattern=pattern, delimiter=delimiter, regex=regex
    )
    parts = pattern.split(":")
    if delimiter != ":" or len(parts) < 2 or "*" in parts[:-1]:
        return general
    # `a:b:c` is the value `c` at `a:b`, or the value `b:c` at `a`.
    cuts = [(":".join(parts[:at]), ":".join(parts[at:])) for at in range(len(parts) - 1, 0, -1)]
    try:
        readings = [(key, rest, _text_test(rest.lower(), regex=regex)) for key, rest in cuts]
    except re.error:
        return general

    def test(data: Any) -> bool:
        for key, rest, fits in readings:
            value = data[key] if key in data and ":" not in key else traverse(data, key, ())
            if isinstance(value, dict) and value and (rest == "*" or rest in value):
                return True
            for item in value if isinstance(value, (dict, list, tuple)) else (value,):
                if isinstance(item, dict):
                    return general(data)
                if fits(str(item).lower()):
                    return True
        return False

    return test


def _text_test(pattern: str, *, regex: bool) -> Callable[[str], Any]:
    if regex or files.has_wildcard(pattern):
        return re.compile(pattern if regex else fnmatch.translate(pattern)).match
    return pattern.__eq__


def _ask_salt(word: str, request: Request, pillar: dict[str, Any]) -> bool:
    opts = {**request.opts, "grains": request.grains, "pillar": dict(pillar)}
    return salt.loader.matchers({**opts, "id": request.minion_id})["compound_match.match"](word)
