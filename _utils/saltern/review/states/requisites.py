"""Which states each requisite names, and whether they can be put in an order."""

import fnmatch
import graphlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from saltern.errors import suggestion
from saltern.review.states.chunks import Chunk, Key, Link
from saltern.review.states.form import Flaw
from saltern.review.states.sls import Name

_REACTING = ("watch", "listen", "onchanges")


class Requisites:
    """`within` gives, for each SLS, the names by which an `sls:` requisite reaches its states."""

    def __init__(self, chunks: Sequence[Chunk], within: Mapping[Name, Sequence[str]]) -> None:
        self._chunks = chunks
        self._named: dict[str, dict[str, list[Chunk]]] = defaultdict(lambda: defaultdict(list))
        for chunk in chunks:
            for name in {chunk.id, chunk.name}:
                self._named["id"][name].append(chunk)
                self._named[chunk.module][name].append(chunk)
            for name in within[chunk.sls]:
                self._named["sls"][name].append(chunk)

    def flaws(self, is_excused: Callable[[Link], bool]) -> Iterator[tuple[Name, Flaw]]:
        """`is_excused` says whether a requisite that names nothing here is sound all the same."""
        before: dict[Key, list[Key]] = defaultdict(list)
        for chunk, link, targets in self._links():
            if not (targets or _is_optional(link) or is_excused(link)):
                entry = link.target if link.is_bare else f"{link.module}: {link.target}"
                hint = suggestion(link.target, self._named[link.module])
                message = f"{link.how} names `{entry}`, which is not in the highstate.{hint}"
                yield chunk.sls, Flaw((chunk.id, link.how, link.target), message, "bad-requisite")
            for target in targets if not link.how.startswith(("use", "listen")) else ():
                is_first = link.how.endswith("_in") != link.how.startswith("prereq")
                earlier, later = (chunk, target) if is_first else (target, chunk)
                before[later.key].append(earlier.key)
        try:
            graphlib.TopologicalSorter(before).prepare()
        except graphlib.CycleError as error:
            ring = error.args[1][:0:-1]
            start = ring.index(min(ring, key=str))
            ring = [*ring[start:], *ring[: start + 1]]
            message = f"each state waits for the next: {' -> '.join(key[0] for key in ring)}"
            chunk = next(chunk for chunk in self._chunks if chunk.key == ring[0])
            yield chunk.sls, Flaw((chunk.id,), message, "cycle")

    def reacting_to(self, changed: Iterable[Key]) -> list[Chunk]:
        """The states that would restart or run because these change, directly or in a chain."""
        watchers = defaultdict(list)
        for chunk, link, targets in self._links():
            for target in targets if link.how.startswith(_REACTING) else ():
                watched, watcher = (chunk, target) if link.how.endswith("_in") else (target, chunk)
                watchers[watched.key].append(watcher)
        found: dict[Key, Chunk] = {}
        pending = list(changed)
        for key in pending:
            new = {each.key: each for each in watchers.get(key, ()) if each.key not in found}
            found |= new
            pending += new
        return list(found.values())

    def _links(self) -> Iterator[tuple[Chunk, Link, list[Chunk]]]:
        for chunk in self._chunks:
            for link in chunk.links:
                yield chunk, link, self._targets(link)

    def _targets(self, link: Link) -> list[Chunk]:
        named = self._named[link.module]
        if link.target in named:
            return named[link.target]
        if not link.how.endswith("_in"):
            return [chunk for name in fnmatch.filter(named, link.target) for chunk in named[name]]
        # For these Salt takes no glob, but the value of any argument.
        own = (chunk for chunk in self._chunks if chunk.module == link.module)
        return [chunk for chunk in own if link.target in chunk.low.values()]


def _is_optional(link: Link) -> bool:
    """Salt says nothing if these name no state."""
    is_loose = link.is_bare or link.module == "sls"
    is_reverse = link.how.endswith("_in")
    return (
        link.how.startswith("use")
        or (is_loose and is_reverse)
        or (link.is_bare and link.how == "listen")
    )
