"""YAML within the limits, with errors that quote nothing, for a loader of any dialect."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from saltern.pillar.errors import PillarError
from saltern.pillar.sources import limits
from saltern.pillar.sources.cache import Cache

SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

Lines = dict[tuple[str, ...], int]

# PyYAML quotes what it met: an alias, a tag or a character, any of which may be an unquoted
# password. Only its own punctuation is safe to pass on.
_QUOTED = re.compile(r""" (?!'(?:[-:,\]}!>.]|<[a-z ]+>)')b?['"].*""", re.S)

_lines: Cache[Lines] = Cache(6)


def load(text: str, path: str | None, loader: Callable[[str], Any] = SafeLoader) -> Any:
    """Parse one document. Nothing is cached, and aliases share their objects: see `copy`."""
    with located(text, path):
        check_limits(text, path)
        instance = loader(text)
        try:
            return instance.get_single_data()
        finally:
            instance.dispose()


@contextlib.contextmanager
def located(text: str, path: str | None) -> Iterator[None]:
    """Turn what PyYAML raises into an error with a file, a line and none of the content."""
    try:
        yield
    except PillarError:
        raise
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = error.problem or error.context or ""
        if cause.startswith("found unacceptable key"):
            cause = "found a mapping or a list as a key"
        elif cause.startswith("found conflicting ID"):
            cause = "found a conflicting ID: the key on this line stands twice"
        else:
            cause = _QUOTED.sub("", cause)
        line, last = mark.line + 1 if mark else None, text.rstrip().count("\n") + 1
        if error.context and error.problem:
            cause = f"{_QUOTED.sub('', error.context)}, {cause}"
            # An unclosed bracket or quote is noticed only where the text ends.
            if error.context_mark and line and line > last:
                line = error.context_mark.line + 1
        cause += _unseen(text, mark.line) if mark else ""
        raise PillarError(f"invalid YAML: {cause}", path, line and min(line, last)) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(max(error.character, 0))), 0)) + 1
        raise PillarError("invalid YAML: a control character", path, line) from None
    except (ValueError, KeyError, TypeError, AttributeError, IndexError):
        raise PillarError("invalid YAML: a value does not fit its type", path) from None


def _unseen(text: str, index: int) -> str:
    """Name the character that an editor shows as a space, on this line or the one before."""
    lines = text.split("\n", index + 1)[max(index - 1, 0) : index + 1]
    if any(re.match(" *\t", line) for line in lines):
        return ". Indent with spaces, not with a tab"
    if any(re.search("(^ *|[:-])\u00a0", line) for line in lines):
        return ". A no-break space (U+00A0) stands where YAML needs a plain one"
    return ""


def check_limits(text: str, path: str | None) -> None:
    """Refuse deep nesting and alias bombs from the event stream, before anything is built."""
    anchors: dict[str, tuple[int, int, int] | None] = {}
    # For each open container: its anchor, the totals when it began, the deepest level before it.
    opened: list[tuple[str | None, int, int, int]] = []
    values = size = deepest = 0
    for event in yaml.parse(text, SafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            values += 1
            size += len(event.value)
            if event.anchor:
                anchors[event.anchor] = (1, len(event.value), 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, size, deepest))
            values += 1
            deepest = len(opened)
            if event.anchor:
                anchors[event.anchor] = None
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, size_before, deepest_before = opened.pop()
            if anchor:
                anchors[anchor] = values - values_before, size - size_before, deepest - len(opened)
            deepest = max(deepest, deepest_before)
        elif isinstance(event, yaml.AliasEvent):
            target = anchors.get(event.anchor or "", (0, 0, 0))
            if target is None:
                raise PillarError("an alias is inside its own anchor", path, _line(event))
            values, size = values + target[0], size + target[1]
            deepest = max(deepest, len(opened) + target[2])
        if deepest > limits.NESTING:
            raise PillarError(f"nested deeper than {limits.NESTING} levels", path, _line(event))
        if values > limits.VALUES or size > limits.EXPANDED_SIZE:
            raise too_large(path, _line(event))


def too_large(path: str | None, line: int | None = None) -> PillarError:
    cause = f"more than {limits.VALUES:,} values or {limits.EXPANDED_SIZE >> 20} MiB"
    return PillarError(f"the YAML expands to {cause}", path, line)


def copy(data: Any, depth: int = limits.NESTING) -> Any:
    """Copy the mappings and lists into plain ones, so that no two places share one."""
    if depth < 0:
        raise PillarError(f"the data is nested deeper than {limits.NESTING} levels")
    if isinstance(data, dict):
        return {
            key: copy(value, depth - 1) if isinstance(value, (dict, list)) else value
            for key, value in data.items()
        }
    if isinstance(data, list):
        return [copy(item, depth - 1) if isinstance(item, (dict, list)) else item for item in data]
    return data


def key_lines(text: str) -> Lines:
    """The line of each key and list item, by its path as written: `("a", "0")`. For diagnosis."""
    lines = _lines.get(text)
    if lines is None:
        lines = {}
        with contextlib.suppress(yaml.YAMLError, PillarError):
            check_limits(text, None)
            _collect(yaml.compose(text, SafeLoader), (), lines)
        _lines.put(text, lines, len(text) + 250 * len(lines))
    return lines


def line_of(lines: Lines, key: tuple[object, ...]) -> int | None:
    """The line of the key, or else of its nearest parent."""
    path = tuple(map(str, key))
    while path and path not in lines:
        path = path[:-1]
    return lines.get(path)


def _collect(node: yaml.Node | None, path: tuple[str, ...], lines: Lines) -> None:
    if isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            below = (*path, str(index))
            lines[below] = _line(item)
            _collect(item, below, lines)
    elif isinstance(node, yaml.MappingNode):
        # Merged keys first, so that the mapping's own take their place.
        for key, value in sorted(node.value, key=lambda pair: pair[0].value != "<<"):
            if key.value == "<<":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    _collect(source, path, lines)
            elif isinstance(key, yaml.ScalarNode):
                below = (*path, key.value)
                lines[below] = _line(key)
                _collect(value, below, lines)


def _line(marked: Any) -> int:
    return marked.start_mark.line + 1
