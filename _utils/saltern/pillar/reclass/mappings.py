"""`class_mappings`: the classes that a node gets by its name."""

import fnmatch
import functools
import re
import shlex

from saltern.pillar.reclass.errors import ConfigError


def mapped_classes(mappings: tuple[str, ...], subject: str) -> dict[str, str]:
    """Each class for a node of this name or path, in order, with the mapping that gave it."""
    classes: dict[str, str] = {}
    for mapping, pattern, names in _parse_all(mappings):
        is_regex = mapping.startswith("/")
        found = pattern.search(subject) if is_regex else pattern.match(subject)
        if found:
            try:
                for name in names:
                    classes.setdefault(found.expand(name) if is_regex else name, mapping)
            except (re.error, IndexError) as error:
                raise ConfigError(f"class mapping {mapping!r}: {error}") from None
    return classes


@functools.lru_cache(maxsize=16)
def _parse_all(mappings: tuple[str, ...]) -> list[tuple[str, re.Pattern[str], list[str]]]:
    return [_parse(mapping) for mapping in mappings]


def _parse(mapping: str) -> tuple[str, re.Pattern[str], list[str]]:
    words = shlex.shlex(mapping, posix=True)
    words.whitespace_split, words.commenters = True, ""
    is_regex = mapping.startswith("/")
    if is_regex:
        # Slashes work like double quotes, so a pattern may hold spaces and backslashes.
        words.quotes, words.escapedquotes = "/'\"", '/"'
    try:
        pattern, *names = words
        return mapping, re.compile(pattern if is_regex else fnmatch.translate(pattern)), names
    except (ValueError, re.error) as error:
        raise ConfigError(
            f"class mapping {mapping!r} must be '<glob> class...' or '/<regex>/ class...': {error}"
        ) from None
