"""References in tower and stack, whose templates and merges handle nothing but plain data.

A string from a data file is remembered by its identity, which copying and merging keep. So it
needs no wrapper that a template or a serializer could trip over.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from saltern.common.options import option
from saltern.pillar.errors import PillarError, key_name
from saltern.pillar.guards import ciphertext
from saltern.pillar.references.resolver import (
    Expression,
    Lazy,
    OpenDict,
    OpenList,
    Resolver,
    failure,
)
from saltern.pillar.references.syntax import Syntax
from saltern.pillar.request import Request
from saltern.pillar.sources import files, limits
from saltern.pillar.tracing.trace import Key, Trace
from saltern.pillar.yaml import parsing

SYNTAX = Syntax()

Locator = Callable[[Key], int | None]


class References:
    """The strings of one compile that may hold references.

    Foreign text (earlier pillars, the minion's claims, secrets, what Salt's functions return) is
    never expanded, even if a template pastes it into a data file.
    """

    def __init__(self, *foreign: Any, request: Request | None = None) -> None:
        self._foreign, self._request = list(foreign), request
        self._literal: dict[int, str] = {}
        self._pasted: set[str] = set()
        self._watched: dict[int, tuple[str, str | None, Key, Locator | None]] = {}

    @classmethod
    def of(cls, request: Request) -> "References | None":
        """The references of one compile, if they are on."""
        on = option(request.opts, "references", False)
        foreign = request.pillar, request.grains, request.minion_id
        return cls(*foreign, request=request) if on else None

    def literal(self, data: Any) -> None:
        """Never expand the text in this data, such as what `#!text` rendered."""
        self._foreign.append(data)

    def watch(self, data: Any, file: str | None, locate: Locator | None = None) -> None:
        """Note the strings in what a data file gave. Skip the call if its text has no `${`.

        `locate` gives the line of a key, for a file that is not plain YAML.
        """
        for key, text in _strings(data):
            self._collect_foreign()
            if id(text) not in self._literal:
                self._watched.setdefault(id(text), (text, file, key, locate))

    def resolve(
        self,
        data: dict[str, Any],
        earlier: Mapping[str, Any] | None = None,
        trace: Trace | None = None,
    ) -> None:
        """Expand the watched strings in place. Names are sought in `data` over `earlier`."""
        if not self._watched:
            return
        self._collect_foreign()
        self._pasted, later = set(self._literal.values()), []
        if self._request:
            made = [*self._request.claims.handled, *self._request.claims.fetched]
            self._pasted |= {text for text in made if SYNTAX.opening in text}
            later = ciphertext.decrypted_keys(self._request.opts)
        places: list[tuple[Any, Key, Lazy]] = []
        tree = self._lift(data, (), places)
        resolver = Resolver(_over(earlier, tree), SYNTAX, trace)
        values = [resolver.resolve(lazy, key) for _, key, lazy in places]
        for (container, key, lazy), value in zip(places, values, strict=True):
            for below, _ in ciphertext.places(value, key) if later else ():
                if not ciphertext.is_below(below, later):
                    raise failure("copies a GPG message out of decrypt_pillar's keys", lazy, key)
            container[key[-1]] = parsing.copy(value)

    def _collect_foreign(self) -> None:
        while self._foreign:
            self._literal.update((id(text), text) for _, text in _strings(self._foreign.pop()))

    def _lift(self, data: Any, key: Key, places: list[tuple[Any, Key, Lazy]]) -> Any:
        """The container as the resolver wants it: open, if a watched string is below it."""
        if len(key) > limits.NESTING:
            raise PillarError(f"the data is nested deeper than {limits.NESTING} levels")
        lifted: Any = data
        for name, child in data.items() if isinstance(data, dict) else enumerate(data):
            if isinstance(child, (dict, list)):
                new = self._lift(child, (*key, name), places)
            elif id(child) in self._watched:
                new = self._expression(child, (*key, name))
                places.append((data, (*key, name), new))
            else:
                continue
            if new is not child:
                if lifted is data:
                    lifted = OpenDict(data) if isinstance(data, dict) else OpenList(data)
                lifted[name] = new
        return lifted

    def _expression(self, text: str, key: Key) -> Expression:
        _, file, written_at, locate = self._watched[id(text)]
        expression = Expression(text, (), file, written_at)
        expression.locate = locate
        try:
            for index, piece in enumerate(self._around_foreign(text, expression.file)):
                expression.parts += (piece,) if index % 2 else SYNTAX.parse(piece)
        except PillarError as error:
            cause = f"{key_name(key)} {error.cause}"
            raise PillarError(cause, expression.file, expression.line) from None
        return expression

    def _around_foreign(self, text: str, file: str | None) -> list[str]:
        """The file's own text at even places, and at odd ones what a template pasted into it."""
        pasted = [other.strip() for other in self._pasted if other.strip() in text]
        source = (files.read(file) if pasted and file else None) or ""
        pasted = sorted((other for other in pasted if other not in source), key=len, reverse=True)
        # After a backslash, the template has escaped it already.
        pattern = rf"(?<!\\)({'|'.join(map(re.escape, pasted))})"
        return re.split(pattern, text) if pasted else [text]


def _strings(data: Any, key: Key = ()) -> Iterator[tuple[Key, str]]:
    """Every value that holds the start of a reference."""
    if isinstance(data, str):
        if SYNTAX.opening in data:
            yield key, data
    elif isinstance(data, (dict, list)) and len(key) <= limits.NESTING:
        for name, child in data.items() if isinstance(data, dict) else enumerate(data):
            if isinstance(child, (dict, list)) or (isinstance(child, str) and "$" in child):
                yield from _strings(child, (*key, name))


def _over(earlier: Any, data: Any) -> Any:
    """What the minion will see once Salt has merged the data over the earlier pillars."""
    if not (earlier and isinstance(earlier, Mapping) and isinstance(data, dict)):
        return data
    merged = OpenDict(earlier)
    merged.update((name, _over(earlier.get(name), value)) for name, value in data.items())
    return merged
