"""The `platform` grain: what kind of thing this minion is."""

from __future__ import annotations

import sys
from typing import Any

# A new minion syncs its grains before `_utils`, so this folder has a link to the library's file.
try:
    from _saltern_detection import detect  # type: ignore[import-not-found]
except ImportError:  # salt-ssh ships the link without its target.

    def detect(grains: dict[str, Any], _: Any) -> str | None:
        kernel = str(grains.get("kernel")).lower()
        return {"darwin": "macos", "sunos": "solaris", "proxy": None}.get(kernel, kernel)


__proxyenabled__ = ["*"]


def platform(grains: dict[str, Any]) -> dict[str, str]:
    """Report `linux`, `windows`, `macos` and so on, or what a proxy stands for.

    CLI Example:

    .. code-block:: bash

        salt -G platform:linux test.ping
    """
    _forget_old_code()
    detected = "platform" not in grains and detect(grains, __opts__)
    return {"platform": detected} if detected else {}


def _forget_old_code() -> None:
    """After a sync a daemon reloads its grains just before its other modules."""
    library: Any = sys.modules.get("saltern")
    # It lacks this function if it was imported before its `__init__.py` had arrived.
    is_whole = hasattr(library, "forget_if_changed")
    stale = ("_saltern_",) if is_whole else ("_saltern_", "saltern.")
    for name in [name for name in list(sys.modules) if f"{name}.".startswith(stale)]:
        sys.modules.pop(name, None)
    if is_whole:
        library.forget_if_changed()
