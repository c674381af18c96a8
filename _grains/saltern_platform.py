"""The `platform` grain: what kind of thing this minion is."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from saltern.platforms import rules
else:
    import _saltern_rules as rules

__proxyenabled__ = ["*"]


def platform(grains: dict[str, Any]) -> dict[str, str]:
    """Report `linux`, `windows`, `macos` and so on, or what a proxy stands for.

    CLI Example:

    .. code-block:: bash

        salt -G platform:linux test.ping
    """
    _forget_old_code()
    return {"platform": rules.detect(grains, __opts__)}


def _forget_old_code() -> None:
    """After a sync a daemon reloads its grains just before its other modules."""
    for name in [name for name in list(sys.modules) if name.startswith("_saltern_")]:
        sys.modules.pop(name, None)
    if library := sys.modules.get("saltern"):
        library.forget_if_changed()
