"""The objects that templates and `#!py` files are given: `tower` and `inventory`."""

from typing import Any, Protocol

from saltern.pillar.layers import MERGE_LAST
from saltern.pillar.lookup import traverse
from saltern.pillar.tower import late_binding, merge

_MISSING = object()


class Engine(Protocol):
    """What the compile does on a template's behalf."""

    binds_around_references: bool

    def run(self, top: str) -> None: ...
    def with_literal_claims(self, text: str) -> str: ...
    def bound(self, value: Any) -> Any: ...
    def update(self, data: Any, strategy: str | None) -> None: ...
    def lookup(self, name: str, base: str | None, cwd: str | None) -> list[str]: ...
    def load_for_template(
        self, name: str, base: str | None, cwd: str | None, optional: bool
    ) -> None: ...


class Tower(dict[Any, Any]):
    """The pillar so far. In Jinja a public attribute hides a key of its name, so add none."""

    def __init__(self, data: dict[str, Any], minion_id: str, env: str, engine: Engine) -> None:
        super().__init__(data)
        self.minion_id, self.env, self._engine = minion_id, env, engine

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def get(
        self, key: Any, default: Any = None, require: bool = False, delimiter: str = ":"
    ) -> Any:
        """The value at `a:b:0`. With `require`, a missing key raises KeyError."""
        value = traverse(self, key, _MISSING, delimiter)
        if value is not _MISSING:
            return value
        if require:
            raise KeyError(f"Pillar key missing: {key}")
        return default

    def update(  # type: ignore[override]
        self, obj: Any, merge: bool = True, strategy: str = MERGE_LAST
    ) -> "Tower | None":
        """Merge into the pillar now. Without `merge`, replace top-level keys."""
        self._engine.update(obj if merge else dict(obj), strategy if merge else None)
        return self if merge else None

    def merge(self, tgt: Any, *objects: Any, strategy: str = MERGE_LAST) -> Any:
        """Merge mappings or lists into the first, and return it."""
        for layer in objects:
            if tgt is self:
                self._engine.update(layer, strategy)
            else:
                merge.into(tgt, layer, strategy)
        return tgt

    def format(self, obj: Any, /, *_: Any, **names: Any) -> Any:
        """A copy with `{a.b}` filled in, in every string value. Keywords win over the pillar."""
        if isinstance(obj, dict):
            return {key: self.format(value, **names) for key, value in obj.items()}
        if isinstance(obj, list):
            return [self.format(item, **names) for item in obj]
        if not isinstance(obj, str):
            return obj

        def find(name: str) -> Any:
            if name in names:
                return names[name]
            value = traverse(self, name, None, ".") if name else None
            if value is None:
                raise LookupError
            return self._engine.bound(value)

        text = self._engine.with_literal_claims(obj)
        bound = late_binding.bind(text, find, references=self._engine.binds_around_references)
        return obj if bound is text else bound

    def lookup(self, item: str, base: str | None = None, cwd: str | None = None) -> list[str]:
        """The files that a name stands for."""
        return self._engine.lookup(item, base, cwd)

    def load(
        self, item: str, base: str | None = None, cwd: str | None = None, optional: bool = False
    ) -> None:
        """Load the files that a name stands for, now."""
        self._engine.load_for_template(item, base, cwd, optional)

    def run(self, top: str) -> None:
        """Process another top file, now."""
        self._engine.run(top)


class Inventory:
    """Reads `inventory:<minion>:<key>`."""

    def __init__(self, tower: Tower) -> None:
        self._tower = tower

    def get(self, key: str, minion: str | None = None, require: bool = True, **options: Any) -> Any:
        owner = minion or self._tower.minion_id
        # No id holds this delimiter. With a colon, one could lead into another minion's entry.
        steps = ("inventory", str(owner), *key.split(options.pop("delimiter", ":")))
        value = self._tower.get("\0".join(steps), _MISSING, delimiter="\0")
        if value is _MISSING and require:
            raise KeyError(f"Pillar key missing: {key}")
        return options.get("default") if value is _MISSING else value
