"""AWS accounts, regions and instances, each as a minion.

.. code-block:: yaml

    proxy:
      proxytype: aws
      accounts: {prod: {access_key_id: AKIAEXAMPLE, secret_access_key: secret}}

The manual is docs/clouds.md.
"""

from typing import Any

from saltern.identities import engine
from saltern.providers.aws import AWS

__proxyenabled__ = ["aws"]


def provider(settings: dict[str, Any], opts: dict[str, Any]) -> AWS:
    """What the hub discovers with."""
    return AWS(settings, opts)


def init(opts: dict[str, Any]) -> None:
    """Start the hub. Salt calls this as the proxy starts."""
    engine.take_over_proxy(opts)


def shutdown(opts: dict[str, Any]) -> None:
    """Salt requires this."""
