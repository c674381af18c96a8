"""NSX managers, gateways and segments, each as a minion.

.. code-block:: yaml

    proxy:
      proxytype: nsx
      managers: {nsx1: {host: nsx.example.org, user: salt, password: secret}}

The manual is docs/clouds.md.
"""

from typing import Any

from saltern.identities import engine
from saltern.providers.vcf import NSX, PILLAR_KEY

__proxyenabled__ = ["nsx"]


def provider(settings: dict[str, Any], opts: dict[str, Any]) -> NSX:
    """What the hub discovers with."""
    return NSX(settings, opts)


def secret_keys() -> list[str]:
    """The pillar keys that no identity gets."""
    return [PILLAR_KEY]


def init(opts: dict[str, Any]) -> None:
    """Start the hub. Salt calls this as the proxy starts."""
    engine.take_over_proxy(opts)


def shutdown(opts: dict[str, Any]) -> None:
    """Salt requires this."""
