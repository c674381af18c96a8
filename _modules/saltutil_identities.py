"""Adds `refresh_identities` to Salt's `saltutil`."""

from typing import Any

from saltern.platforms import declare

declare("any")

__virtualname__ = "saltutil"
__proxyenabled__ = ["*"]


def __virtual__() -> str:
    return __virtualname__


def refresh_identities(confirm: bool = False, provider: Any = None) -> dict[str, Any]:
    """Discover the inventory now. Return the ids added, removed and changed, once they are live.

    When half of the identities have gone within an hour, no more are removed, and they are listed
    as `unconfirmed`. Give `confirm=True` if they are really gone. On a minion with several
    providers, `provider` names the only one to refresh.

    CLI Example:

    .. code-block:: bash

        salt vc1 saltutil.refresh_identities
        salt vc1 saltutil.refresh_identities confirm=True
    """
    from saltern.identities import control

    opts = {**__opts__, "grains": __grains__.value()}
    report = control.ask(opts, "saltutil.refresh_identities", provider, confirm=confirm)
    __context__["retcode"] = int("errors" in report)
    return report
