"""VCF Operations (vROps), its adapters and its collectors, each as a minion.

.. code-block:: yaml

    proxy:
      proxytype: vrops
      managers: {ops: {host: vrops.example.org, user: salt, password: secret}}

The manual is docs/clouds.md.
"""

from typing import Any

from saltern.identities import engine
from saltern.providers.vcf import PILLAR_KEY, Operations

__proxyenabled__ = ["vrops"]


def provider(settings: dict[str, Any], opts: dict[str, Any]) -> Operations:
    """What the hub discovers with."""
    return Operations(settings, opts)


def secret_keys() -> list[str]:
    """The pillar keys that no identity gets."""
    return [PILLAR_KEY]


def init(opts: dict[str, Any]) -> None:
    """Start the hub. Salt calls this as the proxy starts."""
    engine.take_over_proxy(opts)


def shutdown(opts: dict[str, Any]) -> None:
    """Salt requires this."""
