"""The identity hub: every object that a provider discovers becomes a minion."""

from typing import Any

import saltern

# A proxy's daemon never loads its modules again, and forks this engine with its first library.
saltern.forget_if_changed()

from saltern.common.options import unwrap  # noqa: E402
from saltern.identities import engine  # noqa: E402


def start(**settings: Any) -> None:
    """Run the hub.

    A provider's proxy module starts this engine by itself. Beside an ordinary minion, give it
    what a ``proxy:`` block would hold:

    .. code-block:: yaml

        engines:
          - identities: {proxytype: vsphere, profile: lab}
    """
    engine.start(unwrap(__opts__), settings)
