"""The top file of the compile that is under way, which Salt does not show an external pillar."""

import inspect
import sys
from typing import Any

import salt.pillar

from saltern.compat.probes import mentions, probe


@probe("pillar top", "the pillar of a side branch cannot be checked, and is refused")
def top_is_visible() -> bool:
    return mentions(inspect.unwrap(salt.pillar.Pillar.compile_pillar), "top", "get_top")


def environments() -> list[Any]:
    """The keys of the rendered top file, as YAML read them."""
    top_is_visible.require()
    frame: Any = sys._getframe()
    while frame and not (frame.f_code.co_name == "compile_pillar" and "top" in frame.f_locals):
        frame = frame.f_back
    return list(frame.f_locals["top"]) if frame else []
