"""Follows what a minion claims, its id and its grains, through the templates of one compile.

A template pastes text, and whatever reads the result cannot tell that text from the author's. So
Jinja reports each value that it prints or works on. A claim is known by its value, whichever way
it came, and what is made of one counts as a claim too. Plain words, which most claims are, can
mean nothing but themselves and are not followed.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import re
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from dataclasses import dataclass, field
from typing import Any

from saltern.common import environments
from saltern.common.options import option
from saltern.errors import SalternError
from saltern.pillar.errors import PillarError
from saltern.pillar.guards import pasted_yaml
from saltern.pillar.yaml import parsing

EXTENSION = re.compile(r"\.(?:sls|ya?ml|json|jinja|j2|toml)\b", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[^\w.+=@-]")
_SPECIAL = re.compile(
    rf"{_PUNCTUATION.pattern}|\.\.|^(?:include|__)$|{EXTENSION.pattern}", re.IGNORECASE
)
_CONTROL = re.compile("[\\x01-\\x1f\\x7f-\\x9f\\u2028\\u2029]")
_CIPHERTEXT = re.compile(r"BEGIN PGP MESSAGE|NACL\[")
# Filters whose result is YAML for exactly the value that they were given.
_ENCODERS = {"json", "tojson", "yaml", "yaml_encode", "yaml_dquote", "yaml_squote"}
_SCALARS = (str, int, float, type(None))
_CONTAINERS = (dict, list, tuple, set, KeysView, ValuesView, ItemsView)

_current: contextvars.ContextVar[Claims | None] = contextvars.ContextVar("claims", default=None)


@dataclass
class Pasted:
    """The claims that one file's template worked on, printed as they are, and printed encoded.

    They are `guessed` where the file is not Jinja, which alone can be followed.
    """

    used: set[str] = field(default_factory=set)
    printed: set[str] = field(default_factory=set)
    encoded: set[str] = field(default_factory=set)
    guessed: bool = False

    def check(self, text: str, reader: str) -> None:
        """Refuse rendered text in which the next renderer would obey a claim."""
        if reader in ("yaml", "yamlet", "yamlex", "json", "stateconf"):
            pasted_yaml.check(text, self.printed, self.encoded)
        elif reader in ("jinja", "mako"):
            if any(re.search(r"\{[{%#]|\$\{|<%|^\s*%", claim, re.M) for claim in self.used):
                raise PillarError(f"a grain or the minion id would be rendered as {reader}")
        elif reader not in ("text", "gpg"):
            pasted_yaml.refuse_syntax(text, self.printed)

    def refuse_key(self, key: str, source: str = "") -> None:
        """For a file whose data has one of the keys that direct a compile."""
        if key in map(str.strip, self.used) and not re.search(rf"^{key}\s*:", source, re.M):
            raise PillarError(f"a grain supplies the key {key!r}, which only the file may write")

    def refuse_matcher(self, target: str) -> None:
        if any(claim in target and re.search(r"(^|\s)or(\s|$)|\|", claim) for claim in self.used):
            raise PillarError("a grain or the minion id adds an alternative to this matcher")


def trusted(opts: Mapping[str, Any], claim: str) -> bool:
    """Whether the administrator has turned the guard off for `grains` or for `pillar`."""
    names = option(opts, "trusted_claims", [])
    if not isinstance(names, list) or not all(name in ("grains", "pillar") for name in names):
        raise SalternError("saltern.trusted_claims must be a list of 'grains' and 'pillar'")
    return claim in names


def current() -> Claims | None:
    """The claims of the master's compile that is running."""
    return _current.get()


