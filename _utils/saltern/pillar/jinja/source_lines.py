"""From a line of rendered text back to the line that the administrator wrote."""

import bisect
import re
from collections import defaultdict

from saltern.pillar.sources import files
from saltern.pillar.sources.cache import Cache
from saltern.pillar.yaml import parsing

_JINJA = re.compile(r"\{[{%#].*[}%#]\}")
_STATEMENT = re.compile(r"\{%.*?%\}|\{#.*?#\}")

_maps: Cache[list[int]] = Cache(2)


def of_line(source: str, rendered: str, line: int | None) -> int | None:
    """The line of the source that most likely gave this line of its output."""
    if line is None or source == rendered:
        return line
    numbers = _maps.get((source, rendered))
    if numbers is None:
        numbers = _align(source.split("\n"), rendered.split("\n"))
        _maps.put((source, rendered), numbers, len(source) + 3 * len(rendered))
    return numbers[min(line, len(numbers)) - 1]


def of_key(source: str, rendered: str | None, key: tuple[object, ...]) -> int | None:
    """The line of the source that wrote a key of the YAML that it rendered to."""
    if rendered is None:
        return None
    return of_line(source, rendered, parsing.line_of(parsing.key_lines(rendered), key))


def in_file(file: str | None, key: tuple[object, ...]) -> int | None:
    """The line of a key in a file of plain YAML."""
    text = files.read(file) if file else None
    return parsing.line_of(parsing.key_lines(text), key) if text else None


def _align(source: list[str], rendered: list[str]) -> list[int]:
    """Jinja keeps no such map, so follow the output through the source by its literal text."""
    literal: dict[str, list[int]] = defaultdict(list)
    # The lines with Jinja, by the text before it and the text after it.
    computed: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, line in enumerate(source, 1):
        if jinja := _JINJA.search(line):
            if _STATEMENT.sub("", line).strip():
                computed[line[: jinja.start()].strip(), line[jinja.end() :].strip()].append(number)
        else:
            literal[line.strip()].append(number)

    sizes = {(len(start), len(end)) for start, end in computed if start or end}
    numbers, at = [], 0
    for line in map(str.strip, rendered):
        if line:
            ends = ((line[:start], line[max(len(line) - end, 0) :]) for start, end in sizes)
            groups = [group for group in (literal.get(line), *map(computed.get, ends)) if group]
            candidates = sorted(_nearest(group, at) for group in groups)
            at = _nearest(candidates or computed.get(("", ""), []), at)
        numbers.append(max(at, 1))
    return numbers


def _nearest(candidates: list[int], at: int) -> int:
    """The next candidate; or the last one, where a loop has gone back."""
    if not candidates:
        return at
    return candidates[min(bisect.bisect_right(candidates, at), len(candidates) - 1)]
