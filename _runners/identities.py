"""The keys of identities: minions that a trusted parent answers for."""

from typing import Any

from saltern.compat.hub.peer_run import calling_options, disarm_cleanup
from saltern.errors import SalternError
from saltern.identities.master import status as parents
from saltern.identities.master.keys import Keys
from saltern.identities.master.natives import Natives

__func_alias__ = {"list_": "list"}


def sync(ids: list[str], remove: list[str], grains: dict[str, Any]) -> dict[str, Any]:
    """Accept and remove the calling parent's identities. The hub calls this through `peer_run`.

    The caller is the minion that Salt authenticated, never one that an argument names.

    .. code-block:: yaml

        saltern.identity_parents: [vc1]
        peer_run: {'^vc1$': ['^identities\\\\.sync$']}
    """
    disarm_cleanup()
    opts = calling_options()
    try:
        reply = Keys(opts).sync(opts["id"], ids, remove, grains)
        reply["natives"] = Natives(opts).by_vm(opts["id"])
    except (SalternError, OSError) as error:
        return {"error": str(error)}
    # Otherwise the master prints every id to its console, at every discovery.
    return {**reply, "outputter": "saltern_quiet"}


def vouch(act: str, minion: str, vm: str, key: str | None = None) -> dict[str, Any]:
    """Check, accept or release the key that a VM has published. The hub calls this too.

    .. code-block:: yaml

        saltern.identity_parents: {vc1: {minions: ['*.lab.example.org']}}
        peer_run: {'^vc1$': ['^identities\\.sync$', '^identities\\.vouch$']}
    """
    disarm_cleanup()
    opts = calling_options()
    try:
        ledger = Natives(opts)
        accepted = ledger.for_parent(opts["id"], act, minion, vm, key)
        reply = {"accepted": accepted, "natives": ledger.by_vm(opts["id"])}
    except (SalternError, OSError) as error:
        return {"error": str(error)}
    return {**reply, "outputter": "saltern_quiet"}


def natives() -> dict[str, dict[str, str]]:
    """List the native minions that were proven through vCenter, each with its VM and parent.

    CLI Example:

    .. code-block:: bash

        salt-run identities.natives
    """
    held = Natives(calling_options()).held()
    return {minion: {"vm": one["vm"], "parent": one["parent"]} for minion, one in held.items()}


def list_() -> dict[str, list[str]]:
    """List the identities of each parent.

    CLI Example:

    .. code-block:: bash

        salt-run identities.list
    """
    return Keys(calling_options()).owned()


def status(timeout: float = 10) -> dict[str, Any]:
    """Show each trusted parent's hub, or why it has not started.

    CLI Example:

    .. code-block:: bash

        salt-run identities.status
    """
    return parents.of_parents(calling_options(), __salt__, timeout)


def prune() -> dict[str, list[str]]:
    """Revoke the identities of every parent that has lost its key or its trust.

    CLI Example:

    .. code-block:: bash

        salt-run identities.prune
    """
    return Keys(calling_options()).prune()
