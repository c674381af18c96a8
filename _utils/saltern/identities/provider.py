"""The contract between the hub and whatever it makes minions of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Member:
    """One object that is to be a minion."""

    # The id that it would like below the parent's, such as "esxi.esx1.example.org". Any text
    # will do: the hub makes it safe, and adds a suffix if another member holds it.
    id: str
    # The same for as long as the object exists. That of a part is "<the whole's handle>/...".
    handle: str
    # Plain data, with a `platform` of the provider's own.
    grains: dict[str, Any]


@dataclass(frozen=True)
class Inventory:
    """What one discovery found."""

    members: Sequence[Member]
    # The grains of a parent that runs under salt-proxy.
    grains: dict[str, Any] = field(default_factory=dict)
    # The handles that could not be listed, each with the cause. They and their parts are kept.
    failed: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class StockModules:
    """Which modules of Salt and its extensions belong to a member. Every name is a glob."""

    # The files of execution and state modules, without ".py".
    modules: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    # The functions in them that the member may run.
    functions: tuple[str, ...] = ("*",)
    # Other functions that these need. Nothing else may call them.
    helpers: tuple[str, ...] = ()
    # Functions and arguments that would act on the parent's machine, or send the login elsewhere.
    refused: tuple[str, ...] = ()
    refused_arguments: tuple[str, ...] = ()
    # Arguments that name a file. It must be on the file server, and not on the parent's disk.
    file_arguments: tuple[str, ...] = ()
    # Exact names of arguments that callers leave out, because `Login.arguments` has them.
    supplied_arguments: tuple[str, ...] = ()
    # The stock proxy module that holds the connection, if there is one.
    proxytype: str = ""
    # What to install when a module is missing.
    packages: str = ""


@dataclass(frozen=True, repr=False)
class Login:
    """What a member's stock modules see while they run, and nothing else ever does."""

    options: Mapping[str, Any] = field(default_factory=dict)
    pillar: Mapping[str, Any] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # Functions that they get in place of Salt's.
    helpers: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    # Texts to mask in returns and logs, besides the values above whose names say that they are.
    secrets: Sequence[str] = ()


class Provider(Protocol):
    """A source of identities. docs/providers.md lists the methods that it may have besides.

    Each method runs in a short-lived process, and several may run at once. What must outlast a
    call, such as a session or a back-off, belongs in a file. Every call needs a deadline.
    """

    def discover(self) -> Inventory:
        """List all members, or raise. Never return a part without naming the rest as failed."""
