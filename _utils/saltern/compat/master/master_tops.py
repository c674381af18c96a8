"""Which minion asks for top data. Salt checks that id, and then passes on only a claimed one."""

import sys
from types import FunctionType
from typing import Any

from saltern.compat.probes import mentions, probe


@probe("master_tops request", "reclass gives no states, since it cannot tell which minion asks")
def request_is_visible() -> bool:
    return mentions(_handler(), "load", "tops", "id")


def verified_id() -> Any:
    """The id whose key signed the request, or None if a command on this machine is asking."""
    request_is_visible.require()
    frame: Any = sys._getframe()
    code = _handler().__code__
    while frame and frame.f_code is not code:
        frame = frame.f_back
    return frame and frame.f_locals["load"]["id"]


def _handler() -> FunctionType:
    # A master has imported it long ago, and it would slow every other user of reclass down.
    import salt.daemons.masterapi

    return salt.daemons.masterapi.RemoteFuncs._master_tops
