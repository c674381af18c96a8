"""The socket by which an ordinary minion's jobs reach the hub that runs beside them."""

import hashlib
import json
import logging
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from saltern.errors import SalternError

log = logging.getLogger(__name__)

TIMEOUT = 900


class NoHub(SalternError):
    """Nothing listens on the hub's socket."""


def socket_path(opts: Mapping[str, Any]) -> Path:
    """Where this minion's hub listens. The name is short, as a socket's must be."""
    digest = hashlib.sha256(opts["id"].encode()).hexdigest()[:10]
    return Path(opts["sock_dir"], f"hub_{digest}.ipc")


def ask(opts: Mapping[str, Any], command: str, **arguments: Any) -> Any:
    """Have the hub run a command, and return its answer."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT)
        try:
            connection.connect(str(socket_path(opts)))
        except OSError:
            raise NoHub(f"{opts['id']} runs no identity hub") from None
        try:
            connection.sendall(json.dumps([command, arguments]).encode() + b"\n")
            with connection.makefile("rb") as stream:
                reply = json.loads(stream.readline())
        except (OSError, ValueError):
            raise SalternError(f"The identity hub of {opts['id']} did not answer") from None
    if "error" in reply:
        raise SalternError(reply["error"])
    return reply["answer"]


def notify_change(opts: Mapping[str, Any]) -> None:
    """Refresh this minion's identities, if it has any. The change stands even if that fails."""
    try:
        ask(opts, "refresh")
    except NoHub:
        pass
    except SalternError as error:
        log.warning("Identities will follow at the next discovery: %s", error)
