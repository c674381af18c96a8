"""Where YAML reads something other than what was typed, and says nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from saltern.pillar.errors import PillarError
from saltern.pillar.yaml import parsing

_QUOTE = ": put it in quotes"
_RESOLVER: Any = yaml.resolver.Resolver()
_PATH_WITH_ESCAPE = re.compile(
    r'"(?:[A-Za-z]:|\\\\[\w.-]+|[A-Z][A-Z_0-9]+)(?:\\\\|[^"\\])*\\[^\\"]'
)
_LOOKS_LIKE_A_KEY = re.compile(r"[A-Za-z_][\w-]*:[^\s/:]")
_TEXTS = {
    "none": (r"None", "None is text in YAML: write null, or use Jinja's json filter"),
    "curly quotes": (
        r"[\u2018\u201c].*[\u2019\u201d]",
        "curly quotes are part of the text: use straight ones",
    ),
    "unseen character": (
        r"[\xa0\u200b\ufeff].*|.*[\xa0\u200b\ufeff]|.*:\xa0.*",
        "a no-break or zero-width space is part of the text: remove it",
    ),
}


class Surprise(NamedTuple):
    """The message quotes nothing of the file, since any value may be a password."""

    line: int
    kind: str
    message: str


@dataclass
class _Container:
    is_mapping: bool
    is_flow: bool
    children: list[Any] = field(default_factory=list)


def surprises(text: str, *, reclass: bool = False) -> list[Surprise]:
    """What may not be meant in this YAML, by line. Text that is not valid YAML has none.

    `reclass` reads plain YAML, in which 0644 is octal and a key may stand twice.
    """
    try:
        parsing.check_limits(text, None)
        events = list(yaml.parse(text, parsing.SafeLoader))
    except (yaml.YAMLError, PillarError):
        return []
    lines = re.split("\r\n|[\r\n\x85\u2028\u2029]", text)
    aliases = {event.anchor for event in events if isinstance(event, yaml.AliasEvent)}
    found, opened = set(), [_Container(is_mapping=False, is_flow=False)]
    for event in events:
        remarks: list[tuple[Any, str, str]] = []
        if isinstance(event, yaml.CollectionEndEvent):
            remarks += _in_container(opened.pop(), reclass)
        elif isinstance(event, yaml.NodeEvent):
            opened[-1].children.append(event)
        if isinstance(event, yaml.CollectionStartEvent):
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            opened.append(_Container(is_mapping, bool(event.flow_style)))
        elif isinstance(event, yaml.ScalarEvent):
            remarks += [(event, *each) for each in _in_scalar(event, lines, aliases, reclass)]
        found |= {Surprise(at.start_mark.line + 1, *remark) for at, *remark in remarks}
    return sorted(found)


def _in_scalar(
    event: Any, lines: list[str], aliases: set[str | None], reclass: bool
) -> Iterator[tuple[str, str]]:
    start, end, value = event.start_mark, event.end_mark, event.value
    if event.anchor and event.anchor not in aliases:
        yield "anchor", f"a value that starts with & loses its first word{_QUOTE}"
    if event.style == '"' and _PATH_WITH_ESCAPE.match(lines[start.line], start.column):
        yield "escape", "in double quotes a backslash starts an escape: use single quotes"
    if event.style or event.tag:
        return
    if end.line < len(lines) and re.match(r" +#[^\s#]\S*$", lines[end.line][end.column :]):
        yield "comment", f"a # after a space starts a comment. If it is part of the value{_QUOTE}"
    if any(re.match(r"\s*- ", line) for line in lines[start.line + 1 : end.line + 1]):
        yield "joined lines", "the list item below is indented too far, and is joined to this text"
    if _type(event) in ("int", "float"):
        yield from _in_number(value, reclass)
    for kind, (pattern, message) in _TEXTS.items():
        if re.fullmatch(pattern, value):
            yield kind, message


def _in_number(value: str, reclass: bool) -> Iterator[tuple[str, str]]:
    if ":" in value:
        yield "base 60", f"digits with a colon are a number in base 60, so 22:22 is 1342{_QUOTE}"
    elif re.fullmatch(r"0[0-7]+", value):
        fate = "is octal, so 0644 is 420" if reclass else "loses it, so 0644 is 644"
        yield "octal", f"a number with a leading zero {fate}{_QUOTE}"
    elif re.fullmatch(r"-?(\d+\.\d+0|0\d+\.\d*|\d+\.)", value):
        yield "version", f"a number with a point loses its outer zeros, so 1.10 is 1.1{_QUOTE}"
    elif value[0] == "+" or re.fullmatch(r"(?!\d{1,3}(_\d{3})+$)\d+_[\d_]*|0[xb].*", value):
        yield "number", f"this is read as a number, and loses its +, _ or 0x{_QUOTE}"


def _in_container(container: _Container, reclass: bool) -> Iterator[tuple[Any, str, str]]:
    children = container.children
    if not container.is_mapping:
        if any(_type(item) == "str" for item in children):
            for item in filter(_is_worded_boolean, children):
                yield item, "boolean", f"yes, no, on and off are booleans, also among words{_QUOTE}"
        return
    seen = set()
    for key, value in zip(children[::2], children[1::2], strict=True):
        if _type(key) in ("bool", "null"):
            yield key, "key", f"this key is read as a boolean or as null, and not as a word{_QUOTE}"
        # `yes` and `no` are Salt's usual way to write a boolean.
        if _is_worded_boolean(value) and value.value not in ("yes", "no", "Yes", "No"):
            yield value, "boolean", f"on, off, YES and NO are booleans. If a word is meant{_QUOTE}"
        if container.is_flow and _type(value) == "null" and _LOOKS_LIKE_A_KEY.match(_plain(key)):
            yield key, "no space", "without a space after the colon, key and value are one key"
        if isinstance(key, yaml.ScalarEvent) and key.value != "<<":
            if reclass and key.value in seen:
                yield key, "repeated key", "this key stands twice, and only this one counts"
            seen.add(key.value)


def _plain(event: Any) -> str:
    return event.value if _type(event) == "str" and not event.style else ""


def _type(event: Any) -> str | None:
    if not isinstance(event, yaml.ScalarEvent) or event.tag:
        return None
    return _RESOLVER.resolve(yaml.ScalarNode, event.value, event.implicit).rpartition(":")[2]


def _is_worded_boolean(event: Any) -> bool:
    return _type(event) == "bool" and event.value.lower() not in ("true", "false")
