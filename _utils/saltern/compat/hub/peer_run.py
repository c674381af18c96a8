"""A runner that a minion calls, and that so runs inside one of the master's workers."""

import traceback
from typing import Any

import salt.loader
import salt.runner

from saltern.compat.probes import probe


@probe("peer runner", "parents cannot have their identities accepted")
def knows_its_call() -> object:
    return salt.runner.RunnerClient.mminion and salt.loader.context.loader_ctxvar


def calling_options() -> dict[str, Any]:
    """The options of this very call. A module's `__opts__` is shared by a worker's threads."""
    return dict(salt.loader.context.loader_ctxvar.get().opts)


def disarm_cleanup() -> None:
    """Keep what Salt made for this call from breaking a later request.

    Salt leaves the call's MasterMinion to the garbage collector, and its `destroy` loads every
    returner. In the middle of another load, that makes a pillar fail with a KeyError.
    """
    for frame, _ in traceback.walk_stack(None):
        if isinstance(runner := frame.f_locals.get("self"), salt.runner.RunnerClient):
            runner.mminion.destroy = lambda: None
