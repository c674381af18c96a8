"""The `platform` grain: what kind of thing this minion is."""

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
    return {"platform": rules.detect(grains, __opts__)}
