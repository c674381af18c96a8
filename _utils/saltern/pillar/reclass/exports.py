"""The exports of every node, kept between compiles so that a query merges only changed nodes."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from saltern.pillar.errors import PillarError, key_name
from saltern.pillar.reclass.lineage import Lineage
from saltern.pillar.reclass.merge import MergingResolver
from saltern.pillar.reclass.query import Path, Query
from saltern.pillar.reclass.settings import Settings
from saltern.pillar.reclass.storage import Storage
from saltern.pillar.references.resolver import UNFINISHED, OpenDict, OpenList, UnresolvedError
from saltern.pillar.sources import files
from saltern.pillar.sources.cache import MEGABYTE, Cache
from saltern.pillar.tracing.trace import ABSENT, Key

# Nodes with the same classes keep one set of their names.
_Shared = dict[frozenset[str], frozenset[str]]


class _Record(NamedTuple):
    """What one node exports, and what that was worked out from.

    An export that failed is its error, and a node that failed has an error for `exports`.
    `environment` is None if the node's own file is unreadable.
    """

    path: str
    stamp: files.Stamp | None
    fingerprint: int
    classes: frozenset[str]
    environment: str | None
    exports: Any
    sound: bool


class _Column:
    """One export, by node. A test for equality costs what it finds, not a look at every node."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values

    def passes(self, name: str, value: Any, equal: bool) -> bool:
        return name in self.values and (self.values[name] == value) == equal

    def holders(self, value: Any) -> list[str]:
        candidates = self._by_value.get(_scalar(value), ())
        return [name for name in candidates if self.values[name] == value]

    @functools.cached_property
    def _by_value(self) -> dict[Any, list[str]]:
        names = defaultdict(list)
        for name, value in self.values.items():
            names[_scalar(value)].append(name)
        return names


def _scalar(value: Any) -> Any:
    return value if isinstance(value, (str, int, float)) else None


@dataclass(frozen=True)
class Exports:
    """One state of the inventory. It never changes, so the threads of a worker may share it."""

    settings: Settings
    records: dict[str, _Record]
    classes: dict[str, int | None]
    _columns: dict[tuple[Any, ...], _Column] = field(default_factory=dict)

    def answer(self, query: Query, values: Sequence[Any], environment: str | None) -> Any:
        """`values` are what the tests compare with. No `environment` means all of them."""
        lenient = query.ignore_errors or self.settings.inventory_ignore_failed_render

        def column(path: Path) -> _Column:
            key = path, environment, lenient
            if key not in self._columns:
                self._columns[key] = _Column(self._column(*key))
            return self._columns[key]

        chosen: set[str] = set()
        for test, value in zip(query.tests, values, strict=True):
            tested = column(test.export)
            if not test.alternative:
                chosen = {name for name in chosen if tested.passes(name, value, test.equal)}
            elif test.equal:
                chosen.update(tested.holders(value))
            else:
                chosen.update(name for name in tested.values if tested.passes(name, value, False))
        names = sorted(chosen, key=self._places.__getitem__)
        if query.export is None:
            return names
        exported = column(query.export).values
        return {n: exported[n] for n in names if n in exported} if query.tests else exported

    @functools.cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.records)}

    def _column(self, path: Path, environment: str | None, lenient: bool) -> dict[str, Any]:
        column = {}
        for name, record in self.records.items():
            value = record.exports
            if environment and record.environment not in (environment, None):
                continue
            if isinstance(value, PillarError):
                if self.settings.inventory_ignore_failed_node:
                    continue
                raise _failed(path, value, "Set inventory_ignore_failed_node to skip that node.")
            for step in path:
                if not isinstance(value, PillarError):
                    value = value.get(step, ABSENT) if isinstance(value, dict) else ABSENT
            if not record.sound:
                value = _without_failures(value, path, lenient)
            if value is not ABSENT:
                column[name] = value
        return column


_latest: Cache[Exports] = Cache(12)


