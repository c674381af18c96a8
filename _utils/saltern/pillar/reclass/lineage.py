"""The files that make up one node, in the order in which they merge."""

import logging
from typing import NamedTuple

from saltern.errors import suggestion
from saltern.pillar.errors import PillarError
from saltern.pillar.reclass.definition import Definition, parse_text
from saltern.pillar.reclass.merge import ClashError, Merger, MergingResolver, Tree, lines_of
from saltern.pillar.reclass.storage import Storage, UnknownNodeError
from saltern.pillar.references.resolver import UNFINISHED, MissingKeyError, OpenDict
from saltern.pillar.sources import limits
from saltern.pillar.tracing.trace import Miss, Quirk, Trace

log = logging.getLogger(__name__)

Chain = tuple[str, ...]
OrderedSet = dict[str, None]


class _Mention(NamedTuple):
    """A class name, at a position in the `classes` of its owner or in a class mapping."""

    written: str
    owner: Definition
    position: int = 0
    mapping: str = ""

    @property
    def line(self) -> int | None:
        return self.owner.line("classes", self.position)

    def error(self, cause: str) -> PillarError:
        where = f"class mapping {self.mapping!r}: " if self.mapping else ""
        return PillarError(where + cause, self.owner.file, self.line)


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
        pillar: Tree | None = None,
        trace: Trace | None = None,
        *,
        quiet: bool = False,
        sought: set[str] | None = None,
    ) -> None:
        self.name, self.settings = name, storage.settings
        self._storage, self._trace, self._quiet = storage, trace, quiet
        self.incoming = Definition(parameters=pillar) if pillar else None
        self.definitions: list[Definition] = [self.incoming] if self.incoming else []
        self.classes: OrderedSet = {}
        self.applications: OrderedSet = {}
        self.loaded: OrderedSet = {}
        self._sought = set() if sought is None else sought
        self._chains: dict[str | None, Chain] = {}
        self._merger = Merger(self.settings.notation)
        # For each scope of class names: where its merge has got to, and the result.
        self._scopes: dict[object, tuple[int, Tree]] = {}
        # How many definitions were there when the node's current class began.
        self._branch_start = 0
        try:
            self._walk(environment)
        except UnknownNodeError:
            raise
        except PillarError as error:
            raise self.explain(error) from None

    def parameters(self) -> Tree:
        """The parameters of the definitions so far, merged but not resolved."""
        return self._scope("all", 0, len(self.definitions))

    def exports(self) -> Tree:
        return self._merge({}, self.definitions, "exports")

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
        self._given = [Definition(parameters=self._automatic())] * settings.automatic_parameters
        if settings.scalar_parameters and not settings.kapicorp:
            early = self.node.parameters.get(settings.scalar_parameters, {})
            kind = OpenDict if isinstance(early, UNFINISHED) else dict
            parameters = kind({settings.scalar_parameters: early})
            self._given.append(Definition(self.node.file, parameters=parameters))

        mapped = settings.mapped_classes(subject)
        for name, mapping in mapped.items():
            self._branch_start = len(self.definitions)
            self._include(_Mention(name, Definition(), mapping=mapping), (), 0, self.applications)
        self.classes.update(dict.fromkeys(mapped))
        self.definitions += self._given
        if self._trace and self.node.file:
            with self._trace.loading(self.node.file, "node", self.name):
                self._descend(self.node, self.name, (), self.applications)
        else:
            self._descend(self.node, self.name, (), self.applications)

    def _automatic(self) -> Tree:
        parts = self.name.split(".")
        name: Tree = {"full": self.name, "short": parts[0]}
        if self.settings.kapicorp:
            name.update(short=parts[-1], path="/".join(parts), parts=parts)
        return {"_reclass_": {"name": name, "environment": self.environment}}

    def _descend(self, own: Definition, name: str, chain: Chain, applications: OrderedSet) -> None:
        """Add a node or a class after its classes."""
        start = len(self.definitions) if chain else 0
        parents: OrderedSet = {}
        for index, written in enumerate(own.classes):
            parent = self._absolute(written, name, own) if written[0] == "." else written
            if not chain:
                self._branch_start = len(self.definitions)
            self._include(_Mention(parent, own, index), chain, start, applications)
            parents[parent] = None
        self.classes.update(parents)
        if self._trace:
            self._note_quirks(self._trace, own, chain, applications)
        for removed in own.removed_applications:
            applications.pop(removed, None)
        for added in own.applications:
            applications[added] = None
        self.definitions.append(own)

    def _include(self, mention: _Mention, chain: Chain, start: int, present: OrderedSet) -> None:
        """Load a class, and add its applications to those that are `present`."""
        name = mention.written
        if self.settings.reference_sentinels[0] in name:
            name = self._resolve_name(mention, start)
        if name in self.loaded:
            return
        if name in chain:
            cycle = " -> ".join((*chain[chain.index(name) :], name))
            raise mention.error(f"classes include each other: {cycle}")
        if len(chain) >= limits.INCLUDE_DEPTH:
            raise mention.error(f"classes inherit deeper than {limits.INCLUDE_DEPTH} levels")
        if len(self.definitions) >= limits.FILES:
            raise mention.error(f"the node has more than {limits.FILES:,} classes")
        chain = (*chain, name)
        definition = self._find(name, chain)
        if definition is None:
            self._absent(name, mention)
            return
        if not self.node.file and (mention.mapping or name != mention.written):
            self._keep_id_whole(name, mention)
        # In salt-formulas' reclass, `~x` in a class reaches only that class's own ancestors.
        inherited = present if self.settings.kapicorp else {}
        if self._trace and definition.file:
            why, detail = ("mapping", mention.mapping) if mention.mapping else ("class", name)
            with self._trace.loading(definition.file, why, detail, mention.line):
                self._descend(definition, name, chain, inherited)
        else:
            self._descend(definition, name, chain, inherited)
        if inherited is not present:
            present.update(inherited)
        self.loaded[name] = None

    def _find(self, name: str, chain: Chain) -> Definition | None:
        self._sought.add(name)
        try:
            definition = self._storage.find_class(name)
        except PillarError as error:
            self._chains[error.file] = chain
            raise
        if definition:
            self._chains[definition.file] = chain
        return definition

    def _keep_id_whole(self, name: str, mention: _Mention) -> None:
        """With `host.<id>`, the minion `db1.secrets` must not get host/db1/secrets.yml."""
        if self.name in name and self.name not in (self._storage.classes.find(name) or ""):
            raise mention.error(
                "the dots in the id of a minion without a node file do not lead into folders. "
                "Give it a node file, or put the whole id into the name of its class file"
            )

    def _absent(self, name: str, mention: _Mention) -> None:
        written, file = mention.written, mention.owner.file
        if " " in written or "/" in written:
            cause = f"class {written!r} has a space or a '/' in its name. Write a.b for a/b.yml"
            raise mention.error(cause)
        ignored = self.settings.may_be_absent(name)
        # What the references in a name gave may be a secret, so it is shown as it was written.
        if self._trace and file:
            self._trace.misses.append(Miss(written, file, mention.line, ignored, name != written))
        if not ignored:
            classes = self._storage.classes
            advice = suggestion(name, classes.paths())
            raise mention.error(f"class {written!r} has no file below {classes.root}.{advice}")
        if self.settings.ignore_class_notfound_warning and not self._quiet:
            log.warning("class %r has no file, and is skipped for node %r", written, self.name)

    def _absolute(self, relative: str, name: str, definition: Definition) -> str:
        """Each leading dot drops one part of the name of the class that is being read."""
        rest = relative.lstrip(".")
        parts, dots = name.split("."), len(relative) - len(rest)
        usual = ".".join((*parts[:-dots], rest))
        if not (definition.file or "").endswith(("/init.yml", "/init.yaml")):
            return usual
        # reclass's manual has `.d` in c/init.yml mean c.d, while its code has it mean d.
        beside = ".".join((*[*parts, "init"][:-dots], rest))
        self._sought.update((usual, beside))
        find = self._storage.classes.find
        if self._trace and definition.file and usual != beside and find(usual) and find(beside):
            message = f"{relative} means the class {usual}, although {beside} exists"
            line = definition.line("classes", definition.classes.index(relative))
            self._trace.quirks.append(Quirk("relative class", message, definition.file, line))
        return beside if not find(usual) and find(beside) else usual

    def _resolve_name(self, mention: _Mention, start: int) -> str:
        """Resolve the references in a class name from the parameters that precede it."""
        key = ("class_mappings",) if mention.mapping else ("classes", mention.position)
        expression = parse_text(mention.written, mention.owner.file, key, self.settings.notation)
        # Each scope is tried in turn: salt-formulas' reclass looks at the ancestors of the class
        # first, then at what the node's earlier classes gave. Mapped classes precede `_reclass_`.
        end = len(self.definitions)
        scopes: list[tuple[object, int, int]] = [("all", 0, end), ("given", 0, end)]
        if start and not self.settings.kapicorp:
            scopes.insert(0, ("earlier", 0, self._branch_start))
            if start < end:
                scopes.insert(0, (start, start, end))
        for scope in scopes:
            resolver = MergingResolver(self._scope(*scope), self.settings, self.name, quiet=True)
            try:
                value = resolver.resolve(expression, key)
            except MissingKeyError as error:
                missing = error
                continue
            if isinstance(value, (dict, list)):
                raise mention.error(f"class {mention.written!r} resolves to a mapping or a list")
            return str(value)
        cause = f"{missing.cause} A class name sees only the parameters of the classes before it."
        raise PillarError(cause, missing.file, missing.line)

    def _scope(self, label: object, start: int, end: int) -> Tree:
        """The parameters of a run of definitions. A later call for it merges only the rest."""
        below = self._given if label == "given" and label not in self._scopes else []
        start, merged = self._scopes.get(label, (start, {}))
        merged = self._merge(merged, below + self.definitions[start:end], "parameters")
        self._scopes[label] = end, merged
        return merged

    def _merge(self, merged: Tree, definitions: list[Definition], section: str) -> Tree:
        for definition in definitions:
            if layer := getattr(definition, section):
                merged = self._merger.merge(merged, layer, definition.file, (section,))
        return merged

    def _earlier_layer(self, error: ClashError) -> str:
        found = ""
        for definition in self.definitions:
            if definition.file == error.file:
                break
            if line := lines_of(definition.file, self.settings.notation).get(error.key):
                found = f" The earlier value is at {definition.file}:{line}."
        return found

    def _note_quirks(self, trace: Trace, own: Definition, chain: Chain, kept: OrderedSet) -> None:
        def note(kind: str, message: str, key: str) -> None:
            trace.quirks.append(Quirk(kind, message, own.file or "", own.line(key)))

        if chain and own.environment:
            note("class environment", "environment has no effect in a class", "environment")
        for line in own.ignored_lines:
            message = "reclass ignores this key. Pillar data belongs under parameters"
            trace.quirks.append(Quirk("ignored key", message, own.file or "", line))
        for name in own.removed_applications:
            if name not in kept and name in self.applications:
                message = f"~{name} removes nothing: it reaches only this class's own ancestors"
                note("kept application", message, "applications")
