"""Where YAML silently changes what was typed. Jinja's output is not typed, and is left out."""

import re
from collections.abc import Iterator

from saltern.pillar.tracing.trace import Quirk
from saltern.pillar.yaml.surprises import surprises
from saltern.review.sources import outline

_OTHER_RENDERER = re.compile(r"#!(?!.*yaml)")
# Salt's states read the number 644 as the mode 0644.
_MODE = re.compile(r"mode['\"]?:")


def quirks(path: str, *, reclass: bool = False, state: bool = False) -> Iterator[Quirk]:
    source = outline.read(path)
    if not path.endswith((".sls", ".yml", ".yaml")) or _OTHER_RENDERER.match(source):
        return
    text = source if reclass else outline.without_jinja(source)
    # Without its Jinja one part may not be YAML, which must not hide the others.
    for offset, block in [(0, text)] if text == source else outline.blocks(text):
        for line, kind, message in surprises(block, reclass=reclass):
            is_mode = state and kind == "octal" and _MODE.search(block.split("\n", line)[line - 1])
            may_have_alias = kind == "anchor" and text != source and "*" in text
            if not (is_mode or may_have_alias):
                yield Quirk(kind, message, path, offset + line)
