"""Saltern's own states under salt-ssh.

salt-ssh renders on the master, and runs on a temporary Salt on the target. It ships single files
and not packages, so the target lacks this library. And a call from a template reaches the target on
a command line and without pillar. A run of one state has neither fault: it travels as an archive,
with the pillar and all of `_utils`.
"""

from __future__ import annotations

import functools
import json
import logging
import os
from collections.abc import Mapping
from typing import Any

from saltern.compat.probes import mentions, probe
from saltern.errors import SalternError

log = logging.getLogger(__name__)

RELAYED = (
    *("settings", "master_settings", "vsphere_proxies"),
    *("api_settings", "syndic_settings", "ssh_roster"),
    *("version_pattern", "package_repository", "package_version"),
)


@probe("salt-ssh's calls", "Saltern's own states do not run under salt-ssh")
def calls() -> bool:
    from salt.client.ssh import Single, wrapper

    keeps_files = mentions(Single.__init__, "disable_wipe", "running_data")
    return keeps_files and mentions(wrapper.FunctionWrapper.__init__, "kwargs", "aliases")


def is_target(opts: Mapping[str, Any]) -> bool:
    """Whether these are the options of the temporary Salt on a target."""
    return os.path.basename(opts.get("root_dir", "")) == "running_data"


def equip(functions: Any, pillar: Mapping[str, Any]) -> None:
    """Give the target the library, and a template's `salt` the functions of our states."""
    if "saltern.settings" in getattr(functions, "aliases", ()):
        return

    @functools.cache
    def answer(function: str, arguments: str) -> str:
        state = _run(functions, "saltern.relayed", function, call=arguments, pillar=dict(pillar))
        if "error" in state or "answer" not in state:
            raise SalternError(state.get("error") or state["comment"])
        return state["answer"]

    def relay(function: str, /, *args: Any, **kwargs: Any) -> Any:
        return json.loads(answer(function, json.dumps([args, kwargs])))

    for name in RELAYED:
        functions[f"saltern.{name}"] = functools.partial(relay, f"saltern.{name}")
    # The target has no file server, so there a sync would only delete what salt-ssh has shipped.
    for kind in ("utils", "modules", "states"):
        functions[f"saltutil.sync_{kind}"] = lambda *_, **__: []
    try:
        _run(functions, "saltutil.sync_utils", "library", saltenv="base", refresh=False)
    except Exception as error:  # States that need no library can still run.
        log.warning("Saltern's library did not reach the salt-ssh target: %s", error)


def _run(functions: Any, function: str, name: str, **arguments: Any) -> dict[str, Any]:
    calls.require()
    functions.kwargs["disable_wipe"] = True  # With `--wipe`, only the real run cleans up.
    try:
        returned = functions["state.single"](function, name, test=False, **arguments)["local"]
    finally:
        del functions.kwargs["disable_wipe"]
    (state,) = returned.get("return", returned).values()
    return state
