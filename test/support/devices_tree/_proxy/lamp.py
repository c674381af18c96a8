"""A careless proxy module, as many are: its connection is a global, and it logs its password."""

import logging
import time
from pathlib import Path

__proxyenabled__ = ["lamp"]

log = logging.getLogger(__name__)
CONNECTIONS = []


def init(opts):
    settings = opts["proxy"]
    log.error("Lamp logs in with %s", settings)
    while Path(settings["folder"], f"{settings['host']}.hangs").exists():
        time.sleep(0.1)
    if Path(settings["folder"], f"{settings['host']}.refuses").exists():
        raise PermissionError(f"{settings['password']} is wrong")
    CONNECTIONS.append(settings["host"])


def ping():
    return True


def grains():
    file = Path(__opts__["proxy"]["folder"], "watts")
    return {"watts": int(file.read_text()), "password": __pillar__["proxy"]["password"]}


def connections():
    return CONNECTIONS


def shutdown(opts):
    with Path(opts["proxy"]["folder"], "closed").open("a") as closed:
        closed.write(opts["proxy"]["host"] + "\n")
