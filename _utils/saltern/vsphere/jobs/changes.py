"""A change that is planned first, so that a function, a state and `test=True` share one logic."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from salt.utils.dictupdate import merge_recurse

from saltern.errors import SalternError

# Something that a state brings about and a later one needs, such as ("off", "vm-42").
Effect = tuple[str, ...]


class NeedsEarlierState(SalternError):
    """A failure that earlier states would have averted, by having all of these effects."""

    def __init__(self, message: str, *awaits: Effect):
        super().__init__(message)
        self.awaits = set(awaits)


@dataclass(frozen=True)
class Change:
    old: Mapping[str, Any]
    new: Mapping[str, Any]
    make: Callable[[], object]
    effects: tuple[Effect, ...] = ()


# In order. It is empty if nothing needs doing.
Plan = list[Change]


def differences(
    current: Mapping[str, Any], wanted: Mapping[str, Any], make: Callable[[dict[str, Any]], object]
) -> Plan:
    """Plan to hand `make` the wanted values that differ. None stands for "leave it as it is"."""
    new = {key: value for key, value in wanted.items() if value not in (None, current.get(key))}
    return [Change({key: current.get(key) for key in new}, new, lambda: make(new))] if new else []


def step(key: str, current: Any, wanted: Any, make: Callable[[], object]) -> Plan:
    """Plan to change one value."""
    return differences({key: current}, {key: wanted}, lambda _: make())


def presence(
    current: Mapping[str, Any] | None,
    wanted: Mapping[str, Any],
    make: Callable[[dict[str, Any]], object],
) -> Plan:
    """Plan to create something with the wanted values, or to correct those of the `current`."""
    old = {"present": current is not None, **(current or {})}
    return differences(old, {"present": True, **wanted}, make)


def removal(current: Mapping[str, Any], make: Callable[[], object]) -> Plan:
    return [Change({"present": True, **current}, {"present": False}, make)]


def creation(facts: Mapping[str, Any], make: Callable[[], object]) -> Plan:
    return [Change({"present": False}, {"present": True, **facts}, make)]


def under(key: str, plan: Plan) -> Plan:
    """The same plan, with its values reported below a key."""
    return [replace(change, old={key: change.old}, new={key: change.new}) for change in plan]


def having(plan: Plan, *effects: Effect) -> Plan:
    """The same plan, with what the later states of a test run may count on."""
    return [replace(change, effects=(*change.effects, *effects)) for change in plan]


def apply(plan: Plan) -> bool:
    """Carry the plan out, and return whether there was anything to do."""
    for change in plan:
        change.make()
    return bool(plan)


def ensure(plan: Plan) -> bool:
    """Carry the plan out, and return True as saltext.vmware's writes do."""
    apply(plan)
    return True


@dataclass
class StateChanges:
    """What a state did to one object, or would do."""

    old: dict[str, Any] = field(default_factory=dict)
    new: dict[str, Any] = field(default_factory=dict)
    error: SalternError | None = None
    effects: set[Effect] = field(default_factory=set)

    @property
    def changes(self) -> dict[str, Any]:
        return {"old": self.old, "new": self.new} if self.new else {}


def carry_out(plan: Iterable[Change], *, test: bool) -> StateChanges:
    """Stop at the first failure, and still report what was done before it."""
    outcome = StateChanges()
    for change in plan:
        try:
            if not test:
                change.make()
        except SalternError as error:
            outcome.error = error
            break
        # A value that passes through several steps goes from its first old to its last new.
        outcome.old = merge_recurse(change.old, outcome.old)
        outcome.new = merge_recurse(outcome.new, change.new)
        outcome.effects.update(change.effects)
    return outcome
