"""Salt's YAML dialect, for tower and stack. Each call returns data that the caller owns."""

import marshal
import re
from typing import Any

import yaml
from salt.utils.yaml import SaltYamlSafeLoader

from saltern.pillar.errors import PillarError
from saltern.pillar.sources import limits
from saltern.pillar.sources.cache import Cache
from saltern.pillar.yaml import line_parser, parsing
from saltern.pillar.yaml.line_parser import TAGS, NotSimpleError, Tag

_DOCUMENT_START = re.compile(r"\A((?:(?:#.*)?\n)*)--- *$", re.MULTILINE)
_TOP_LEVEL_KEY = re.compile(r"\n(?=[A-Za-z])")
_PREAMBLE = re.compile(r"(?:(?:#[ -~]*)?\n)*(?:--- *\n*|#[ -~]*)?")

# Unmarshalling is the quickest way to a deep copy, and the bytes are small and cannot be changed.
_parsed: Cache[bytes] = Cache(20)
_tagged: Cache[list[Any]] = Cache(6)
_rendered_once: Cache[bool] = Cache(1)


class _TagLoader(SaltYamlSafeLoader):
    def construct_tag(self, node: yaml.Node) -> Tag:
        if isinstance(node, yaml.ScalarNode):
            return Tag(node.tag, node.value)
        if node.tag == "!include" and isinstance(node, yaml.MappingNode):
            return Tag(node.tag, self.construct_mapping(node, deep=True))
        problem = f"{node.tag} needs a path, not a {type(node).__name__[:-4].lower()}"
        raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


for _name in TAGS:
    _TagLoader.add_constructor(_name, _TagLoader.construct_tag)


def has_tags(text: str) -> bool:
    """Whether one of tower's tags may be in the text."""
    return "!" in text and any(name in text for name in TAGS)


def parse(text: str, path: str | None, *, rendered: bool = False) -> Any:
    """Parse Salt's YAML. What was `rendered` is often one minion's alone, and not worth keeping."""
    frozen = _parsed.get(text)
    if frozen is not None:
        return marshal.loads(frozen)
    data, costly = _parse_by_keys(text) if rendered else None, False
    if data is None:
        try:
            if has_tags(text):
                raise NotSimpleError
            data = _parse_simple(text)
        except NotSimpleError:
            data, costly = parsing.copy(parsing.load(text, path, SaltYamlSafeLoader)), True
    if rendered and not costly and not _rendered_once.get(hash(text)):
        _rendered_once.put(hash(text), True, 0)
    else:
        frozen = marshal.dumps(data)
        _parsed.put(text, frozen, len(text) + len(frozen))
    return data


def _parse_by_keys(text: str) -> dict[Any, Any] | None:
    """Parse each top-level key apart, so that those which all minions share are parsed once.

    Return None where that would not pay, or might not mean the same.
    """
    blocks = _TOP_LEVEL_KEY.split(text)
    if len(blocks) < 2 or not 200 * len(blocks) < len(text) < limits.VALUES:
        return None
    if not blocks[0][:1].isalpha() and not _PREAMBLE.fullmatch(blocks.pop(0)):
        return None
    # Aliases reach from block to block, and are counted against the limits as a whole.
    if "\n..." in text or "\n<<" in text or ("&" in text and "*" in text):
        return None
    data: dict[Any, Any] = {}
    for number, block in enumerate(blocks, 1):
        try:
            part = parse(block if number == len(blocks) else f"{block}\n", None, rendered=True)
        except PillarError:
            return None
        if not (isinstance(part, dict) and data.keys().isdisjoint(part)):
            return None
        data.update(part)
    return data


def parse_with_tags(text: str, path: str | None) -> Any:
    """Parse Salt's YAML, leaving a Tag for each of tower's. The caller must copy the result."""
    known = _tagged.get(text)
    if known is None:
        try:
            data = _parse_simple(text)
        except NotSimpleError:
            data = parsing.load(text, path, _TagLoader)
        known = _tagged.put(text, [data], 16 * len(text))
    return known[0]


def _parse_simple(text: str) -> Any:
    # Leave what could be past the limit on values to the loader that counts them.
    if len(text) > limits.VALUES:
        raise NotSimpleError
    if "---" in text:
        text = _DOCUMENT_START.sub(r"\1", text)
    return line_parser.parse(text)
