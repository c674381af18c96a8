"""Google Cloud projects and instances, each as a minion.

.. code-block:: yaml

    proxy:
      proxytype: gcp
      projects: {shop-prod: {}}

The manual is docs/clouds.md.
"""

from typing import Any

from saltern.identities import engine
from saltern.providers.gcp import GCP

__proxyenabled__ = ["gcp"]


def provider(settings: dict[str, Any], opts: dict[str, Any]) -> GCP:
    """What the hub discovers with."""
    return GCP(settings, opts)


def init(opts: dict[str, Any]) -> None:
    """Start the hub. Salt calls this as the proxy starts."""
    engine.take_over_proxy(opts)


def shutdown(opts: dict[str, Any]) -> None:
    """Salt requires this."""
