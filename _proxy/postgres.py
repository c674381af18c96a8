"""PostgreSQL servers and their databases, each as a minion.

.. code-block:: yaml

    proxy:
      proxytype: postgres
      servers: {db1: {host: db1.example.org, user: salt, password: secret}}

The manual is docs/databases.md.
"""

from typing import Any

from saltern.identities import engine
from saltern.providers.postgres import Postgres

__proxyenabled__ = ["postgres"]


def provider(settings: dict[str, Any], opts: dict[str, Any]) -> Postgres:
    """What the hub discovers with."""
    return Postgres(settings, opts)


def init(opts: dict[str, Any]) -> None:
    """Start the hub. Salt calls this as the proxy starts."""
    engine.take_over_proxy(opts)


def shutdown(opts: dict[str, Any]) -> None:
    """Salt requires this."""
