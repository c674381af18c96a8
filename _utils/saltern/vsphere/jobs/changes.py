"""A change that is planned first, so that a function, a state and `test=True` share one logic."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from salt.utils.dictupdate import merge_recurse

from saltern.errors import SalternError


class NeedsEarlierState(SalternError):
    """A failure that an earlier state would have averted by making `key` true for `name`."""

    def __init__(self, message: str, name: str, key: str):
        super().__init__(message)
        self.awaits = (name, key)


@dataclass(frozen=True)
class Change:
    old: Mapping[str, Any]
    new: Mapping[str, Any]
    make: Callable[[], object]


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


def removal(current: Mapping[str, Any], make: Callable[[], object]) -> Plan:
    return [Change({"present": True, **current}, {"present": False}, make)]


def creation(facts: Mapping[str, Any], make: Callable[[], object]) -> Plan:
    return [Change({"present": False}, {"present": True, **facts}, make)]


def under(key: str, plan: Plan) -> Plan:
    """The same plan, with its values reported below a key."""
    return [Change({key: change.old}, {key: change.new}, change.make) for change in plan]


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
    return outcome
