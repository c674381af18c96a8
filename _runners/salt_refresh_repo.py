"""Adds `salt.refresh_repo` to Salt's own runner `salt`."""

from typing import Any

__virtualname__ = "salt"


def __virtual__() -> str:
    return __virtualname__


def refresh_repo(force: bool = False) -> dict[str, Any]:
    """The same as ``saltern.refresh``, under the name of the state.

    .. code-block:: yaml

        schedule:
          refresh:
            function: salt.refresh_repo
            cron: '* * * * *'
    """
    return __salt__["saltern.refresh"](force=force)
