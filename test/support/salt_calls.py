"""A script that runs `salt-call` several times, each in a fork, so that Salt is imported once.

It reads {"config", "calls", "hidden"} as JSON. For each call it prints a line with the exit code,
the output, the log, and the modules of the library that the call imported.
"""

import builtins
import contextlib
import io
import json
import os
import sys

import salt.cli.call
import salt.modules.cmdmod
import salt.scripts
import salt.state
import salt.utils.gitfs


def hide(names):
    """Make these modules absent for synced code. Salt itself needs them, since this is Unix."""
    real = builtins.__import__

    def guarded(name, globals=None, *args, **kwargs):
        if name in names and "/extmods/" in str((globals or {}).get("__file__")):
            raise ModuleNotFoundError(f"No module named {name!r}")
        return real(name, globals, *args, **kwargs)

    builtins.__import__ = guarded


def call(config, arguments):
    sys.argv = ["salt-call", "-c", config, "--out=json", "--retcode-passthrough", *arguments]
    out, log, code = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(log):
        try:
            salt.scripts.salt_call()
        except SystemExit as error:
            code = error.code
    imported = sorted(name for name in sys.modules if name.partition(".")[0] == "saltern")
    answer = {"code": code, "out": out.getvalue(), "log": log.getvalue(), "imported": imported}
    print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    request = json.load(sys.stdin)
    if request["hidden"]:
        hide(request["hidden"])
    for arguments in request["calls"]:
        if os.fork() == 0:
            call(request["config"], arguments)
            os._exit(0)
        assert os.wait()[1] == 0
