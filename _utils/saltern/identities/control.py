"""The sockets by which an ordinary minion's jobs reach the hubs that run beside them."""

import contextlib
import hashlib
import json
import socket
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from saltern.compat.versions import plain
from saltern.errors import SalternError, suggestion
from saltern.identities.settings import Entry, entries

TIMEOUT = 900


class NoHub(SalternError):
    """Nothing listens on the hub's socket."""


def socket_path(opts: Mapping[str, Any], entry: Entry) -> Path:
    """Where the hub for this minion, provider and master listens. A socket's name must be short."""
    master = _digest(f"{opts['master']}:{opts['master_port']}")
    return Path(opts["sock_dir"], f"{_stem(opts, entry)}_{master}.ipc")


def ask(opts: Mapping[str, Any], function: str, provider: object = None, **arguments: Any) -> Any:
    """Have the hubs answer a function for the parent: that of one provider, or all."""
    known = {entry.name: entry for entry in entries(opts)}
    if provider is not None and str(provider) not in known:
        raise SalternError(f"There is no provider {provider!r}.{suggestion(provider, known)}")
    if provider is not None or len(known) == 1:
        name = next(iter(known)) if provider is None else str(provider)
        return _ask_one(opts, known[name], function, arguments)

    def answer(entry: Entry) -> Any:
        try:
            return _ask_one(opts, entry, function, arguments)
        except SalternError as error:
            return {"errors": {"start" if isinstance(error, NoHub) else "refresh": str(error)}}

    with ThreadPoolExecutor(len(known)) as threads:
        answers = dict(zip(known, threads.map(answer, known.values())))  # noqa: B905
    return _added_up(answers) | ({"providers": answers} if function.endswith(".status") else {})


def _added_up(answers: Mapping[str, Any]) -> dict[str, Any]:
    total: dict[str, Any] = {}
    for name, answer in answers.items():
        for key, value in answer.items() if isinstance(answer, dict) else ():
            if key == "errors":
                value = {f"{name}: {step}": cause for step, cause in value.items()}
            if isinstance(value, dict):
                total[key] = total.get(key, {}) | value
            elif isinstance(value, (int, list)) and key != "pid":
                total[key] = total[key] + value if key in total else value
    return total


def _ask_one(opts: Mapping[str, Any], entry: Entry, function: str, arguments: Any) -> Any:
    """With several masters, each one's hub is asked."""
    if function == "saltutil.refresh_identities" and "pillar" in entry.block:
        # The hub compiles the parent's pillar, and its own copy of the grains is from the start.
        arguments = {**arguments, "grains": plain(opts["grains"])}
    answers, folder, name = [], Path(opts["sock_dir"]), f"{_stem(opts, entry)}_{'?' * 8}"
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
            connection.sendall(json.dumps(request, default=str).encode() + b"\n")
            with connection.makefile("rb") as stream:
                return json.loads(stream.readline())
        except (OSError, ValueError):
            return {"error": "The identity hub did not answer"}


def _stem(opts: Mapping[str, Any], entry: Entry) -> str:
    return "hub_" + _digest(opts["id"] if entry.is_alone else f"{opts['id']}/{entry.name}")


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:8]
