"""How the hub comes to run, under salt-proxy or beside an ordinary minion."""

import importlib
import os
import sys
from collections.abc import Mapping, MutableMapping
from typing import Any

from saltern.compat import hub as hub_parts
from saltern.compat.versions import require_working_proxy
from saltern.identities.settings import require_supported


def take_over_proxy(opts: MutableMapping[str, Any]) -> None:
    """From a proxy module's `init`: have the hub answer for the proxy and its identities."""
    require_working_proxy()
    require_supported(opts)
    # Salt starts the engines after `init`, and looks the metaproxy up for every step.
    engines = opts.get("engines") or []
    if isinstance(engines, Mapping):
        engines = [{name: options} for name, options in engines.items()]
    opts["engines"] = [*(one for one in engines if one != "identities"), "identities"]
    opts["metaproxy"] = "saltern_idle"
    opts["metaproxy_dirs"] = [os.path.join(os.path.dirname(hub_parts.__file__), "metaproxy")]


def start(opts: Mapping[str, Any], block: Mapping[str, Any]) -> None:
    """Run the hub in this engine's process, from the library as it is on disk now."""
    library = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    if library not in sys.path:
        sys.path.append(library)
    # The daemon that forked this process holds the library as it was when the daemon started.
    for name in [name for name in sys.modules if name.partition(".")[0] == "saltern"]:
        del sys.modules[name]
    importlib.invalidate_caches()
    is_proxy = opts.get("metaproxy") == "saltern_idle"
    hub = importlib.import_module("saltern.identities.hub")
    hub.main(opts, opts["proxy"] if is_proxy else block, is_proxy)
