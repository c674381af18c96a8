"""Where the YAML of a reclass file means something other than it would in an SLS."""

import re
from collections.abc import Iterator

import yaml

from saltern.pillar import PillarError
from saltern.pillar.tracing.trace import Quirk
from saltern.pillar.yaml import parsing
from saltern.review.sources import outline

_OCTAL = re.compile(r"0[0-7]{2,}")


def quirks(path: str) -> Iterator[Quirk]:
    text = outline.read(path)
    try:
        parsing.check_limits(text, path)
        pending = [yaml.compose(text, parsing.SafeLoader)]
    except (yaml.YAMLError, PillarError):  # The compile reports it.
        return
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if (name := str(key.value)) in seen and name != "<<":
                    message = f"the key {name} stands twice, and only this one counts"
                    yield Quirk("repeated key", message, path, key.start_mark.line + 1)
                seen.add(name)
                pending.append(value)
        elif isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif node and node.tag.endswith(":int") and _OCTAL.fullmatch(node.value):
            message = "a number with a leading zero is octal, so 0644 is 420: put it in quotes"
            yield Quirk("octal", message, path, node.start_mark.line + 1)
