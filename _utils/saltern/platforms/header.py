"""The `# platforms: [...]` line among the leading comments of an SLS."""

from __future__ import annotations

import difflib
import re
from pathlib import Path
from typing import NamedTuple

MAX_LENGTH = 1000

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_KEYED = re.compile(r"#[#\s]*([A-Za-z]{7,11})\b\s*([:=]?)(.*)", re.S)
_LIST = re.compile(r"\[([^\[\]#]*)\]\s*(?:#.*)?", re.S)
_WORD = re.compile(r"[A-Za-z0-9*][A-Za-z0-9_.-]*")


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
    header = None
    for number, match in enumerate(_LINE.finditer(text.removeprefix("\ufeff")), start=1):
        line = match[0].strip()
        if not line or line == "---":
            continue
        if not line.startswith("#"):
            break
        if names := _declared(line, number):
            if header:
                raise HeaderError(
                    number, f"a second platforms header; join it to line {header.line}"
                )
            header = Header(names, number)
    return header


def _declared(comment: str, number: int) -> tuple[str, ...]:
    """The names in one comment line: none if it is about something else."""
    keyed = _KEYED.match(comment[: MAX_LENGTH + 1])
    if not keyed:
        return ()
    key, separator, value = keyed[1].lower(), keyed[2], keyed[3].strip()
    exact = key == "platforms" and separator == ":"
    if not exact and not _is_near_miss(key, separator, value):
        return ()
    if len(comment) > MAX_LENGTH:
        raise HeaderError(number, f"the platforms header is longer than {MAX_LENGTH} characters")
    listed = _LIST.fullmatch(value)
    if exact and listed:
        names = [_unquote(item.strip()) for item in listed[1].strip().removesuffix(",").split(",")]
        if all(_WORD.fullmatch(name) for name in names):
            return tuple(dict.fromkeys(name.lower() for name in names))
    words = ", ".join(_WORD.findall(value.partition("#")[0])).lower() or "any"
    raise HeaderError(number, f"malformed platforms header. Did you mean '# platforms: [{words}]'?")


def _is_near_miss(key: str, separator: str, value: str) -> bool:
    """Tell `# platform: linux` and `# platfroms: [linux]` from prose about platforms."""
    looks_declared = value.startswith("[") or (separator and _WORD.fullmatch(value))
    return bool(looks_declared and difflib.get_close_matches(key, ["platforms"], cutoff=0.8))


def _unquote(item: str) -> str:
    return item[1:-1] if len(item) > 1 and item[0] == item[-1] and item[0] in "'\"" else item
