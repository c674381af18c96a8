"""salt-cloud handles minion keys by itself, around whatever a driver does.

Before a create it makes a key pair and writes it over any key of that id. After a destroy it
deletes the key that is named like the VM, or begins so. A driver has no say in either.
"""

from collections.abc import Callable
from typing import Any

import salt.cloud
import salt.pillar
from salt.exceptions import SaltCloudSystemExit

from saltern.compat.probes import mentions, probe
from saltern.compat.versions import plain
from saltern.compat.wrapping import wrap


@probe("cloud keys", "salt-cloud could replace a minion's key, and the vsphere driver refuses")
def handles_keys_as_known() -> bool:
    cloud = salt.cloud.Cloud
    return mentions(cloud.create, "vm_", "local_master", "accept_key", "pub_key") and mentions(
        cloud.destroy, "remove_key", "processed"
    )


def leave_keys_to(driver: str) -> None:
    """From now on this driver's `create` gets no key pair, and nothing is accepted for it.

    Its `destroy` returns None if it has removed the key, True to leave that to salt-cloud, and
    False if it has failed. An exception would, in a parallel run, cost the living VM its key.
    """
    handles_keys_as_known.require()

    def create(original: Callable[..., Any], cloud: Any, vm_: Any, **more: Any) -> Any:
        if vm_["provider"].endswith(f":{driver}"):
            vm_, more = {**vm_, "pub_key": None}, {**more, "local_master": False}
        return original(cloud, vm_, **more)

    def destroy(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        outcome = original(*args, **kwargs)
        ours = [one[driver] for one in outcome.values() if isinstance(one, dict) and driver in one]
        if failed := sorted(name for vms in ours for name, done in vms.items() if done is False):
            raise SaltCloudSystemExit(f"See the errors above for {', '.join(failed)}")
        for vms in ours:
            vms.update({name: True for name, done in vms.items() if done is None})
        return outcome

    wrap(salt.cloud.Cloud, "create", create)
    wrap(salt.cloud.Cloud, "destroy", destroy)


def pillar_of(master_opts: dict[str, Any], minion_id: str, grains: Any) -> dict[str, Any]:
    """A minion's pillar, as the master compiles it."""
    return plain(salt.pillar.Pillar(master_opts, grains, minion_id, "base").compile_pillar())
