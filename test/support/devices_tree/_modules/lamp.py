"""Functions for the lamp proxy. Like Salt's own, they know nothing of Saltern."""

import os
import subprocess
import time

CALLERS = []


def whoami(seconds=0):
    CALLERS.append(__opts__["id"])
    began = time.time()
    time.sleep(seconds)
    seen = {"callers": CALLERS, "connections": __proxy__["lamp.connections"]()}
    return seen | {"pid": os.getpid(), "span": [began, time.time()]}


def blurt():
    __salt__["event.send"]("lamp/blurt", {"said": __opts__["proxy"]["password"]})
    raise ValueError(__opts__["proxy"])


def render(text):
    return __salt__["file.apply_template_on_contents"](text, "jinja", {}, {}, "base")


def hang(pid_file):
    subprocess.run(["sh", "-c", 'echo $$ >"$0"; exec sleep 600', pid_file], check=True)
