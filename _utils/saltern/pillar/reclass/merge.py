"""How parameters merge. No input is changed, and a result shares all that it can with its inputs.

Two plain values merge at once. Where a reference, a `~` or a `=` key, or a clash of types is
involved, the layers are kept and folded when the references can be resolved.
"""

import logging
from typing import Any

from saltern.pillar.errors import PillarError, key_name
from saltern.pillar.reclass.settings import Notation, Settings
from saltern.pillar.references.resolver import (
    UNFINISHED,
    Lazy,
    MissingKeyError,
    OpenDict,
    OpenList,
    Resolver,
    UnresolvedError,
)
from saltern.pillar.references.syntax import Reference
from saltern.pillar.sources import files
from saltern.pillar.tracing.trace import Key, Quirk
from saltern.pillar.yaml import parsing

log = logging.getLogger(__name__)

Tree = dict[str, Any]
# A value, and its file where that is known.
Layer = tuple[Any, str | None]

_NOT_SCALAR = (dict, list, Lazy)


class Verbatim(OpenDict):
    """A mapping with a key, here or below, that has a prefix or is no string.

    reclass interprets keys only as it merges: in a list, or below a prefix, they stay as written.
    """

    __slots__ = ()


class Marked(Lazy):
    """The value of a `~key` or a `=key`."""

    __slots__ = ("constant", "overrides", "value")

    def __init__(self, value: Any, overrides: bool, constant: bool) -> None:
        self.value, self.overrides, self.constant = value, overrides, constant
        self.file, self.key = None, ()

    def evaluate(self, resolver: Resolver, key: Key) -> Any:
        return resolver.force(self.value, key)


class Borrowed(Lazy):
    """A part of a referenced mapping. Its prefixes acted where it came from, and not here."""

    __slots__ = ("notation", "value")

    def __init__(self, value: Any, file: str | None, key: Key, notation: Notation) -> None:
        self.value, self.file, self.key, self.notation = value, file, key, notation

    def evaluate(self, resolver: Resolver, key: Key) -> Any:
        return _borrow(resolver.force(self.value, key), self.file, self.key, self.notation)


class MergingResolver(Resolver):
    """A resolver that can fold layers. A quiet one logs no warnings."""

    def __init__(self, root: Tree, settings: Settings, node: str, *, quiet: bool) -> None:
        super().__init__(root, settings.notation.syntax)
        self.settings, self._quiet = settings, quiet
        self._split_names = [n for n in (node, node.split(".")[0]) if settings.delimiter in n]

    def lookup(self, name: str, source: Lazy, key: Key, written: Reference | None = None) -> Any:
        """In `${hosts:${_reclass_:name:full}}` the name is one key, even if it has a delimiter."""
        if self._split_names and written and written.parts != (name,):
            delimiter = self.syntax.delimiter
            for text in self._split_names:
                name = name.replace(text, text.replace(delimiter, self.syntax.escape + delimiter))
        return super().lookup(name, source, key, written)

    def overwritten(self, missing: MissingKeyError, key: Key) -> None:
        message = f"{key_name(key)} refers to a missing key, but a later value replaces it"
        if not self._quiet:
            log.warning("%s:%s: %s", missing.file, missing.line, message)
        if self.trace:
            quirk = Quirk("overwritten reference", message, missing.file or "", missing.line, key)
            self.trace.quirks.append(quirk)


class ClashError(UnresolvedError):
    """The value of `key` cannot go over what earlier files gave it."""

    key: Key


class Layers(Lazy):
    """The values that several files give to one key."""

    __slots__ = ("layers", "notation")

    def __init__(self, layers: list[Layer], key: Key, notation: Notation) -> None:
        self.layers, self.file, self.key, self.notation = layers, layers[-1][1], key, notation

    @property
    def line(self) -> int | None:
        return parsing.line_of(lines_of(self.file, self.notation), self.key)

    def evaluate(self, resolver: Resolver, key: Key) -> Any:
        assert isinstance(resolver, MergingResolver)
        settings, merger = resolver.settings, Merger(self.notation, deferring=True)
        layers = self._in_force(settings)
        result = missing = None
        referenced = False  # Whether the result so far is what one reference gave.
        for number, (layer, file) in enumerate(layers, 1):
            layer = layer.value if isinstance(layer, Marked) else layer
            try:
                value = resolver.force(layer, key)
            except MissingKeyError as error:
                tolerated = settings.ignore_overwritten_missing_references and error.source is layer
                if not tolerated or number == len(layers) or isinstance(result, (dict, list)):
                    raise
                result, missing = None, error
                continue
            if isinstance(result, dict) and isinstance(value, dict):
                result = self._mergeable(result, referenced, file)
                value = self._mergeable(value, isinstance(layer, Lazy), file)
            referenced = isinstance(layer, Lazy) and not isinstance(result, dict)
            if result is not None and isinstance(value, (dict, list)):
                # A bomb of references could grow here, before any value is finished and weighed.
                size = len(result) if isinstance(result, (dict, list)) else 0
                resolver.spend(size + len(value) if isinstance(layer, Lazy) else 1, 0, self, key)
            result = value if result is None else self._over(result, value, file, settings, merger)
        if missing and isinstance(result, (dict, list)):
            raise missing
        if missing:
            resolver.overwritten(missing, key)
        return result

    def _in_force(self, settings: Settings) -> list[Layer]:
        """The layers from the last `~` up to the first `=`."""
        start = 0
        for index, (layer, _) in enumerate(self.layers):
            if not isinstance(layer, Marked):
                continue
            start = index if layer.overrides else start
            if layer.constant and index + 1 < len(self.layers):
                if settings.strict_constant_parameters:
                    raise self._clash("is constant, and is set again", self.layers[index + 1][1])
                return self.layers[start : index + 1]
        return self.layers[start:]

    def _mergeable(self, mapping: Any, referenced: bool, file: str | None) -> Any:
        return (_borrow if referenced else interpret)(mapping, file, self.key, self.notation)

    def _over(
        self, old: Any, new: Any, file: str | None, settings: Settings, merger: "Merger"
    ) -> Any:
        kinds = _kind(new), _kind(old)
        if kinds == ("dict", "dict"):
            return merger.merge(old, new, file, self.key)
        if kinds == ("list", "list"):
            return merger.extend(old, new)
        if kinds == ("scalar", "scalar") or (new is None and settings.allow_none_override):
            return new
        option = "allow_{}_over_{}".format(*kinds)
        if getattr(settings, option, False):
            return merger.extend([old], new) if isinstance(new, list) else new
        names = {"dict": "a mapping", "list": "a list", "scalar": "a scalar"}
        remedy = f"Write {self.notation.override}{self.key[-1]} to replace it"
        if hasattr(settings, option):
            remedy += f", or set {'allow_none_override' if new is None else option}"
        given = "null" if new is None else names[kinds[0]]
        raise self._clash(f"is {names[kinds[1]]}, and cannot take {given}. {remedy}", file)

    def _clash(self, cause: str, file: str | None) -> PillarError:
        line = parsing.line_of(lines_of(file, self.notation), self.key)
        error = ClashError(f"{key_name(self.key[1:])} {cause}.", file, line)
        error.key = self.key
        return error


