"""The identity hub: every object that a provider discovers becomes a minion.

A provider's proxy module starts this engine by itself. Beside an ordinary minion, give the engine
what a `proxy:` block would hold:

.. code-block:: yaml

    engines:
      - identities: {proxytype: vsphere, profile: lab}
"""

from typing import Any

from saltern.identities import engine
from saltern.options import unwrap


def start(**settings: Any) -> None:
    """Run the hub. The module's docstring has an example."""
    engine.start(unwrap(__opts__), settings)
