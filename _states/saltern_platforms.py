"""The state that stands in for whatever the platform check refuses."""

from typing import Any

from saltern.platforms import STATUS, declare, refused_state

__virtualname__ = "saltern"

declare("any")


def __virtual__() -> str:
    return __virtualname__


def refused(name: str, comment: str = STATUS, status: str = STATUS) -> dict[str, Any]:
    """Fail and change nothing. A refused SLS renders to this, as `state.show_sls` shows.

    .. code-block:: yaml

        failure_invalid_platform:base:iis:
          saltern.refused:
            - name: iis
            - comment: "failure_invalid_platform: SLS 'iis' is for [windows], but ..."
    """
    return refused_state(name, comment, status)
