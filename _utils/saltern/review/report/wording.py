"""Small phrases that every report uses."""

from collections.abc import Sequence

NAMES_SHOWN = 3


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], limit: int | None = NAMES_SHOWN) -> str:
    """The first names, and how many more there are."""
    if limit is None or len(names) <= limit + 1:
        return ", ".join(names)
    return f"{', '.join(names[:limit])} and {len(names) - limit:,} more"


def place(file: str | None, line: int | None) -> str:
    return f"{file}:{line}" if file and line else file or ""


def printable(text: str) -> str:
    """Ids, keys and file names are other people's text, and must not steer a terminal."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
