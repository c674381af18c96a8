"""The keys of identities: minions that a trusted parent answers for."""

from typing import Any

from saltern.compat.hub.peer_run import calling_options, disarm_cleanup
from saltern.errors import SalternError
from saltern.identities.master import status as parents
from saltern.identities.master.keys import Keys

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
    except (SalternError, OSError) as error:
        return {"error": str(error)}
    # Otherwise the master prints every id to its console, at every discovery.
    return {**reply, "outputter": "saltern_quiet"}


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
