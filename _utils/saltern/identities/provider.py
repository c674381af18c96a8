"""The contract between the hub and whatever it makes minions of."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Member:
    """One object that is to be a minion."""

    # The id that it would like below the parent's, such as "esxi.esx1.example.org". Any text
    # will do: the hub makes it safe, and adds a suffix if another member holds it.
    id: str
    # Opaque to the hub, and the same for as long as the object exists.
    handle: str
    # Plain data, with a `platform` of the provider's own.
    grains: dict[str, Any]


@dataclass(frozen=True)
class Inventory:
    """What one discovery found."""

    members: Sequence[Member]
    # The grains of a parent that runs under salt-proxy.
    grains: dict[str, Any] = field(default_factory=dict)


class Provider(Protocol):
    """A source of identities.

    If a member can be down while the rest are up, add `ping_member(batch, handle)`, which raises.

    Each method runs in a short-lived process, and several may run at once. What must outlast a
    call, such as a session or a back-off, belongs in a file. Every call needs a deadline.
    """

    def discover(self) -> Inventory:
        """List all members, or raise. Never return a part."""

    def ping(self) -> None:
        """Raise if the members cannot be reached. Called once for each `test.ping` job."""

    def batch(self, handles: Sequence[str]) -> AbstractContextManager[Any]:
        """Open the thread-safe object that the identities of one job share."""