def current(storage: Storage, label: str) -> Exports:
    """The exports as the files have them now. Successive checkouts of a branch share a `label`."""
    key = storage.settings, label
    known = _latest.get(key) or Exports(storage.settings, {}, {})
    classes = {name: _fingerprint(storage, name) for name in known.classes}
    changed = {name for name in classes if classes[name] != known.classes[name]}
    paths, root = storage.nodes.paths(), storage.nodes.root
    records: dict[str, _Record] = {}
    shared: _Shared = {}
    same = not changed and len(paths) == len(known.records)
    for name in storage.node_names():
        record, file = known.records.get(name), f"{root}/{paths[name]}"
        stamp = files.settled_stamp(file)
        if record and (record.path != paths[name] or not changed.isdisjoint(record.classes)):
            record = None
        if record and (stamp is None or stamp != record.stamp):
            # An error names its file, which is another one in a new checkout.
            reusable = record.sound and record.fingerprint == _text_fingerprint(file)
            record, same = record._replace(stamp=stamp) if reusable else None, False
        if record is None:
            record, same = _examine(storage, name, paths[name], stamp, shared), False
            classes.update((each, _fingerprint(storage, each)) for each in record.classes)
        records[name] = record
    if same:
        return known
    # However large, it is kept: without it, every compile merges every node.
    size = min(1500 * len(records), 3 * MEGABYTE)
    return _latest.put(key, Exports(storage.settings, records, classes), size)


def _examine(
    storage: Storage, name: str, path: str, stamp: files.Stamp | None, shared: _Shared
) -> _Record:
    environment, fingerprint = None, 0
    sought: set[str] = set()
    failures: list[PillarError] = []
    try:
        node = storage.node(name)[0]
        environment = node.environment or storage.settings.default_environment
        fingerprint = node.fingerprint
        lineage = Lineage(storage, name, quiet=True, sought=sought)
        exports: Any = lineage.exports()
        if isinstance(exports, UNFINISHED):
            resolver = MergingResolver(lineage.parameters(), storage.settings, name, quiet=True)
            exports = _salvage(exports, ("exports",), resolver, lineage, failures)
    except PillarError as error:
        exports = _kept(error, failures)
    classes = shared.setdefault(frozenset(sought), frozenset(sought))
    return _Record(path, stamp, fingerprint, classes, environment, exports, sound=not failures)


def _kept(error: PillarError, failures: list[PillarError]) -> PillarError:
    """A copy without the traceback, whose frames would keep a whole node in memory."""
    failures.append(PillarError(error.cause, error.file, error.line))
    return failures[-1]


def _salvage(
    value: Any, key: Key, resolver: MergingResolver, lineage: Lineage, failures: list[PillarError]
) -> Any:
    """Resolve each export by itself: one that fails matters only to the queries that read it."""
    if isinstance(value, OpenDict):
        return {k: _salvage(v, (*key, k), resolver, lineage, failures) for k, v in value.items()}
    if isinstance(value, OpenList):
        return [_salvage(v, (*key, k), resolver, lineage, failures) for k, v in enumerate(value)]
    try:
        return resolver.resolve(value, key)
    except PillarError as error:
        return _kept(lineage.explain(error), failures)


def _without_failures(value: Any, path: Path, lenient: bool) -> Any:
    if isinstance(value, PillarError):
        if lenient:
            return ABSENT
        raise _failed(path, value, "Start the query with +IgnoreErrors to skip that export.")
    if isinstance(value, dict):
        pairs = ((name, _without_failures(item, path, lenient)) for name, item in value.items())
        return {name: item for name, item in pairs if item is not ABSENT}
    if isinstance(value, list):
        items = (_without_failures(item, path, lenient) for item in value)
        return [item for item in items if item is not ABSENT]
    return value


def _failed(path: Path, error: PillarError, remedy: str) -> UnresolvedError:
    return UnresolvedError(f"queries exports:{key_name(path)}, which fails: {error} {remedy}")


def _fingerprint(storage: Storage, name: str) -> int | None:
    try:
        definition = storage.find_class(name)
    except PillarError as error:
        return hash(str(error))
    return definition.fingerprint if definition else None


def _text_fingerprint(file: str) -> int:
    try:
        return hash(files.read(file))
    except PillarError:
        return -1  # No text has this hash.
