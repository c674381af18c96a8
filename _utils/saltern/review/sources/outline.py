"""The shape of an SLS or a top file without rendering it: every branch of its Jinja at once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from saltern.pillar import PillarError
from saltern.pillar.sources import files
from saltern.pillar.yaml import parsing

# What stands for the result of `{{ ... }}`.
UNKNOWN = "\ufffd"

_BLOCK = re.compile(
    r"\{#.*?#\}|\{%[-+]?\s*(macro|load_\w+)\b.*?\{%[-+]?\s*end(?:macro|load)\s*[-+]?%\}|\{%.*?%\}",
    re.DOTALL,
)
_EXPRESSION = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_OWN_FOLDER = re.compile(r"\{\{-?\s*(tpldir|slspath|tpldot|slsdotpath)\s*-?\}\}")
_ALONE = re.compile(rf"^[ \t]*{UNKNOWN}[ \t]*$", re.MULTILINE)
_TOP_LEVEL = re.compile(r"^(?=[^\s#-])", re.MULTILINE)


@dataclass
class Item:
    """A key with what is below it, or a scalar. Lists leave no node of their own."""

    text: str
    line: int
    below: "list[Item]" = field(default_factory=list)
    tag: str = ""

    def walk(self) -> "Iterator[Item]":
        for node in self.below:
            yield node
            yield from node.walk()


def read(path: str) -> str:
    """A file's text, or nothing for one that is not text."""
    try:
        return files.read(path) or ""
    except PillarError:
        return ""


def without_jinja(source: str, folder: str = "") -> str:
    """The text with each line in its place. `folder` is what `tpldir` would be."""
    if folder:
        dotted = folder.replace("/", ".")
        source = _OWN_FOLDER.sub(lambda name: dotted if "dot" in name[1] else folder, source)
    text = _BLOCK.sub(lambda block: "\n" * block[0].count("\n"), source)
    return _ALONE.sub("", _EXPRESSION.sub(lambda e: UNKNOWN + "\n" * e[0].count("\n"), text))


def parse(source: str, folder: str = "") -> list[Item]:
    """The top-level keys. One that only Jinja can make into YAML is left out."""
    text = without_jinja(source, folder)
    if (whole := _compose(text, 0)) is not None:
        return whole
    return [item for offset, block in blocks(text) for item in _compose(block, offset) or []]


def of_yaml(text: str) -> list[Item]:
    return _compose(text, 0) or []


def is_whole(source: str) -> bool:
    """Whether `parse` leaves no key out."""
    return all(_compose(block, 0) is not None for _, block in blocks(without_jinja(source)))


def blocks(text: str) -> Iterator[tuple[int, str]]:
    """Each top-level key with what is below it, and the number of lines before it."""
    offset = 0
    for block in _TOP_LEVEL.split(text):
        yield offset, block
        offset += block.count("\n")


def _compose(text: str, offset: int) -> list[Item] | None:
    try:
        parsing.check_limits(text, None)
        return _nodes(yaml.compose(text, parsing.SafeLoader), offset + 1)
    except (yaml.YAMLError, PillarError):
        return None


def _nodes(node: yaml.Node | None, offset: int) -> list[Item]:
    if isinstance(node, yaml.SequenceNode):
        return [each for item in node.value for each in _nodes(item, offset)]
    if isinstance(node, yaml.MappingNode):
        return [
            Item(key.value, key.start_mark.line + offset, _nodes(value, offset), "key")
            for key, value in node.value
            if isinstance(key, yaml.ScalarNode)
        ]
    if node is None or not node.value:
        return []
    return [Item(node.value, node.start_mark.line + offset, tag=node.tag)]
