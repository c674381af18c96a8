"""The identity hub of this minion or proxy."""

from typing import Any

from saltern.platforms import declare

declare("any")

__proxyenabled__ = ["*"]


def status() -> dict[str, Any]:
    """Show the last discovery, the ids that the master refused, and the current errors.

    CLI Example:

    .. code-block:: bash

        salt vc1 identities.status
    """
    from saltern.identities import control

    return control.ask(__opts__, "identities.status")


def plan(needs: dict[str, Any], engines: Any = None) -> dict[str, Any]:
    """The engines and packages for pillar `identity_providers`. The `identities` formula uses it.

    CLI Example:

    .. code-block:: bash

        salt web1 identities.plan '{}'
    """
    from saltern.identities import formula

    providers = __pillar__.get(formula.PILLAR_KEY)
    return formula.plan(providers, needs, engines, __grains__["os_family"])
