"""The identity hub: every object that a provider discovers becomes a minion."""

from typing import Any

from saltern.common.options import unwrap
from saltern.identities import engine


def start(**settings: Any) -> None:
    """Run the hub.

    A provider's proxy module starts this engine by itself. Beside an ordinary minion, give it
    what a ``proxy:`` block would hold:

    .. code-block:: yaml

        engines:
          - identities: {proxytype: vsphere, profile: lab}
    """
    engine.start(unwrap(__opts__), settings)
