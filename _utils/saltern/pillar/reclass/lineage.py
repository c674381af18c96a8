"""The files that make up one node, in the order in which they merge."""

import logging
from collections.abc import Iterable
from typing import Any

from saltern.errors import suggestion
from saltern.pillar.errors import PillarError
from saltern.pillar.reclass.entity import SECTIONS, Entity, parse_text
from saltern.pillar.reclass.errors import UnknownNodeError
from saltern.pillar.reclass.mappings import mapped_classes
from saltern.pillar.reclass.merge import ClashError, MergingResolver, lines_of, merge
from saltern.pillar.reclass.storage import Storage
from saltern.pillar.references.resolver import UNFINISHED, MissingKeyError, OpenDict
from saltern.pillar.sources import limits
from saltern.pillar.tracing.trace import Miss, Quirk, Trace

log = logging.getLogger(__name__)

Chain = tuple[str, ...]
OrderedSet = dict[str, None]


class Lineage:
    """A node's classes and applications, which are known without merging its parameters.

    `classes` is the list that reclass reports. `loaded` has the classes that were found, with the
    references in their names resolved. `sought` is filled with every class name that the outcome
    depends on, even if that is an error.
    """

    def __init__(
        self,
        storage: Storage,
        name: str,
        environment: str | None = None,
        pillar: dict[str, Any] | None = None,
        trace: Trace | None = None,
        *,
        quiet: bool = False,
        sought: set[str] | None = None,
    ) -> None:
        self.name, self.settings = name, storage.settings
        self._storage, self._trace, self._quiet = storage, trace, quiet
        self.incoming = Entity(parameters=pillar) if pillar else None
        self.entities: list[Entity] = [self.incoming] if self.incoming else []
        self.classes: OrderedSet = {}
        self.applications: OrderedSet = {}
        self.loaded: OrderedSet = {}
        self._sought = set() if sought is None else sought
        self._chains: dict[str | None, Chain] = {}
        self._merged: tuple[int, dict[str, Any]] = 0, {}
        # How many entities were there when the node's current class began.
        self._branch_start = 0
        try:
            self._walk(environment)
        except UnknownNodeError:
            raise
        except PillarError as error:
            raise self.explain(error) from None

    def parameters(self) -> dict[str, Any]:
        """The parameters of the entities so far, merged but not resolved."""
        count, merged = self._merged
        merged = self._merge(merged, self.entities[count:], "parameters")
        self._merged = len(self.entities), merged
        return merged

    def exports(self) -> dict[str, Any]:
        return self._merge({}, self.entities, "exports")

    def explain(self, error: PillarError) -> PillarError:
        """The error, with the node and the classes that led to its file."""
        cause = error.cause if error.cause[-1] in ".?" else f"{error.cause}."
        if isinstance(error, ClashError):
            cause += self._earlier_layer(error)
        route = " -> ".join(self._chains.get(error.file, ()))
        where = f"node {self.name}, through {route}" if route else f"node {self.name}"
        return type(error)(f"{cause} ({where})", error.file, error.line)

    def _walk(self, environment: str | None) -> None:
        settings = self.settings
        self.node, subject = self._storage.node(self.name)
        self.own_environment = self.node.environment or settings.default_environment
        self.environment = environment or self.own_environment
        self._given = [Entity(parameters=self._automatic())] * settings.automatic_parameters
        if settings.scalar_parameters and not settings.kapicorp:
            early = self.node.parameters.get(settings.scalar_parameters, {})
            kind = OpenDict if isinstance(early, UNFINISHED) else dict
            parameters = kind({settings.scalar_parameters: early})
            self._given.append(Entity(self.node.file, parameters=parameters))

        mapped = mapped_classes(settings.class_mappings, subject)
        for name, mapping in mapped.items():
            self._branch_start = len(self.entities)
            self._include(name, Entity(), mapping, (), 0, self.applications)
        self.classes.update(dict.fromkeys(mapped))
        self.entities += self._given
        if self._trace and self.node.file:
            with self._trace.loading(self.node.file, "node", self.name):
                self._descend(self.node, self.name, (), self.applications)
        else:
            self._descend(self.node, self.name, (), self.applications)

    def _automatic(self) -> dict[str, Any]:
        parts = self.name.split(".")
        name: dict[str, Any] = {"full": self.name, "short": parts[0]}
        if self.settings.kapicorp:
            name.update(short=parts[-1], path="/".join(parts), parts=parts)
        return {"_reclass_": {"name": name, "environment": self.environment}}

    def _descend(self, entity: Entity, name: str, chain: Chain, applications: OrderedSet) -> None:
        """Add the entity after its classes."""
        start = len(self.entities) if chain else 0
        if entity.classes:
            parents = []
            for index, parent in enumerate(entity.classes):
                parents.append(self._absolute(parent, name, entity) if parent[0] == "." else parent)
                if not chain:
                    self._branch_start = len(self.entities)
                self._include(parents[-1], entity, index, chain, start, applications)
            self.classes.update(dict.fromkeys(parents))
        if self._trace:
            self._note_quirks(self._trace, entity, chain, applications)
        for removed in entity.removed_applications:
            applications.pop(removed, None)
        for added in entity.applications:
            applications[added] = None
        self.entities.append(entity)

    def _include(
        self,
        written: str,
        owner: Entity,
        place: int | str,
        chain: Chain,
        start: int,
        applications: OrderedSet,
    ) -> None:
        """Load a class. `place` is its index in the owner's list, or the mapping that gave it."""
        name = written
        if self.settings.reference_sentinels[0] in written:
            name = self._resolve_name(written, owner, place, start)
        if name in self.loaded:
            return
        if name in chain:
            cycle = " -> ".join((*chain[chain.index(name) :], name))
            raise _error(f"classes include each other: {cycle}", owner, place)
        if len(chain) >= limits.INCLUDE_DEPTH:
            raise _error(f"classes inherit deeper than {limits.INCLUDE_DEPTH} levels", owner, place)
        if len(self.entities) >= limits.FILES:
            raise _error(f"the node has more than {limits.FILES:,} classes", owner, place)
        chain = (*chain, name)
        entity = self._find(name, chain)
        if entity is None:
            self._absent(name, written, owner, place)
            return
        # In salt-formulas' reclass, `~x` in a class reaches only that class's own ancestors.
        inherited = applications if self.settings.kapicorp else {}
        if self._trace and entity.file:
            why, detail = ("class", name) if isinstance(place, int) else ("mapping", place)
            with self._trace.loading(entity.file, why, detail, owner.line("classes", place)):
                self._descend(entity, name, chain, inherited)
        else:
            self._descend(entity, name, chain, inherited)
        if inherited is not applications:
            applications.update(inherited)
        self.loaded[name] = None

    def _find(self, name: str, chain: Chain) -> Entity | None:
        self._sought.add(name)
        try:
            entity = self._storage.find_class(name)
        except PillarError as error:
            self._chains[error.file] = chain
            raise
        if entity:
            self._chains[entity.file] = chain
        return entity

    def _absent(self, name: str, written: str, owner: Entity, place: int | str) -> None:
        if " " in written or "/" in written:
            cause = f"class {written!r} has a space or a '/' in its name. Write a.b for a/b.yml"
            raise _error(cause, owner, place)
        ignored = self.settings.may_be_absent(name)
        shown = repr(name) if name == written else f"{written!r}, here {name!r},"
        if self._trace and owner.file:
            line = owner.line("classes", place)
            self._trace.misses.append(Miss(name, owner.file, line, ignored, name != written))
        if not ignored:
            classes = self._storage.classes
            advice = suggestion(name, classes.paths())
            raise _error(f"class {shown} has no file below {classes.root}.{advice}", owner, place)
        if self.settings.ignore_class_notfound_warning and not self._quiet:
            log.warning("class %s has no file, and is skipped for node %s", shown, self.name)

    def _absolute(self, relative: str, name: str, entity: Entity) -> str:
        """Each leading dot drops one part of the name of the class that is being read."""
        rest = relative.lstrip(".")
        parts, dots = name.split("."), len(relative) - len(rest)
        usual = ".".join((*parts[:-dots], rest))
        if not (entity.file or "").endswith(("/init.yml", "/init.yaml")):
            return usual
        # reclass's manual has `.d` in c/init.yml mean c.d, while its code has it mean d.
        beside = ".".join((*[*parts, "init"][:-dots], rest))
        self._sought.update((usual, beside))
        find = self._storage.classes.find
        if self._trace and entity.file and usual != beside and find(usual) and find(beside):
            message = f"{relative} means the class {usual}, although {beside} exists"
            line = entity.line("classes", entity.classes.index(relative))
            self._trace.quirks.append(Quirk("relative class", message, entity.file, line))
        return beside if not find(usual) and find(beside) else usual

    def _resolve_name(self, written: str, owner: Entity, place: int | str, start: int) -> str:
        """Resolve the references in a class name from the parameters that precede it."""
        key = ("classes", place) if isinstance(place, int) else ("class_mappings",)
        expression = parse_text(written, owner.file, key, self.settings.notation)
        # Each scope is tried in turn: salt-formulas' reclass looks at the ancestors of the class
        # first, then at what the node's earlier classes gave. Mapped classes precede `_reclass_`.
        scopes = [self.entities, self._given + self.entities]
        if start and not self.settings.kapicorp:
            scopes[:0] = self.entities[start:], self.entities[: self._branch_start]
        for scope in scopes:
            whole = scope is self.entities
            parameters = self.parameters() if whole else self._merge({}, scope, "parameters")
            resolver = MergingResolver(parameters, self.settings, quiet=True)
            try:
                value = resolver.resolve(expression, key)
            except MissingKeyError as error:
                missing = error
                continue
            if isinstance(value, (dict, list)):
                raise _error(f"class {written!r} resolves to a mapping or a list", owner, place)
            return str(value)
        cause = f"{missing.cause} A class name sees only the parameters of the classes before it."
        raise PillarError(cause, missing.file, missing.line)

    def _merge(
        self, merged: dict[str, Any], entities: Iterable[Entity], section: str
    ) -> dict[str, Any]:
        notation, key = self.settings.notation, (section,)
        for entity in entities:
            if layer := getattr(entity, section):
                merged = merge(merged, layer, entity.file, key, notation)
        return merged

    def _earlier_layer(self, error: ClashError) -> str:
        found = ""
        for entity in self.entities:
            if entity.file == error.file:
                break
            if line := lines_of(entity.file, self.settings.notation).get(error.key):
                found = f" The earlier value is at {entity.file}:{line}."
        return found

    def _note_quirks(self, trace: Trace, entity: Entity, chain: Chain, present: OrderedSet) -> None:
        def note(kind: str, message: str, key: str) -> None:
            trace.quirks.append(Quirk(kind, message, entity.file or "", entity.line(key)))

        if chain and entity.environment:
            note("class environment", "environment has no effect in a class", "environment")
        for key in entity.other_keys:
            if advice := suggestion(key, SECTIONS):
                note("ignored key", f"the key {key} is ignored.{advice}", key)
        for name in entity.removed_applications:
            if name not in present and name in self.applications:
                message = f"~{name} removes nothing: it reaches only this class's own ancestors"
                note("kept application", message, "applications")


def _error(cause: str, owner: Entity, place: int | str) -> PillarError:
    if isinstance(place, str):
        return PillarError(f"class mapping {place!r}: {cause}")
    return PillarError(cause, owner.file, owner.line("classes", place))
