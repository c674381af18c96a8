"""Salt's YAML dialect, for tower and stack. Each call returns data that the caller owns."""

from __future__ import annotations

import marshal
import re
from typing import Any

import yaml
from salt.utils.yaml import SaltYamlSafeLoader

from saltern.pillar.sources import limits
from saltern.pillar.sources.cache import Cache
from saltern.pillar.yaml import line_parser, parsing
from saltern.pillar.yaml.line_parser import TAGS, NotSimpleError, Tag

_DOCUMENT_START = re.compile(r"\A((?:(?:#.*)?\n)*)--- *$", re.MULTILINE)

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
    try:
        if has_tags(text):
            raise NotSimpleError
        data, costly = _parse_simple(text), False
    except NotSimpleError:
        data, costly = parsing.copy(parsing.load(text, path, SaltYamlSafeLoader)), True
    if rendered and not costly and not _rendered_once.get(hash(text)):
        _rendered_once.put(hash(text), True, 0)
    else:
        frozen = marshal.dumps(data)
        _parsed.put(text, frozen, len(text) + len(frozen))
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
    if len(text) > limits.VALUES and 3 * sum(map(text.count, "\n,[{")) > limits.VALUES:
        raise NotSimpleError
    if "---" in text:
        text = _DOCUMENT_START.sub(r"\1", text)
    return line_parser.parse(text)
