"""The socket by which an ordinary minion's jobs reach the hub that runs beside them."""

import contextlib
import hashlib
import json
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from saltern.errors import SalternError

TIMEOUT = 900


class NoHub(SalternError):
    """Nothing listens on the hub's socket."""


def socket_path(opts: Mapping[str, Any]) -> Path:
    """Where the hub for this minion and master listens. A socket's name must be short."""
    master = _digest(f"{opts['master']}:{opts['master_port']}")
    return Path(opts["sock_dir"], f"hub_{_digest(opts['id'])}_{master}.ipc")


def ask(opts: Mapping[str, Any], function: str, **arguments: Any) -> Any:
    """Have the hub answer a function for the parent. With several masters, each one's hub does."""
    answers, folder, name = [], Path(opts["sock_dir"]), f"hub_{_digest(opts['id'])}_*"
    for path in sorted(folder.glob(f"{name}.ipc")):
        # The socket of a hub that has ended stays behind.
        with contextlib.suppress(ConnectionRefusedError):
            answers.append(_exchange(path, [function, arguments]))
    if not answers:
        notes = (path.read_text(encoding="utf-8") for path in folder.glob(f"{name}.error"))
        raise NoHub(next(notes, f"{opts['id']} runs no identity hub"))
    if "error" in answers[0]:
        raise SalternError(answers[0]["error"])
    return answers[0]["answer"]


def _exchange(path: Path, request: list[Any]) -> dict[str, Any]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT)
        connection.connect(str(path))
        try:
            connection.sendall(json.dumps(request).encode() + b"\n")
            with connection.makefile("rb") as stream:
                return json.loads(stream.readline())
        except (OSError, ValueError):
            return {"error": "The identity hub did not answer"}


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:8]
