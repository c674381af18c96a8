"""VMs in a vCenter, with the providers and profiles of Salt's `vmware` driver.

.. code-block:: yaml

    vc1: {driver: vsphere, url: vcenter.example.org, user: salt, password: secret}

The manual is docs/vsphere_cloud.md.
"""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

import salt.utils.cloud
from salt.exceptions import SaltCloudSystemExit

from saltern.common.options import unwrap
from saltern.compat.master import cloud
from saltern.errors import SalternError
from saltern.vsphere.client import wire
from saltern.vsphere.cloud import nodes, settings
from saltern.vsphere.cloud.driver import Driver

log = logging.getLogger(__name__)

_EVENTS = {
    "creating": "starting create",
    "requesting": "requesting instance",
    "waiting_for_ip": "waiting for ip",
    "deploying": "executing deploy script",
    "created": "created instance",
    "destroying": "destroying instance",
    "destroyed": "destroyed instance",
}
_NAMES = ["name", "profile", "provider", "driver"]


def get_configured_provider() -> bool:
    """Get ready. salt-cloud calls this for each provider as it starts.

    .. code-block:: bash

        salt-cloud --list-providers
    """
    try:
        cloud.leave_keys_to("vsphere")
        # Here, and not again in each process of a map.
        wire.schema()
    except SalternError as error:
        log.error("%s", error)
        return False
    return True


def optimize_providers(providers: dict[str, Any]) -> dict[str, Any]:
    """Return them as they are. In search of this function, Salt would load every other driver.

    .. code-block:: bash

        salt-cloud -Q
    """
    return providers


def list_nodes_min(call: str | None = None) -> dict[str, Any]:
    """List the VMs and templates, and whether each runs.

    .. code-block:: bash

        salt-cloud -f list_nodes_min vc1
    """
    with _listing() as driver:
        return nodes.names(driver.session)


def list_nodes(call: str | None = None) -> dict[str, Any]:
    """List the VMs and templates with their size, power and address.

    .. code-block:: bash

        salt-cloud -Q
    """
    with _listing() as driver:
        return nodes.basic(driver.session)


def list_nodes_full(call: str | None = None) -> dict[str, Any]:
    """List the VMs and templates with their devices, files and networks too.

    .. code-block:: bash

        salt-cloud -F
    """
    with _listing() as driver:
        return nodes.full(driver.session)


def list_nodes_select(call: str | None = None) -> dict[str, Any]:
    """List the VMs and templates with the keys that `query.selection` names.

    .. code-block:: bash

        salt-cloud -S
    """
    return salt.utils.cloud.list_nodes_select(list_nodes_full(), __opts__["query.selection"], call)


def avail_images(call: str | None = None) -> dict[str, Any]:
    """List the templates.

    .. code-block:: bash

        salt-cloud --list-images vc1
    """
    with _driver() as driver:
        return nodes.templates(driver.session)


def show_instance(name: str, call: str | None = None) -> dict[str, Any]:
    """Show what `-F` shows, for one VM.

    .. code-block:: bash

        salt-cloud -a show_instance web1
    """
    with _driver(name) as driver:
        return nodes.one(driver.session, driver.find(name).ref)


def create(vm_: dict[str, Any]) -> dict[str, Any]:
    """Clone a VM, start it, and accept the key that its guest publishes.

    .. code-block:: bash

        salt-cloud -p debian web1.example.org
    """
    _announce("creating", vm_)
    with _driver(vm_["name"]) as driver:
        made = driver.create(vm_, lambda event: _announce(event, vm_))
    _announce("created", vm_)
    return made


def accept_key(name: str, call: str | None = None) -> str:
    """Accept a key that a guest has published only after its creation had ended.

    .. code-block:: bash

        salt-cloud -a accept_key web1.example.org
    """
    with _driver(name) as driver:
        return driver.accept_key(name)


def destroy(name: str, call: str | None = None) -> bool | None:
    """Delete a VM with its disks and its minion's key.

    .. code-block:: bash

        salt-cloud -d web1.example.org
    """
    _announce("destroying", {"name": name})
    try:
        with _driver(name) as driver:
            took_key = driver.destroy(name)
    except SaltCloudSystemExit as error:
        if call:
            raise
        log.error("%s", error)
        return False
    _announce("destroyed", {"name": name})
    # See `leave_keys_to`.
    return None if took_key and not call else True


def start(name: str, call: str | None = None) -> str:
    """Power a VM on.

    .. code-block:: bash

        salt-cloud -a start web1
    """
    with _driver(name) as driver:
        return driver.power(name, "start")


def stop(name: str, kwargs: dict[str, Any] | None = None, call: str | None = None) -> str:
    """Power a VM off. With `soft=True`, have its guest shut down, and wait for that.

    .. code-block:: bash

        salt-cloud -a stop web1 soft=True
    """
    with _driver(name) as driver:
        return driver.power(name, "shutdown" if settings.is_soft(kwargs) else "stop")


def suspend(name: str, call: str | None = None) -> str:
    """Suspend a VM.

    .. code-block:: bash

        salt-cloud -a suspend web1
    """
    with _driver(name) as driver:
        return driver.power(name, "suspend")


def reset(name: str, kwargs: dict[str, Any] | None = None, call: str | None = None) -> str:
    """Reset a VM. With `soft=True`, have its guest reboot.

    .. code-block:: bash

        salt-cloud -a reset web1
    """
    with _driver(name) as driver:
        return driver.reset(name, settings.is_soft(kwargs))


def reboot(name: str, call: str | None = None) -> str:
    """Have a VM's guest reboot.

    .. code-block:: bash

        salt-cloud -a reboot web1
    """
    return reset(name, {"soft": True})


@contextlib.contextmanager
def _driver(subject: str = "") -> Iterator[Driver]:
    provider = unwrap(__active_provider_name__)
    try:
        yield Driver(unwrap(__opts__), provider)
    except SalternError as error:
        raise SaltCloudSystemExit(f"{subject or provider}: {error}") from None


@contextlib.contextmanager
def _listing() -> Iterator[Driver]:
    """salt-cloud takes a list that fails for an empty one, and says nothing."""
    try:
        with _driver() as driver:
            yield driver
    except SaltCloudSystemExit as error:
        log.error("%s", error)
        raise


def _announce(event: str, vm: dict[str, Any]) -> None:
    # The VM's settings hold the provider's login, and what is meant for the guest may be secret.
    shown = [*_NAMES, *(settings.PUBLIC if event == "requesting" else ())]
    public = {key: vm[key] for key in (*_NAMES, *settings.PUBLIC) if key in vm}
    data = __utils__["cloud.filter_event"](event, public, shown)
    tag = f"salt/cloud/{vm['name']}/{event}"
    salt.utils.cloud.fire_event("event", _EVENTS[event], tag, __opts__["sock_dir"], data)