class Claims:
    """`handled` has every claim that a template has touched, and `file` those of the open file."""

    def __init__(self, minion_id: str, grains: Mapping[str, Any], opts: Mapping[str, Any]) -> None:
        self.minion_id, self.grains = str(minion_id), {} if trusted(opts, "grains") else grains
        # YAML would trim these, and a regular expression's `$` overlooks a line break.
        if self.minion_id != self.minion_id.strip() or _CONTROL.search(self.minion_id):
            cause = "a minion id must not start or end with a space, or hold a control character"
            raise PillarError(cause)
        chosen = (opts.get("saltenv"), opts.get("pillarenv"))
        self._environments = [name for name in chosen if environments.objection(str(name))]
        self.handled: set[str] = set()
        self.file = Pasted()
        # What Salt's functions returned that would read as a reference.
        self.fetched: list[str] = []
        self._encoded: set[str] = set()
        self._operands: list[Any] = []

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @contextlib.contextmanager
    def following(self, file: Pasted) -> Iterator[Pasted]:
        """A block in which one file is rendered."""
        outer, self.file = self.file, file
        try:
            yield file
        finally:
            self.file = outer

    def within(self, text: str) -> set[str]:
        """The claims in a text: itself if it is one, and those that templates may have put in."""
        if not _SPECIAL.search(text):
            return set()
        found = {claim for claim in self.handled if claim in text}
        return found | {text} if text in self._claimed else found

    def use(self, claims: set[str]) -> set[str]:
        if any(map(_CIPHERTEXT.search, claims)):
            raise PillarError("a grain holds ciphertext, which the master must not decrypt for it")
        self.handled |= claims
        self.file.used |= claims
        return claims

    def guess(self, source: str, output: str | None = None) -> None:
        """For another language: any claim that the source does not spell may have been used."""
        found = {
            claim
            for claim in self._claimed
            if _SPECIAL.search(claim) and (claim == self.minion_id or claim not in source)
        }
        self.file.guessed = True
        self.file.used |= found
        self.file.printed |= self.use({claim for claim in found if claim in (output or "")})

    def holds_list_at(self, key: object) -> bool:
        """Whether a grain is a mapping that, printed, reads as a matcher with its entries."""
        pending = list(self.grains.values())
        while pending:
            value = pending.pop()
            if isinstance(value, dict) and isinstance(value.get(key), list):
                return True
            if isinstance(value, (dict, list)):
                pending += value.values() if isinstance(value, dict) else value
        return False

    # The code that `compat.pillar.reporting_jinja` generates calls the methods from here on.

    def mark(self) -> int:
        return len(self._operands)

    def operand(self, value: Any) -> Any:
        if isinstance(value, str):
            self.use(self.within(value))
        self._operands.append(value)
        return value

    def receiver(self, value: Any) -> Any:
        """The object before the dot of a call. Only text is changed by its methods."""
        self._operands.append(isinstance(value, (str, bytes)))
        return self.operand(value) if self._operands[-1] else value

    def result(self, kind: str, mark: int, value: Any) -> Any:
        """`kind` is a filter's name, or one of `operator`, `method`, `function` and `salt`."""
        inputs = self._operands[mark:]
        del self._operands[mark:]
        if kind == "salt":
            self._called_salt(inputs, value)
        if kind in ("function", "salt") or (kind == "method" and inputs and inputs[0] is False):
            return value
        is_plain = isinstance(value, _SCALARS) and not _SPECIAL.search(str(value))
        claims = set() if is_plain else self._among(inputs)
        if not claims:
            return value
        if kind in _ENCODERS:
            self.use(claims)
            self._encoded.add(_squeezed(value))
        elif isinstance(value, Iterator):
            items = list(value)
            self._derive(items, inputs, claims)
            return iter(items)
        else:
            self._derive(value, inputs, claims)
        return value

    def printed(self, value: Any) -> Any:
        if isinstance(value, str):
            if self._encoded and _squeezed(value) in self._encoded:
                self.file.encoded.add(str(value))
            else:
                self.file.printed |= self.use(self.within(value))
        elif not isinstance(value, _SCALARS) and (claims := self.use(self._among(value))):
            text = str(parsing.copy(value))
            # Python prints a list as YAML, except that YAML has no \' and no b'...'.
            if _is_data(value) and "\\'" not in text:
                self.file.encoded.add(text)
            else:
                self.file.printed |= {text, *claims}
        return value

    def imported(self, names: Any) -> Any:
        """The name in an `import`, an `include` or an `extends`."""
        for name in strings(names):
            refuse_steering(name, self.use(self.within(name)))
        return names

    def loaded(self, text: Any) -> Any:
        """What `load_yaml` is given. A claim on its own is parsed because the author says so."""
        if self.file.used and str(text) not in self.file.used:
            printed = self.file.printed | self.within(str(text))
            pasted_yaml.check(str(text), printed, self.file.encoded)
        return text

    @functools.cached_property
    def _claimed(self) -> set[str]:
        return {self.minion_id, *strings([dict(self.grains), self._environments])}

    def _among(self, data: Any) -> set[str]:
        return {claim for text in strings(data) for claim in self.within(text)}

    def _derive(self, result: Any, inputs: list[Any], claims: set[str]) -> None:
        """A text that has lost the wording of a claim, but not its punctuation, is a claim."""
        given = set(strings(inputs))
        for text in strings(result):
            if text not in given and _SPECIAL.search(text):
                lost = claims - self.use({claim for claim in claims if claim in text})
                if any(_alike(claim, text) for claim in lost):
                    self.use({str(text)})

    def _called_salt(self, inputs: list[Any], value: Any) -> None:
        if any(".." in claim.split("/") for claim in self._among(inputs)):
            raise PillarError("a grain with '..' in it is passed to one of Salt's functions")
        if found := {text for text in strings(value) if "${" in text}:
            self.fetched += found - set(strings(inputs))


def refuse_steering(name: str, claims: set[str], *, guessed: bool = False) -> list[str]:
    """Refuse a file name in which a claim chooses the folder. Return the claims' words in it."""
    spaced = " ".join(name.split())
    words = [w for claim in claims if " ".join(claim.split()) in spaced for w in claim.split()]
    for word in words:
        is_first = name.startswith(word) and "/" in word.strip("/") and not guessed
        if is_first or ".." in word.split("/"):
            raise PillarError(
                "the computed path leaves its folder, by way of a grain or the minion id. "
                "Write the folder in this file, or './' for this one"
            )
    return words


def strings(data: Any) -> Iterator[str]:
    """Each key and value that is text. Bytes are given as a template prints them."""
    pending, seen = [data], set()
    while pending:
        value: Any = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, bytes):
            yield repr(value)
        elif isinstance(value, _CONTAINERS) and id(value) not in seen:
            seen.add(id(value))
            pending += [*value, *value.values()] if isinstance(value, Mapping) else value


def _alike(claim: str, text: str) -> bool:
    marks = set(_PUNCTUATION.findall(claim))
    return not marks.isdisjoint(text) if marks else not _PUNCTUATION.search(text.replace("/", ""))


def _is_data(value: Any) -> bool:
    if isinstance(value, (dict, list)):
        return all(map(_is_data, [*value, *value.values()] if isinstance(value, dict) else value))
    return isinstance(value, _SCALARS)


def _squeezed(text: object) -> str:
    """The same before and after the filters `indent` and `trim`."""
    return "".join(str(text).split())
