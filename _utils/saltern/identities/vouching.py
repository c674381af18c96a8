"""How a job tells the master which VM has published which key."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from saltern.errors import SalternError
from saltern.identities import control
from saltern.identities.master import trust


@dataclass(frozen=True)
class Master:
    # The parent whose identity the VM is. It is empty if there is none.
    parent: str
    # Takes the act, the minion's id, the VM's handle and the key, as `Natives.settle` does.
    ask: Callable[[str, str, str, str | None], bool]


def through_hub(opts: Mapping[str, Any], parent: str) -> Master:
    """The hub asks in the parent's name, also for a job on an identity, and asks every master."""

    def ask(act: str, minion: str, vm: str, key: str | None) -> bool:
        request = {"act": act, "minion": minion, "vm": vm, "key": key}
        try:
            return control.ask({"sock_dir": opts["sock_dir"], "id": parent}, trust.VOUCH, **request)
        except control.NoHub as error:
            raise SalternError(f"Only a parent can vouch for a minion, and {error}") from None

    return Master(parent, ask)
