"""Devices of any stock proxy type, each as a minion.

.. code-block:: yaml

    proxy:
      proxytype: devices
      devices: {sw1: {proxytype: napalm, driver: eos, host: sw1, username: salt, passwd: secret}}

The manual is docs/devices.md.
"""

from typing import Any

from saltern.identities import engine
from saltern.providers.devices import Devices

__proxyenabled__ = ["devices"]


def provider(settings: dict[str, Any], opts: dict[str, Any]) -> Devices:
    """What the hub discovers with."""
    return Devices(settings, opts)


def init(opts: dict[str, Any]) -> None:
    """Start the hub. Salt calls this as the proxy starts."""
    engine.take_over_proxy(opts)


def shutdown(opts: dict[str, Any]) -> None:
    """Salt requires this."""
