"""What the state `vsphere.baseline` needs."""

from typing import Any

from saltern.platforms import declare
from saltern.vsphere import loader

__virtualname__ = "saltern"

declare("any", "esxi")


def __virtual__() -> str:
    return __virtualname__


def host_baseline(settings: Any = None) -> dict[str, Any]:
    """Return the states that `vsphere.baseline` makes of these settings. It contacts nothing.

    CLI Example:

        salt vc1.esxi.esx1.example.org saltern.host_baseline '{ssh: {running: false}}'
    """
    return loader.baseline.states(settings)
