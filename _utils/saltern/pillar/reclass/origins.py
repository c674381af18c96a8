"""What each file of a node did to each key, for the origin trace."""

from typing import Any

from saltern.pillar.errors import PillarError
from saltern.pillar.reclass.lineage import Lineage
from saltern.pillar.reclass.merge import Borrowed, Layers, Marked, Merger, MergingResolver, lines_of
from saltern.pillar.references.resolver import Expression
from saltern.pillar.tracing.trace import ABSENT, Action, Key, Touch, Trace
from saltern.pillar.yaml import parsing

# What stands for a file in the touches of `_reclass_`.
AUTOMATIC = "<reclass>"


def record(trace: Trace, lineage: Lineage, resolver: MergingResolver) -> None:
    """Replay the merge. The resolver tells whether a reference merges or replaces."""
    notation = lineage.settings.notation
    merged: dict[str, Any] = {}
    for definition in lineage.definitions:
        if definition is not lineage.incoming:
            lines = lines_of(definition.file, notation)
            replay = _Replay(trace, resolver, definition.file or AUTOMATIC, lines)
            replay.mapping(merged, definition.parameters, ())
        # A new merger each time changes nothing that the resolver has already seen.
        merged = Merger(notation).merge(
            merged, definition.parameters, definition.file, ("parameters",)
        )


class _Replay:
    def __init__(
        self, trace: Trace, resolver: MergingResolver, file: str, lines: parsing.Lines
    ) -> None:
        self._trace, self._resolver, self._file, self._lines = trace, resolver, file, lines

    def mapping(self, old: dict[str, Any], new: dict[str, Any], key: Key) -> None:
        for name, value in new.items():
            self._value(old.get(name, ABSENT), value, (*key, name))

    def _value(self, old: Any, new: Any, key: Key) -> None:
        before, after = self._outermost(old, key), self._outermost(new, key)
        strategy = "merge"
        if isinstance(new, Marked):
            strategy = "overwrite" if new.overrides else "constant"
        action: Action = "replace"
        if old is ABSENT:
            action = "set"
        elif _is_constant(old):
            action = "keep"
        elif strategy != "overwrite" and isinstance(before, dict) and isinstance(after, dict):
            action = "merge"
        elif strategy != "overwrite" and isinstance(before, list) and isinstance(after, list):
            action = "extend"
        line = parsing.line_of(self._lines, ("parameters", *key))
        previous, value = self._snapshot(old, key), self._snapshot(new, key)
        self._trace.touches.append(Touch(key, self._file, line, strategy, action, previous, value))
        if action == "merge":
            self.mapping(before, after, key)

    def _outermost(self, value: Any, key: Key) -> Any:
        try:
            return self._resolver.force(value, key)
        except PillarError:
            return ABSENT

    def _snapshot(self, value: Any, key: Key) -> Any:
        """Plain data, with references as the files spell them."""
        if isinstance(value, Expression):
            return value.text
        if isinstance(value, (Marked, Borrowed)):
            return self._snapshot(value.value, key)
        if isinstance(value, Layers):
            return self._folded(value, key)
        if isinstance(value, dict):
            return {name: self._snapshot(child, (*key, name)) for name, child in value.items()}
        if isinstance(value, list):
            return [self._snapshot(child, (*key, n)) for n, child in enumerate(value)]
        return value

    def _folded(self, layers: Layers, key: Key) -> Any:
        if isinstance(self._outermost(layers, key), (dict, list)):
            try:
                return parsing.copy(self._resolver.resolve(layers, key))
            except PillarError:
                pass
        return self._snapshot(layers.layers[-1][0], key)


def _is_constant(value: Any) -> bool:
    layers = [layer for layer, _ in value.layers] if isinstance(value, Layers) else [value]
    return any(isinstance(layer, Marked) and layer.constant for layer in layers)
