"""Evaluating a tree in which some values wait for others."""

import difflib
import functools
from collections.abc import Callable
from typing import Any

from saltern.pillar.errors import PillarError, key_name
from saltern.pillar.guards import ciphertext
from saltern.pillar.jinja import source_lines
from saltern.pillar.references.syntax import Reference, Syntax
from saltern.pillar.sources import limits
from saltern.pillar.tracing.trace import Followed, Key, Trace
from saltern.pillar.yaml import parsing

# References that wait for each other. Each takes a few of Python's 1,000 frames.
CHAIN = 128


class Lazy:
    """A value that depends on the merged tree. `key` is where `file` spells it."""

    __slots__ = ("file", "key")
    file: str | None
    key: Key

    def evaluate(self, resolver: "Resolver", key: Key) -> Any:
        """The value, as far as its outermost layer: a container may still be open."""
        raise NotImplementedError

    @property
    def line(self) -> int | None:
        return source_lines.in_file(self.file, self.key)


class OpenDict(dict[Any, Any]):
    """A mapping with a lazy value somewhere below. Plain containers are never searched."""

    __slots__ = ()


class OpenList(list[Any]):
    """A list with a lazy value somewhere below."""

    __slots__ = ()


UNFINISHED = (Lazy, OpenDict, OpenList)


class UnresolvedError(PillarError):
    """A value that cannot be worked out. The other values may still be."""


class MissingKeyError(UnresolvedError):
    """A reference names a key that does not exist."""

    source: Lazy


class Expression(Lazy):
    """A string with references. Alone in it, a reference keeps the type of its value."""

    __slots__ = ("locate", "parts", "text")

    def __init__(self, text: str, parts: tuple[Any, ...], file: str | None, key: Key) -> None:
        self.text, self.parts, self.file, self.key = text, parts, file, key
        # In a template, only its dialect can tell the line of a key.
        self.locate: Callable[[Key], int | None] | None = None

    @property
    def line(self) -> int | None:
        return self.locate(self.key) if self.locate else super().line

    def evaluate(self, resolver: "Resolver", key: Key) -> Any:
        if len(self.parts) > 1 or isinstance(self.parts[0], str):
            return self._join(self.parts, resolver, key)
        return self._part(self.parts[0], resolver, key)

    def _part(self, part: Any, resolver: "Resolver", key: Key) -> Any:
        if not isinstance(part, Reference):
            return resolver.answer(part, self, key)
        name = part.parts[0]
        if len(part.parts) > 1 or not isinstance(name, str):
            name = self._join(part.parts, resolver, key)
        return resolver.lookup(name, self, key, part)

    def _join(self, parts: tuple[Any, ...], resolver: "Resolver", key: Key) -> str:
        pieces, size = [], 0
        for number, part in enumerate(parts, 1):
            if not isinstance(part, str):
                part = resolver.text(self._part(part, resolver, key), self, key)
                # Salt drops the newline that ends a secret only at the end of the whole value.
                if ciphertext.BEGIN in part and number < len(parts):
                    cause = "has text after a GPG message, which would keep its last newline"
                    raise failure(f"{cause}. Encrypt the whole value", self, key)
            size += len(part)
            if size > limits.FILE_SIZE:
                cause = f"expands to more than {limits.FILE_SIZE >> 20} MiB of text"
                raise failure(cause, self, key, PillarError)
            pieces.append(part)
        resolver.spend(0, size, self, key)
        return "".join(pieces)


def failure(
    cause: str, source: Lazy, key: Key, kind: type[PillarError] = UnresolvedError
) -> PillarError:
    return kind(f"{key_name(key)} {cause}", source.file, source.line)


