"""Whole nodes: parameters merged, references resolved and queries answered."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from saltern.pillar.errors import PillarError
from saltern.pillar.reclass import exports, origins
from saltern.pillar.reclass.definition import Definition
from saltern.pillar.reclass.lineage import Lineage
from saltern.pillar.reclass.merge import Layers, Marked, MergingResolver
from saltern.pillar.reclass.query import Own, Query
from saltern.pillar.reclass.storage import Storage
from saltern.pillar.references.resolver import Expression, Lazy, UnresolvedError, failure
from saltern.pillar.tracing.trace import Key, Trace

# How many of a node's errors one message lists.
MOST_ERRORS = 20


@dataclass(frozen=True)
class Node:
    """A finished node. Its data shares parts with the caches: copy it before any change."""

    name: str
    file: str | None
    environment: str
    classes: list[str]
    applications: list[str]
    parameters: dict[str, Any]
    exports: dict[str, Any]
    definitions: list[Definition]

    @property
    def pillar(self) -> dict[str, Any]:
        summary = {
            "nodename": self.name,
            "applications": self.applications,
            "classes": self.classes,
            "environment": self.environment,
        }
        return {**self.parameters, "__reclass__": summary}


class ReclassInventory:
    """One look at an inventory, for one compile or one command. Make a new one to see edits."""

    def __init__(self, storage: Storage, branch: str) -> None:
        self.storage, self.settings, self._branch = storage, storage.settings, branch

    @functools.cached_property
    def exports(self) -> exports.Exports:
        return exports.current(self.storage, self._branch)

    def node(
        self,
        name: str,
        environment: str | None = None,
        pillar: dict[str, Any] | None = None,
        trace: Trace | None = None,
    ) -> Node:
        """`environment` replaces the node's own, and `pillar` is a layer below all its files."""
        lineage = Lineage(self.storage, name, environment, pillar, trace)
        resolver = _NodeResolver(self, lineage, quiet=False)
        if trace and trace.keys:
            origins.record(trace, lineage, _NodeResolver(self, lineage, quiet=True))
        resolver.trace = trace
        parameters = self._resolve(resolver, lineage, resolver.root, ())
        resolver.trace = None  # Exports are not in the pillar.
        exported = self._resolve(resolver, lineage, lineage.exports(), ("exports",))
        classes, applications = list(lineage.classes), list(lineage.applications)
        file, environment, sources = lineage.node.file, lineage.environment, lineage.definitions
        return Node(name, file, environment, classes, applications, parameters, exported, sources)

    def _resolve(
        self, resolver: MergingResolver, lineage: Lineage, tree: dict[str, Any], key: Key
    ) -> dict[str, Any]:
        try:
            return resolver.resolve(tree, key)
        except PillarError as error:
            errors = [error]
        if self.settings.group_errors and isinstance(errors[0], UnresolvedError):
            errors = resolver.failures(tree, key, MOST_ERRORS + 1) or errors
        first, *others = map(lineage.explain, errors[:MOST_ERRORS])
        more = ["There are more errors."] if len(errors) > MOST_ERRORS else []
        cause = "\n".join([first.cause, *map(str, others), *more])
        raise PillarError(cause, first.file, first.line)


class _NodeResolver(MergingResolver):
    def __init__(self, inventory: ReclassInventory, lineage: Lineage, *, quiet: bool) -> None:
        super().__init__(lineage.parameters(), inventory.settings, lineage.name, quiet=quiet)
        self._inventory, self._environment = inventory, lineage.own_environment

    def answer(self, query: Query, source: Lazy, key: Key) -> Any:
        values = [
            self.finish(self.lookup(test.value.name, source, key), key)
            if isinstance(test.value, Own)
            else test.value
            for test in query.tests
        ]
        everywhere = query.all_environments or self._all_queries_everywhere
        environment = None if everywhere else self._environment
        try:
            return self._inventory.exports.answer(query, values, environment)
        except UnresolvedError as error:
            raise failure(error.cause, source, key) from None

    @functools.cached_property
    def _all_queries_everywhere(self) -> bool:
        """In kapicorp's reclass, one `+AllEnvs` widens every query of the node."""
        return self.settings.kapicorp and any(q.all_environments for q in _queries(self.root))


def _queries(value: Any) -> Iterator[Query]:
    if isinstance(value, Expression):
        yield from (part for part in value.parts if isinstance(part, Query))
    elif isinstance(value, Marked):
        yield from _queries(value.value)
    elif isinstance(value, Layers):
        for layer, _ in value.layers:
            yield from _queries(layer)
    elif isinstance(value, (dict, list)):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _queries(child)
