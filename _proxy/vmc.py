"""VMware Cloud organizations and their SDDCs, each as a minion.

.. code-block:: yaml

    proxy:
      proxytype: vmc
      orgs: {acme: {org_id: my-org-id, refresh_token: secret}}

The manual is docs/clouds.md.
"""

from typing import Any

from saltern.identities import engine
from saltern.providers.vmc import VMC

__proxyenabled__ = ["vmc"]


def provider(settings: dict[str, Any], opts: dict[str, Any]) -> VMC:
    """What the hub discovers with."""
    return VMC(settings, opts)


def init(opts: dict[str, Any]) -> None:
    """Start the hub. Salt calls this as the proxy starts."""
    engine.take_over_proxy(opts)


def shutdown(opts: dict[str, Any]) -> None:
    """Salt requires this."""
