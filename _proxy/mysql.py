"""MySQL and MariaDB servers and their databases, each as a minion.

.. code-block:: yaml

    proxy:
      proxytype: mysql
      servers: {db1: {host: db1.example.org, user: salt, password: secret}}

The manual is docs/databases.md.
"""

from typing import Any

from saltern.identities import engine
from saltern.providers.mysql import MySQL

__proxyenabled__ = ["mysql"]


def provider(settings: dict[str, Any], opts: dict[str, Any]) -> MySQL:
    """What the hub discovers with."""
    return MySQL(settings, opts)


def init(opts: dict[str, Any]) -> None:
    """Start the hub. Salt calls this as the proxy starts."""
    engine.take_over_proxy(opts)


def shutdown(opts: dict[str, Any]) -> None:
    """Salt requires this."""
