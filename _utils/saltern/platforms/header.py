"""The `# platforms: [...]` line at the top of an SLS. A slip in it is never read as nothing."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .rules import is_well_known

MAX_LENGTH = 1000

# What may come before a header: nothing that makes a state, or that could make it conditional.
_OPENING = re.compile(
    r"""[\s\ufeff\u200b]+ | ---(?!\S) | %YAML.* | (?P<comment>\#.*)
    | (?P<aside>(?s: \{\#.*?\#\} | \"{3}.*?\"{3} | '{3}.*?'{3} ))
    | (?s: \{%[-+]?\s*(?:import\w*|from|do|set\s[\w\s,.]+=) .*?%\} )""",
    re.X,
)
# Further down, an indented line may be the text of a file, and `#   key:` a line that is disabled.
_LATER = re.compile(r"^(?:\{#|#+ ?\w).*", re.M)
_KEYED = re.compile(r"\W*(\w+[ ._-](?=[Pp]latform))?([A-Za-z]{7,11})\b([^\w\[*]*)(.*)")
_KEY = re.compile(r"#[#\s]*platforms\s*:", re.I)
_HEADER = re.compile(_KEY.pattern + r"\s*\[([^\[\]#]*)\]\s*(?:#.*)?", re.I)
_WORD = re.compile(r"[A-Za-z0-9*][A-Za-z0-9_.-]*")
_WORDS = re.compile(rf"(?:{_WORD.pattern}(?:\s*,\s*{_WORD.pattern})*)?")


class Header(NamedTuple):
    platforms: tuple[str, ...]
    line: int


class HeaderError(ValueError):
    """A comment that is meant as a header and is not a valid one."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line, self.cause = line, cause


def read_header(path: str | Path) -> Header | None:
    """The header of the SLS file at the path. Bad encoding is left for its renderer to report."""
    return parse_header(Path(path).read_text(encoding="utf-8", errors="replace"))


def parse_header(text: str) -> Header | None:
    """Return the header of an SLS, with its names in lower case, or None if it has none."""
    text, header = re.sub(r"\r\n?", "\n", text), None
    for start, line, place in _remarks(text):
        meant = _meant(line[: MAX_LENGTH + 1].strip(), place)
        if meant is None:
            continue
        number = text.count("\n", 0, start) + 1
        if header:
            raise HeaderError(number, f"a second platforms header; join it to line {header.line}")
        if place != "comment":
            remedy = f"Make '# platforms: [{meant}]' a line of its own at the top of the file."
            raise HeaderError(number, f"a platforms header has no effect here. {remedy}")
        header = Header(_names(line.strip(), number, meant), number)
    return header


def _remarks(text: str) -> Iterator[tuple[int, str, str]]:
    """Each line that could be meant as a header, with its offset and its kind of place."""
    position = 0
    while piece := _OPENING.match(text, position):
        if piece.lastgroup:
            for line in re.finditer(".+", piece[0]):
                yield position + line.start(), line[0], piece.lastgroup
        position = piece.end()
    for line in _LATER.finditer(text, position):
        yield line.start(), line[0], "later"


def _meant(line: str, place: str) -> str | None:
    """The names that a line tries to declare, or None if it is about something else."""
    keyed = _KEYED.match(line)
    if not keyed or not difflib.get_close_matches(keyed[2].lower(), ["platforms"], cutoff=0.8):
        return None
    prefix, separator, value = keyed[1], keyed[3], keyed[4].partition("#")[0].strip().lower()
    words = [word for word in _WORD.findall(value.rstrip(".")) if word not in ("and", "or", "only")]
    is_list, are_known = value.startswith("["), bool(words) and all(map(is_well_known, words))
    if prefix:  # Formulas document themselves with "Supported platforms: Debian, RedHat".
        is_meant = is_list and are_known
    elif place == "comment":
        is_plain_list = {*":="} & {*separator} and _WORDS.fullmatch(value)
        is_meant = bool(is_list or are_known or is_plain_list or _KEY.match(line))
    else:
        is_meant = is_list or (are_known and line.startswith(("#", "{#")))
    return (", ".join(words) or "any") if is_meant else None


def _names(comment: str, number: int, meant: str) -> tuple[str, ...]:
    if len(comment) > MAX_LENGTH:
        raise HeaderError(number, f"the platforms header is longer than {MAX_LENGTH} characters")
    if listed := _HEADER.fullmatch(comment):
        names = [_unquote(item.strip()) for item in listed[1].strip().removesuffix(",").split(",")]
        if all(_WORD.fullmatch(name) for name in names):
            return tuple(dict.fromkeys(name.lower() for name in names))
    raise HeaderError(number, f"malformed platforms header. Did you mean '# platforms: [{meant}]'?")


def _unquote(item: str) -> str:
    return item[1:-1] if len(item) > 1 and item[0] == item[-1] and item[0] in "'\"" else item
