"""SQL Server instances and their databases, each as a minion.

.. code-block:: yaml

    proxy:
      proxytype: mssql
      servers: {db1: {host: db1.example.org, user: salt, password: secret}}

The manual is docs/databases.md.
"""

from typing import Any

from saltern.identities import engine
from saltern.providers.mssql import SQLServer

__proxyenabled__ = ["mssql"]


def provider(settings: dict[str, Any], opts: dict[str, Any]) -> SQLServer:
    """What the hub discovers with."""
    return SQLServer(settings, opts)


def init(opts: dict[str, Any]) -> None:
    """Start the hub. Salt calls this as the proxy starts."""
    engine.take_over_proxy(opts)


def shutdown(opts: dict[str, Any]) -> None:
    """Salt requires this."""
