"""How the hub comes to run, under salt-proxy or beside an ordinary minion."""

import importlib
import logging
import os
import sys
import time
from collections.abc import Mapping, MutableMapping
from typing import Any

import saltern
from saltern.compat import hub as hub_parts
from saltern.compat.versions import VERSION, require_working_proxy
from saltern.identities import control
from saltern.identities.settings import entry_of

log = logging.getLogger(__name__)

# Salt starts an engine again as soon as it has ended, and a sync may have brought the fix by then.
RETRY_SECONDS = 10


def take_over_proxy(opts: MutableMapping[str, Any]) -> None:
    """From a proxy module's `init`: have the hub answer for the proxy and its identities."""
    require_working_proxy()
    try:
        _hub().require_supported(opts)
    except Exception as error:
        # Salt's own proxy goes on answering, behind an executor that allows only the repair.
        opts.update(no_hub=_report(error), module_executors=["saltern_no_hub"])
        opts.update(startup_states="", schedule={"enabled": False})
        return
    # Salt starts the engines after `init`, and looks the metaproxy up for every step.
    engines = opts.get("engines") or []
    if isinstance(engines, Mapping):
        engines = [{name: options} for name, options in engines.items()]
    opts["engines"] = [*(one for one in engines if one != "identities"), "identities"]
    opts["metaproxy"] = "saltern_idle"
    opts["metaproxy_dirs"] = [os.path.join(os.path.dirname(hub_parts.__file__), "metaproxy")]


def start(opts: Mapping[str, Any], block: Mapping[str, Any]) -> None:
    """Run the hub in this engine's process, from the library as it is on disk now."""
    # Not this file's folder: on a minion, that is where one release of the library was unpacked.
    library = os.path.dirname(os.path.dirname(saltern.__file__))
    if library not in sys.path:
        sys.path.append(library)
    # The daemon that forked this process holds the library as it was when the daemon started.
    for name in [name for name in sys.modules if name.partition(".")[0] == "saltern"]:
        del sys.modules[name]
    importlib.invalidate_caches()
    is_proxy = opts.get("metaproxy") == "saltern_idle"
    note = control.socket_path(opts, entry_of(opts, block)).with_suffix(".error")
    note.unlink(missing_ok=True)
    try:
        _hub().main(opts, opts["proxy"] if is_proxy else block, is_proxy)
    except Exception as error:
        note.write_text(_report(error), encoding="utf-8")
        time.sleep(RETRY_SECONDS)


def _hub() -> Any:
    if sys.version_info < (3, 10):  # noqa: UP036
        raise RuntimeError("it needs Python 3.10 or newer")
    return importlib.import_module("saltern.identities.hub")


def _report(error: Exception) -> str:
    text = f"No identity hub runs, on Salt {VERSION}: {error}"
    log.error("%s", text, exc_info=True)
    return text