class Resolver:
    """Works out the lazy values of one tree, each once. Results share parts with the tree."""

    def __init__(self, root: dict[Any, Any], syntax: Syntax, trace: Trace | None = None) -> None:
        self.root, self.syntax, self.trace = root, syntax, trace
        self._values: dict[Lazy, Any] = {}
        self._waiting: dict[Lazy, Key] = {}
        self._expanding: dict[Lazy, Key] = {}
        # By the id of a container, which the entry keeps alive.
        self._finished: dict[int, tuple[Any, Any]] = {}
        self._weights: dict[int, tuple[Any, tuple[int, int, int]]] = {}
        self._count = self._size = self._misses = 0

    def resolve(self, value: Any, key: Key = ()) -> Any:
        """The value with nothing lazy left in it."""
        try:
            return self.finish(value, key)
        except RecursionError:
            raise PillarError("references lead through too many nested values") from None

    def failures(self, value: Any, key: Key, most: int) -> list[PillarError]:
        """The distinct reasons why `resolve` fails, not only the first."""
        errors: dict[str, PillarError] = {}
        pending = [(key, value)]
        while pending and len(errors) < most:
            key, value = pending.pop()
            if isinstance(value, (OpenDict, OpenList)):
                children = value.items() if isinstance(value, dict) else enumerate(value)
                pending += reversed([((*key, name), child) for name, child in children])
                continue
            try:
                self.resolve(value, key)
            except UnresolvedError as error:
                errors[str(error)] = error
            except PillarError:
                break  # Past a limit, nothing more is worked out.
        return list(errors.values())

    def force(self, value: Any, key: Key) -> Any:
        """The outermost layer of a value. Going no deeper lets a mapping refer to its own keys."""
        if not isinstance(value, Lazy):
            return value
        if value not in self._values:
            if value in self._waiting:
                raise self._cycle(value, self._waiting)
            if len(self._waiting) >= CHAIN:
                cause = f"is in a chain of more than {CHAIN} references"
                raise failure(cause, value, key, PillarError)
            self._waiting[value] = key
            try:
                self._values[value] = value.evaluate(self, key)
            except UnresolvedError as error:
                self._values[value] = error
            finally:
                del self._waiting[value]
        result = self._values[value]
        if isinstance(result, UnresolvedError):
            raise result.with_traceback(None)
        return result

    def finish(self, value: Any, key: Key) -> Any:
        if isinstance(value, Lazy):
            return self._finish_lazy(value, key)
        if not isinstance(value, (OpenDict, OpenList)):
            return value
        known = self._finished.get(id(value))
        if known:
            return known[1]
        done: Any = dict(value) if isinstance(value, dict) else list(value)
        for name, child in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(child, UNFINISHED):
                done[name] = self.finish(child, (*key, name))
        self._finished[id(value)] = value, done
        return done

    def lookup(self, name: str, source: Lazy, key: Key, written: Reference | None = None) -> Any:
        """Follow a reference in the value of `key` through mappings, lists and other references."""
        value: Any = self.root
        target: Key = ()
        for step in self.syntax.split(name):
            found = step if isinstance(value, dict) and step in value else key_in(value, step)
            if found is None:
                raise self._missing(name, written, value, target, source, key)
            target = (*target, found)
            value = value[found]
            if isinstance(value, Lazy):
                value = self.force(value, target)
        if self.trace and self.trace.keys:
            self.trace.followed.append(Followed(key, target, source.file, source.line))
        return value

    def answer(self, query: Any, source: Lazy, key: Key) -> Any:
        """The value of an inventory query, for the dialect that has them."""
        raise failure(
            "holds an inventory query, which a class name or an export cannot depend on",
            source,
            key,
        )

    def text(self, value: Any, source: Lazy, key: Key) -> str:
        """How a value reads inside a longer string."""
        if isinstance(value, str):
            return value
        if isinstance(value, bytes):
            try:
                return value.decode()
            except UnicodeDecodeError:
                raise failure("puts binary data into text", source, key) from None
        if isinstance(value, (dict, list)):
            value = parsing.copy(self._charge(self.finish(value, key), source, key))
        return str(value)

    def spend(self, count: int, size: int, source: Lazy, key: Key) -> None:
        """Account for values and characters that references add to the pillar."""
        self._count += count
        self._size += size
        if self._count > limits.VALUES or self._size > limits.EXPANDED_SIZE:
            most = f"{limits.VALUES:,} values or {limits.EXPANDED_SIZE >> 20} MiB"
            raise failure(f"takes what references add past {most}", source, key, PillarError)

    def _finish_lazy(self, lazy: Lazy, key: Key) -> Any:
        value = self.force(lazy, key)
        if isinstance(value, (OpenDict, OpenList)):
            if lazy in self._expanding:
                raise self._cycle(lazy, self._expanding)
            self._expanding[lazy] = key
            try:
                value = self.finish(value, key)
            finally:
                del self._expanding[lazy]
        return self._charge(value, lazy, key)

    def _charge(self, value: Any, source: Lazy, key: Key) -> Any:
        count, size, height = self._weigh(value)
        if len(key) + height > limits.NESTING:
            cause = f"expands to data nested deeper than {limits.NESTING} levels"
            raise failure(cause, source, key, PillarError)
        self.spend(count, size, source, key)
        return value

    def _weigh(self, value: Any) -> tuple[int, int, int]:
        """The values, characters and levels of a copy, without walking a shared part twice."""
        if not isinstance(value, (dict, list)):
            return 1, len(value) if isinstance(value, (str, bytes)) else 0, 0
        known = self._weights.get(id(value))
        if known:
            return known[1]
        count, size, height = 1, 0, 0
        if isinstance(value, dict):
            size = sum(len(name) for name in value if isinstance(name, str))
        for child in value.values() if isinstance(value, dict) else value:
            below = self._weigh(child)
            count, size, height = count + below[0], size + below[1], max(height, below[2])
        self._weights[id(value)] = value, (count, size, height + 1)
        return count, size, height + 1

    def _cycle(self, lazy: Lazy, stack: dict[Lazy, Key]) -> PillarError:
        # Several layers of one key may be waiting; together they are one step.
        steps = dict.fromkeys(map(key_name, list(stack.values())[list(stack).index(lazy) :]))
        cycle = " -> ".join([*steps, key_name(stack[lazy])])
        return failure(f"is in a reference cycle: {cycle}. {self.syntax.hint}", lazy, stack[lazy])

    def _missing(
        self, name: str, written: Reference | None, parent: Any, at: Key, source: Lazy, key: Key
    ) -> MissingKeyError:
        # A name built from other references may hold a secret: show it as the file spells it.
        shown = self._spell(written or Reference((name,)))
        # Advice costs the parent's size, and a sound reclass node may miss thousands of times.
        self._misses += 1
        known = tuple(parent) if isinstance(parent, dict) and self._misses <= 100 else ()
        nearest = _nearest(self.syntax.split(name)[len(at)][:200], known)
        advice = f" Did you mean {key_name((*at, *nearest))!r}?" if nearest else ""
        cause = f"refers to {shown}, which does not exist.{advice} {self.syntax.hint}"
        error = MissingKeyError(f"{key_name(key)} {cause}", source.file, source.line)
        error.source = source
        return error

    def _spell(self, reference: Reference) -> str:
        name = "".join(p if isinstance(p, str) else self._spell(p) for p in reference.parts)
        shown = name if len(name) <= 120 and "\n" not in name else "..."
        return f"{self.syntax.opening}{shown}{self.syntax.closing}"


def key_in(container: Any, step: str) -> Any:
    """The key or index that one step of a name means in the container, or None."""
    if isinstance(container, dict) and step in container:
        return step
    try:
        number = int(step)
    except ValueError:
        return None
    if isinstance(container, dict):
        return number if number in container else None
    fits = isinstance(container, list) and -len(container) <= number < len(container)
    return number if fits else None


# reclass tolerates a missing reference that is overwritten, so sound trees come here too.
@functools.lru_cache(maxsize=256)
def _nearest(step: str, known: tuple[Any, ...]) -> list[str]:
    return difflib.get_close_matches(step, map(str, known), n=1)
