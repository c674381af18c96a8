"""The states that the platform check runs by itself. An SLS has no need to name them."""

import json
from typing import Any

from salt.exceptions import CommandExecutionError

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


def relayed(name: str, call: str) -> dict[str, Any]:
    """Call a ``saltern`` function on a salt-ssh target, for a template that the master renders.

    ``call`` holds the arguments and the keywords as JSON. The result is in ``answer`` or ``error``.

    .. code-block:: yaml

        platforms:
          saltern.relayed:
            - call: '[[], {}]'
    """
    ret = {"name": name, "result": True, "changes": {}, "comment": "Called for a template"}
    args, kwargs = json.loads(call)
    try:
        function = __salt__[f"saltern.{name.removeprefix('saltern.')}"]
        return {**ret, "answer": json.dumps(function(*args, **kwargs))}
    except CommandExecutionError as error:
        return {**ret, "error": str(error)}
