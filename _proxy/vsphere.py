"""A vCenter or an ESXi host, with every object in it as a minion.

.. code-block:: yaml

    proxy: {proxytype: vsphere, host: vcenter.example.org, user: salt, password: secret}

The manual is docs/vsphere.md.
"""

from collections.abc import Sequence
from typing import Any

from saltern.identities import Provider, engine
from saltern.vsphere.client import config
from saltern.vsphere.provider import VsphereProvider

__proxyenabled__ = ["vsphere"]


def provider(settings: dict[str, Any], opts: dict[str, Any]) -> Provider:
    """What the hub discovers with, made from the proxy's settings.

    .. code-block:: yaml

        proxy: {proxytype: vsphere, profile: lab, kinds: [cluster, esxi, vm]}
    """
    return VsphereProvider(settings, opts, opts["pillar"])


def secret_keys() -> Sequence[str]:
    """The pillar keys that no identity gets, such as this one.

    .. code-block:: yaml

        saltext.vmware: {host: vcenter.example.org, user: salt, password: secret}
    """
    return config.SECRET_KEYS


def init(opts: dict[str, Any]) -> None:
    """Start the hub. Salt calls this as the proxy starts.

    .. code-block:: bash

        salt-proxy --proxyid=vc1
    """
    engine.take_over_proxy(opts)


def shutdown(opts: dict[str, Any]) -> None:
    """Salt requires this. The vCenter session is kept for the next start.

    .. code-block:: bash

        systemctl stop salt-proxy@vc1
    """
