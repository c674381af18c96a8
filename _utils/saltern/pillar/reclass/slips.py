"""Easy mistakes that reclass reads as nothing, since it ignores any key that it does not know."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

import yaml

from saltern.pillar.errors import PillarError
from saltern.pillar.yaml import parsing

SECTIONS = ("classes", "applications", "parameters", "exports", "environment")

# What Salt and other tools call the sections.
_OTHER_WORDS = dict.fromkeys(("params", "pillar", "pillars", "vars"), "parameters")
_OTHER_WORDS |= dict.fromkeys(("apps", "states", "formulas"), "applications")
_OTHER_WORDS |= dict.fromkeys(("include", "includes", "inherits"), "classes")
_OTHER_WORDS |= dict.fromkeys(("env", "saltenv"), "environment")

_SECTION = re.compile(rf"^({'|'.join(SECTIONS)}) *:", re.MULTILINE)
_ANCHOR = re.compile(r"[\s\[{,]&[\w-]")


def meant(word: object, names: Iterable[str]) -> str | None:
    """The name of which the word is a misspelling. One that is set aside, as `_name`, is none."""
    plain = str(word).strip().lower().replace("-", "_")
    if plain.startswith(("_", ".", "x_")):
        return None
    alike = [name for name in names if abs(len(name) - len(plain)) <= 2]
    return next(iter(difflib.get_close_matches(plain, alike, 1, 0.8)), None)


def ignored_keys(text: str, file: str, data: dict[Any, Any]) -> tuple[int, ...]:
    """The lines of the top-level keys that have no effect. One that is a mistake is an error."""
    written = _SECTION.findall(text)
    if all(key in SECTIONS for key in data) and len(written) == len(set(written)):
        return ()
    lines, seen, previous, rows = [], set(), None, text.split("\n")
    for key, value in entries(text):
        name, line = str(key.value), key.start_mark.line + 1
        end = value.end_mark
        source = "\n".join(rows[line - 1 : end.line + bool(end.column)])
        if name in seen:
            raise PillarError(f"{name} stands twice, and the first would be lost", file, line)
        if name in SECTIONS:
            seen.add(name)
        elif section := meant(name, SECTIONS):
            raise PillarError(f"{name!r} is no section. Did you mean {section!r}?", file, line)
        elif name == "<<" or _ANCHOR.search(source):
            pass  # It holds what aliases use elsewhere.
        elif section := _OTHER_WORDS.get(name.lower()):
            raise PillarError(f"{name!r} is no section. reclass calls it {section!r}", file, line)
        elif previous in ("parameters", "exports") and data[previous] is None:
            raise PillarError(f"this key must be indented to be part of {previous}", file, line)
        elif not any(section in data for section in SECTIONS):
            raise PillarError("pillar data belongs under the key 'parameters'", file, line)
        else:
            lines.append(line)
        previous = name
    return tuple(lines)


def refuse_template(text: str, file: str) -> None:
    """To reclass, a first line such as `#!jinja|yaml` is a comment."""
    if re.match(r"#!.*\bjinja\b", text) and ("{{" in text or "{%" in text):
        raise PillarError("a reclass file is plain YAML, and its Jinja is never rendered", file, 1)


def entries(text: str) -> list[tuple[yaml.Node, yaml.Node]]:
    """The keys and values of a sound mapping, as they were typed."""
    root = yaml.compose(text, parsing.SafeLoader)
    return list(root.value) if root else []
