"""Functions for the boxes of the shelf provider."""

import os
import time
from pathlib import Path

from saltern import identities
from saltern.platforms import declare, platforms

declare("box")


def whoami():
    """What this identity sees after every other identity of the job has had a turn."""
    call = identities.current()
    __context__.setdefault("visitors", []).append(__opts__["id"])
    call.blocking(call.batch.everyone.wait, 120)
    return {
        "ids": [__opts__["id"], __grains__["id"], __pillar__["me"], *__context__["visitors"]],
        "serial": __salt__["grains.get"]("serial"),
        "pid": os.getpid(),
    }


def wait_for(path):
    """Block until a file exists."""

    def wait():
        while not Path(path).exists():
            time.sleep(0.1)

    identities.current().blocking(wait)
    return True


def paint(colour):
    call = identities.current()
    call.blocking(call.batch.change, call.handle, colour=colour)
    call.inventory_changed()
    return colour


def discard():
    call = identities.current()
    call.batch.change(call.handle)
    call.inventory_changed()
    return True


def everything():
    return repr([sorted(__opts__.items(), key=str), {key: __pillar__[key] for key in __pillar__}])


def shell(command):
    return __salt__["cmd.run"](command)


def crash():
    os._exit(3)


@platforms("any")
def anywhere():
    return "ran"