class Merger:
    """Lays mappings over each other.

    It adds to the containers that it has made and copies any other, so that a layer costs its own
    size and not the size of all before it. A `deferring` one keeps the layers of every shared key.
    """

    def __init__(self, notation: Notation, *, deferring: bool = False) -> None:
        self._notation, self._deferring = notation, deferring
        # By id. The entry keeps its container alive, so that no other gets that id.
        self._made: dict[int, Any] = {}

    def merge(self, old: Tree, new: Tree, file: str | None, key: Key) -> Tree:
        """The mapping at `key`, which starts with `parameters` or `exports`, after a layer."""
        if not (old and new):
            return old or new
        is_open, shared = type(old) is not dict or type(new) is not dict, {}
        for name in old.keys() & new.keys():
            if isinstance(old[name], _NOT_SCALAR) or isinstance(new[name], _NOT_SCALAR):
                shared[name] = value = self.combine(old[name], new[name], file, (*key, name))
                is_open = is_open or isinstance(value, UNFINISHED)
        merged: Tree = self._own(old, OpenDict if is_open else dict)
        merged.update(new)
        merged.update(shared)
        return merged

    def combine(self, old: Any, new: Any, file: str | None, key: Key) -> Any:
        if not self._deferring and isinstance(old, dict) and isinstance(new, dict):
            return self.merge(old, new, file, key)
        if not self._deferring and isinstance(old, list) and isinstance(new, list):
            return self.extend(old, new)
        if old is None:
            return new
        below = self._own(old.layers, list) if isinstance(old, Layers) else [(old, None)]
        below.append((new, file))
        return Layers(below, key, self._notation)

    def extend(self, old: list[Any], new: list[Any]) -> list[Any]:
        items: list[Any] = self._own(old, list if type(old) is type(new) is list else OpenList)
        items += new
        return items

    def _own(self, container: Any, kind: type) -> Any:
        if type(container) is not kind or id(container) not in self._made:
            container = kind(container)
            self._made[id(container)] = container
        return container


def interpret(data: Any, file: str | None, key: Key, notation: Notation) -> Any:
    """The mapping with strings for keys, and their prefixes turned into marks on the values."""
    if not isinstance(data, Verbatim):
        return data
    result: Tree = {}
    for written, value in data.items():
        name, overrides, constant = split_key(written, notation)
        if overrides or constant:
            value = Marked(value, overrides, constant)
        else:
            value = interpret(value, file, (*key, name), notation)
        if name in result:
            value = Merger(notation).combine(result[name], value, file, (*key, name))
        result[name] = value
    return OpenDict(result) if any(isinstance(v, UNFINISHED) for v in result.values()) else result


def split_key(written: object, notation: Notation) -> tuple[str, bool, bool]:
    """A key's name, whether it overrides, and whether it is constant."""
    text = str(written)
    name = text.lstrip(notation.override + notation.constant) or text
    prefix = text.removesuffix(name)
    return name, notation.override in prefix, notation.constant in prefix


def lines_of(file: str | None, notation: Notation) -> parsing.Lines:
    """The line of each key in the file, by its path without prefixes."""
    lines = parsing.key_lines((files.read(file) if file else None) or "")
    return {tuple(split_key(step, notation)[0] for step in key): n for key, n in lines.items()}


def _borrow(value: Any, file: str | None, key: Key, notation: Notation) -> Any:
    if isinstance(value, Verbatim) or not isinstance(value, OpenDict):
        return interpret(value, file, key, notation)
    mapping = OpenDict(value)
    for name, child in value.items():
        if isinstance(child, (Marked, Layers, OpenDict)):
            mapping[name] = Borrowed(child, file, (*key, name), notation)
    return mapping


def _kind(value: Any) -> str:
    return "dict" if isinstance(value, dict) else "list" if isinstance(value, list) else "scalar"
