"""Call a function in another process: to try a commit's code, to change user, or to limit it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from saltern.errors import SalternError

LIBRARY = Path(__file__).parents[2]
MAX_BYTES = 2**30

# The answer has a channel of its own, since Salt prints now and then. The path ends with the
# caller's, since on a salt-ssh target Salt is nowhere else.
_CHILD = """
import sys
sys.path[:] = [sys.argv[1], *filter(None, sys.path), *sys.argv[2:]]
import importlib, json, os
answer = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
module, function, arguments = json.load(sys.stdin)
try:
    outcome = {"result": getattr(importlib.import_module(module), function)(*arguments)}
except Exception as error:
    plain = type(error).__module__.startswith("saltern")
    outcome = {"error": str(error) if plain else f"{type(error).__name__}: {error}"}
json.dump(outcome, answer)
answer.close()
"""


def call(function: Any, *arguments: Any, library: Path = LIBRARY, timeout: float = 1800) -> Any:
    """Return what the function of that name returns in `library`. All values travel as JSON."""
    request = json.dumps([function.__module__, function.__name__, arguments])
    try:
        child = subprocess.run(
            [sys.executable, "-B", "-c", _CHILD, library, *filter(None, sys.path)],
            input=request,
            capture_output=True,
            text=True,
            errors="replace",
            cwd="/",
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise SalternError(f"{function.__name__} gave no answer in {timeout:g} s") from None
    try:
        outcome = json.loads(child.stdout)
    except ValueError:
        raise SalternError(f"{function.__name__} ended with code {child.returncode}") from None
    if "error" in outcome:
        raise SalternError(outcome["error"])
    return outcome["result"]


def limited(work: Callable[[], Any], cpu_seconds: float) -> Any:
    """Return, through JSON, what the work returns in a fork of this process.

    The kernel ends the fork, whatever it is doing and even if this process is killed. CPU time
    makes the verdict, a TimeoutError, the same on a busy machine.
    """
    import resource  # Windows has none.

    import psutil

    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            for name in (signal.SIGPROF, signal.SIGALRM, signal.SIGTERM):
                signal.signal(name, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            signal.setitimer(signal.ITIMER_REAL, 60 + 10 * cpu_seconds)
            with contextlib.suppress(ValueError, OSError):
                most = psutil.Process().memory_info().vms + MAX_BYTES
                resource.setrlimit(resource.RLIMIT_AS, (most, most))
            with os.fdopen(writer, "w") as stream:
                stream.write(json.dumps(work()))
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as stream:
        answer = stream.read()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code == -signal.SIGPROF:
        raise TimeoutError
    if code or not answer:
        raise SalternError(f"a check ended with code {code}, and no answer")
    return json.loads(answer)
