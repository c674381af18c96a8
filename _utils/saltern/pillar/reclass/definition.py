"""One node file or class file, parsed once for as long as its text stays the same."""

import contextlib
import datetime
import re
from dataclasses import dataclass, field
from typing import Any

from saltern.pillar.errors import PillarError, key_name
from saltern.pillar.guards import ciphertext
from saltern.pillar.jinja import source_lines
from saltern.pillar.reclass import query, slips
from saltern.pillar.reclass.merge import Verbatim, interpret
from saltern.pillar.reclass.settings import Notation
from saltern.pillar.references.resolver import UNFINISHED, Expression, OpenDict, OpenList
from saltern.pillar.sources import limits
from saltern.pillar.sources.cache import Cache
from saltern.pillar.tracing.trace import Key
from saltern.pillar.yaml import line_parser, parsing

# Whatever could be an octal number, a time or a tag: there Salt's YAML differs from plain PyYAML.
_NOT_AS_IN_SALT = re.compile(r"0(?<![\w.]0)[0-9_]|-(?<=[0-9]{4}-)[0-9]|!(?<!\w!)")


@dataclass(frozen=True, eq=False)
class Definition:
    """What a file says. Many nodes share it, so nothing in it may ever change."""

    file: str | None = None
    fingerprint: int = 0
    classes: tuple[str, ...] = ()
    applications: tuple[str, ...] = ()
    removed_applications: tuple[str, ...] = ()
    parameters: dict[str, Any] = field(default_factory=dict)
    exports: dict[str, Any] = field(default_factory=dict)
    environment: str | None = None
    ignored_lines: tuple[int, ...] = ()
    text_if_encrypted: str = ""

    def line(self, *key: object) -> int | None:
        return source_lines.in_file(self.file, key)


_definitions: Cache[tuple[str, Notation, Definition]] = Cache(18)


def parse(text: str, file: str, notation: Notation) -> Definition:
    known = _definitions.get(file)
    if known and known[0] == text and (known[1] is notation or known[1] == notation):
        return known[2]
    definition = _Reader(file, notation).definition(text)
    _definitions.put(file, (text, notation, definition), 1000 + 10 * len(text))
    return definition


def parse_text(text: str, file: str | None, key: Key, notation: Notation) -> Expression | str:
    """An expression, or the plain string if the text holds no reference and no query."""
    syntax = notation.syntax
    if syntax.opening not in text and not (syntax.query and syntax.query[0] in text):
        return text
    try:
        # reclass turns tabs into spaces wherever it looks for references.
        parts = syntax.parse(text.expandtabs(), lambda inner: query.parse(inner, syntax))
    except PillarError as error:
        cause = f"{key_name(key[1:] if key[0] == 'parameters' else key)} {error.cause}"
        raise PillarError(cause, file, source_lines.in_file(file, key)) from None
    if len(parts) == 1 and isinstance(parts[0], str):
        return parts[0]
    return Expression(text, parts, file, key)


def _load_yaml(text: str, file: str) -> Any:
    if len(text) <= limits.VALUES and not _NOT_AS_IN_SALT.search(text):
        with contextlib.suppress(line_parser.NotSimpleError):
            return line_parser.parse(text.removeprefix("---\n"))
    return parsing.load(text, file)


class _Reader:
    def __init__(self, file: str, notation: Notation) -> None:
        self.file, self.notation = file, notation
        self.prefixes = notation.override, notation.constant

    def definition(self, text: str) -> Definition:
        slips.refuse_template(text, self.file)
        data = _load_yaml(text, self.file)
        data = {} if data is None else data
        if not isinstance(data, dict):
            raise PillarError(f"must be a mapping with {', '.join(slips.SECTIONS)}", self.file, 1)
        ignored_lines = slips.ignored_keys(text, self.file, data)
        applications: dict[str, None] = {}
        removed = []
        for name in self._names(data, "applications"):
            if name.startswith("~"):
                removed.append(name[1:].lstrip())
                applications.pop(removed[-1], None)
            else:
                applications[name] = None
        return Definition(
            self.file,
            hash(text),
            self._names(data, "classes"),
            tuple(applications),
            tuple(removed),
            self._mapping(data, "parameters"),
            self._mapping(data, "exports"),
            self._environment(data.get("environment"), text),
            ignored_lines,
            text if ciphertext.BEGIN in text else "",
        )

    def _environment(self, name: Any, text: str) -> str | None:
        if isinstance(name, (dict, list)):
            raise self._error("environment must be a name", "environment")
        if name is None or isinstance(name, str):
            return name
        # As it was typed, since YAML reads the branch 1.10 as the number 1.1.
        typed = (value.value for key, value in slips.entries(text) if key.value == "environment")
        return str(next(typed, name))

    def _names(self, data: dict[Any, Any], section: str) -> tuple[str, ...]:
        names = data.get(section) or []
        if not isinstance(names, list):
            raise self._error(f"{section} must be a list of names", section)
        for index, name in enumerate(names):
            if not isinstance(name, str) or not name:
                cause = f"{section}:{index} must be a name. Quote one that YAML reads otherwise."
                raise self._error(cause, section, index)
        return tuple(names)

    def _mapping(self, data: dict[Any, Any], section: str) -> dict[str, Any]:
        mapping = data.get(section) or {}
        if not isinstance(mapping, dict):
            raise self._error(f"{section} must be a mapping", section)
        return interpret(self._value(mapping, (section,)), self.file, (section,), self.notation)

    def _value(self, value: Any, key: Key) -> Any:
        if isinstance(value, str):
            return parse_text(value, self.file, key, self.notation)
        if isinstance(value, dict):
            return self._dict(value, key)
        if isinstance(value, (list, tuple, set)):
            source = sorted(value, key=str) if isinstance(value, set) else value
            items = [self._value(item, (*key, index)) for index, item in enumerate(source)]
            return OpenList(items) if any(isinstance(x, UNFINISHED) for x in items) else items
        # Neither JSON nor Salt's wire format has a date.
        return str(value) if isinstance(value, datetime.date) else value

    def _dict(self, source: dict[Any, Any], key: Key) -> dict[Any, Any]:
        mapping = {}
        is_open = is_verbatim = False
        for name, value in source.items():
            if isinstance(name, datetime.date):
                name = str(name)
            if not isinstance(name, str) or name.startswith(self.prefixes):
                is_verbatim = True
            if not isinstance(value, int):
                value = self._value(value, (*key, name))
                if isinstance(value, UNFINISHED):
                    is_open = True
                    is_verbatim = is_verbatim or isinstance(value, Verbatim)
            mapping[name] = value
        return Verbatim(mapping) if is_verbatim else OpenDict(mapping) if is_open else mapping

    def _error(self, cause: str, *key: object) -> PillarError:
        return PillarError(cause, self.file, source_lines.in_file(self.file, key))
