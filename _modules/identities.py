"""The identity hub of this minion or proxy."""

from typing import Any

from saltern.identities import control, service
from saltern.options import unwrap
from saltern.platforms import declare

declare("any")

__proxyenabled__ = ["*"]


def status() -> dict[str, Any]:
    """Show the last discovery, the ids that the master refused, and the current errors.

    CLI Example:

    .. code-block:: bash

        salt vc1 identities.status
    """
    return control.ask(__opts__, "identities.status")


def service_settings(formula: str) -> dict[str, Any]:
    """The proxies that this machine runs, and their config, from pillar.

    It reads ``<formula>:proxies`` and ``<formula>:proxy_config``. A proxy finds the master as
    this minion does.

    .. code-block:: jinja

        {%- set vsphere = salt['identities.service_settings']('vsphere') %}
    """
    return service.settings(formula, unwrap(__pillar__), unwrap(__opts__))
