"""Call a function in a fresh Python: to try another commit's code, or to act as another user."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from saltern.errors import SalternError

LIBRARY = Path(__file__).parents[2]

# The answer has a channel of its own, since Salt prints now and then.
_CHILD = """
import sys
sys.path[:] = [sys.argv[1], *filter(None, sys.path)]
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
            [sys.executable, "-B", "-c", _CHILD, library],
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
