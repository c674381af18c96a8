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
