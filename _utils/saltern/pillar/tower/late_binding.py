"""`{site.name}` in a string: Python's format syntax over the pillar so far."""

import re
import string
from collections.abc import Callable
from typing import Any

from saltern.pillar.errors import PillarError
from saltern.pillar.sources import limits

_FIELD = r"\{\{|\}\}|\{((?:[^{}]|\{[^{}]*\})*)\}|[{}]"
_PARTS = re.compile(r"([^!:{]*)(?:!([^:]))?(?::(.*))?", re.DOTALL)
_HUGE_WIDTH = re.compile(r"\d{7}")


def _braces(depth: int) -> str:
    return r"\{[^{}]*\}" if depth == 1 else rf"\{{(?:[^{{}}]|{_braces(depth - 1)})*\}}"


_FIELDS = re.compile(_FIELD)
_FIELDS_OR_REFERENCES = re.compile(rf"\${_braces(8)}|{_FIELD}")


def bind(text: str, find: Callable[[str], Any], *, references: bool) -> str:
    """Fill in each field whose name `find` knows; it raises LookupError for the others.

    Text that is no valid format string, such as JSON or shell, comes back untouched.
    """
    if "{" not in text and "}" not in text:
        return text
    size = len(text)

    def replace(match: re.Match[str]) -> str:
        nonlocal size
        if match[0][0] == "$":
            return match[0]
        if match[0] in ("{{", "}}"):
            return match[0][0]
        parts = None if match[1] is None else _PARTS.fullmatch(match[1])
        if parts is None:
            raise ValueError
        name, conversion, spec = parts[1], parts[2], _FIELDS.sub(replace, parts[3] or "")
        if _HUGE_WIDTH.search(spec):
            raise ValueError
        try:
            value = find(name)
        except LookupError:
            format("", spec)  # Raises for what is no field at all, like `{"a": 1}`.
            return match[0]
        filled = format(string.Formatter().convert_field(value, conversion), spec)
        size += len(filled)
        if size > limits.FILE_SIZE:
            raise PillarError(f"late binding makes a text of over {limits.FILE_SIZE >> 20} MiB")
        return filled

    try:
        bound = (_FIELDS_OR_REFERENCES if references else _FIELDS).sub(replace, text)
    except (ValueError, TypeError):
        return text
    return text if bound == text else bound
