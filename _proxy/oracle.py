"""Oracle servers and their pluggable databases, each as a minion.

.. code-block:: yaml

    proxy:
      proxytype: oracle
      servers: {db1: {host: db1.example.org, user: salt, password: secret, service: ORCL}}

The manual is docs/databases.md.
"""

from typing import Any

from saltern.identities import engine
from saltern.providers.oracle import Oracle

__proxyenabled__ = ["oracle"]


def provider(settings: dict[str, Any], opts: dict[str, Any]) -> Oracle:
    """What the hub discovers with."""
    return Oracle(settings, opts)


def init(opts: dict[str, Any]) -> None:
    """Start the hub. Salt calls this as the proxy starts."""
    engine.take_over_proxy(opts)


def shutdown(opts: dict[str, Any]) -> None:
    """Salt requires this."""
