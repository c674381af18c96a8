"""What stack or reclass overwrites or removes, but Salt merges back from earlier pillars."""

import copy
import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import salt.utils.dictupdate

from saltern.pillar.errors import key_name
from saltern.pillar.tracing.trace import ABSENT, Quirk
from saltern.review.pillar_values import dig
from saltern.review.sources import outline
from saltern.review.sources.outline import Item

# These start from nothing, so their markers reach only their own data. Tower's reach it all.
SOURCES = ("stack", "gitstack", "reclass")

Names = tuple[str, ...]


def quirks(
    source: str, files: Iterable[str], earlier: Any, own: Any, opts: Mapping[str, Any]
) -> Iterator[Quirk]:
    """`own` is what the source made of these files, and `earlier` the pillar before it."""
    strategy = opts.get("pillar_source_merging_strategy") or "smart"
    lists = bool(opts.get("pillar_merge_lists"))
    for file in files:
        for key, line, removed in _markers(file, source == "reclass"):
            old, new = dig(earlier, key), dig(own, key)
            if old is ABSENT or new is ABSENT:
                continue
            sides = (copy.deepcopy({"": side} if key else side) for side in (old, new))
            merged = salt.utils.dictupdate.merge(*sides, strategy, opts["renderer"], lists)
            final = merged[""] if key else merged
            if removed and isinstance(new, dict):
                is_back = any(str(name) in removed for name in final.keys() - new.keys())
            else:
                is_back = final != new
            if is_back:
                message = (
                    f"{source} drops data from {key_name(key) or 'the top level'}, but Salt "
                    "merges back what an earlier pillar source has there"
                )
                yield Quirk("merged-back", message, file, line)


@functools.cache
def _markers(file: str, is_reclass: bool) -> list[tuple[Names, int, Names]]:
    """Each key that the file overwrites or removes from, the line, and the names it removes."""
    text = outline.read(file)
    if ("~" if is_reclass else "__") not in text:
        return []
    items = outline.parse(text)
    if is_reclass:
        items = [item for each in items if each.text == "parameters" for item in each.below]
    return list(_marked(items, (), is_reclass))


def _marked(items: list[Item], key: Names, is_reclass: bool) -> Iterator[tuple[Names, int, Names]]:
    for item in items:
        strategy = item.below[0].text if item.text == "__" and item.below else None
        if is_reclass and item.text.startswith("~") and item.tag == "key":
            yield (*key, item.text[1:]), item.line, ()
        elif strategy == "overwrite":
            yield key, item.line, ()
        elif strategy == "remove":
            yield key, item.line, tuple(each.text for each in items)
        else:
            yield from _marked(item.below, (*key, item.text), is_reclass)
