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
    computed: list[tuple[int, str, str]] = []
    for number, line in enumerate(source, 1):
        if jinja := _JINJA.search(line):
            if _STATEMENT.sub("", line).strip():
                computed.append(
                    (number, line[: jinja.start()].strip(), line[jinja.end() :].strip())
                )
        else:
            literal[line.strip()].append(number)

    numbers, at = [], 0
    for line in map(str.strip, rendered):
        if line:
            same = literal.get(line, [])
            fitting = [row for row in computed if line.startswith(row[1]) and line.endswith(row[2])]
            candidates = sorted(same + [number for number, start, end in fitting if start or end])
            at = _nearest(candidates or [number for number, _, _ in fitting], at)
        numbers.append(max(at, 1))
    return numbers


def _nearest(candidates: list[int], at: int) -> int:
    """The next candidate; or the last one, where a loop has gone back."""
    if not candidates:
        return at
    return candidates[min(bisect.bisect_right(candidates, at), len(candidates) - 1)]
