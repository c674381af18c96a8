"""A VM's own minion. Its guest makes a key and publishes it, and vCenter is the witness.

Two entries of the VM's `extraConfig` carry this. The guest writes the key into the first. The
second, which no guest can see, names the minion and the VM's own id, so it is void in a clone.
"""

import base64
import contextlib
import logging
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import salt.utils.yaml

from saltern.errors import SalternError
from saltern.vsphere.jobs.batch import handle_of
from saltern.vsphere.jobs.changes import Change, Plan
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.machines import vms
from saltern.vsphere.parameters import CloneSettings

log = logging.getLogger(__name__)

_KEY, _CLAIM = "guestinfo.saltern.key", "saltern.minion"
# vSphere keeps what a guest writes only under a name that was there at power-on.
_WAITING, _FAILED = "waiting", "failed: "

# cloud-init runs this once for each VM, and so again in a clone, which thereby loses the key.
_SCRIPT = """#!/bin/sh
set -eu
conf=${{SALT_CONFIG_DIR:-/etc/salt}}
pki={pki}
publish() {{ vmware-rpctool "info-set {entry} $1"; }}
trap 'publish "{failed}$problem"' EXIT

problem='it has no service salt-minion'
systemctl stop salt-minion
problem='the config of the minion cannot be written'
rm -f "$pki/minion.pem" "$pki/minion.pub" "$pki/minion_master.pub" "$conf/minion_id"
echo {config} | base64 -d >"$conf/minion"
echo {grains} | base64 -d >"$conf/grains"
problem='salt-minion does not start'
systemctl enable --now salt-minion

problem='salt-minion has made no key, as when it cannot resolve the name of its master'
seconds=0
until grep -qs 'END PUBLIC KEY' "$pki/minion.pub"; do
    [ $((seconds += 1)) -le 600 ]
    sleep 1
done
publish "$(base64 <"$pki/minion.pub" | tr -d '\\n')"
trap - EXIT
"""


@dataclass(frozen=True)
class Minion:
    """What the guest is to become."""

    id: str
    config: Mapping[str, Any]
    grains: Mapping[str, Any]
    seconds: int

    @classmethod
    def of(cls, name: str, clone: CloneSettings) -> "Minion | None":
        config = dict(clone.minion or {})
        if not (clone.deploy or (clone.deploy is None and (config or clone.grains))):
            return None
        own_grains, given = config.pop("grains", None) or {}, config.get("id", name)
        if not isinstance(own_grains, Mapping) or type(given) not in (str, int):
            raise SalternError("minion:id must be text, and minion:grains a mapping")
        domain = str(config.get("append_domain") or "")
        whole = str(given) if str(given).endswith(domain) else f"{given}.{domain}"
        # If an impostor has asked first, the master denies the guest until its key is accepted.
        config = {"rejected_retry": True, **config, "id": whole}
        return cls(whole, config, {**own_grains, **(clone.grains or {})}, clone.deploy_timeout)


def script(vm: Target, minion: Minion) -> str:
    parent = vm.origin.master.parent
    grains = {**minion.grains, **({"vm_identity": f"{parent}.vm.{vm.ref.id}"} if parent else {})}
    documents = {
        name: base64.b64encode(salt.utils.yaml.safe_dump(dict(data)).encode()).decode()
        for name, data in (("config", minion.config), ("grains", grains))
    }
    pki = shlex.quote(str(minion.config.get("pki_dir", "/etc/salt/pki/minion")))
    return _SCRIPT.format(pki=pki, entry=_KEY, failed=_FAILED, **documents)


def entries(vm: Target, minion: Minion) -> dict[str, str]:
    """For a new VM's `extraConfig`, over any that it has inherited."""
    return {_KEY: _WAITING, _CLAIM: f"{vm.ref.id} {minion.id}"}


def claimed_id(vm: Target) -> str | None:
    """The minion that this very VM was made to be."""
    owner, _, minion = str(vms.extra_config(vm).get(_CLAIM, "")).partition(" ")
    return minion if owner == vm.ref.id else None


def plan_for_new(vcenter: Target, minion: Minion, made: Callable[[], Target]) -> Plan:
    """This raises now if the master would refuse the id."""
    vcenter.origin.master.ask("check", minion.id, "a new VM", None)
    return [_acceptance(made, minion.id, minion.seconds)]


def plan_for_existing(vm: Target, minion_id: str, seconds: int, *, runs: bool) -> Plan:
    """Accept a key that came late. A VM that was made in another way is left alone."""
    claimed = claimed_id(vm)
    if claimed not in (None, minion_id):
        raise SalternError(f"it was made to be the minion {claimed}, and not {minion_id}")
    if claimed is None:
        return []
    key = None
    with contextlib.suppress(SalternError):
        key = _published(vm)
    if _ask(vm, "check", minion_id, key) or not (key or runs):
        return []
    return [_acceptance(lambda: vm, minion_id, seconds)]


def plan_release(vm: Target) -> Plan:
    """What follows the VM's removal."""
    if not (minion := claimed_id(vm)):
        return []
    try:
        if not _ask(vm, "check", minion, None):
            return []
    except SalternError as error:
        note = f"{error}. So a key of {minion} would stay"
        return [Change({}, {"warning": note}, lambda: log.warning("%s", note))]

    def make() -> None:
        try:
            _ask(vm, "release", minion, None)
        except SalternError as error:
            message = f"it is gone, but its key is not: {error}. Run salt-key -d {minion}"
            raise SalternError(message) from None

    return [Change({"minion": minion}, {"minion": None}, make)]


def _acceptance(find: Callable[[], Target], minion_id: str, seconds: int) -> Change:
    def make() -> None:
        vm = find()
        try:
            vm.wait_until(lambda: bool(_published(vm)), "published a key", seconds)
            _ask(vm, "accept", minion_id, _published(vm))
        except SalternError as error:
            message = f"the VM {vm.name} ({vm.ref.id}) is left as it is, but is no minion: {error}"
            raise SalternError(message) from None
        vm.origin.changed_grains = True

    return Change({}, {"minion": minion_id}, make)


def _published(vm: Target) -> str | None:
    text = str(vms.extra_config(vm).get(_KEY) or _WAITING)
    if text.startswith(_FAILED):
        raise SalternError(f"its guest says {text.removeprefix(_FAILED)[:200]!r}")
    try:
        return None if text == _WAITING else base64.b64decode(text, validate=True).decode("ascii")
    except ValueError:
        raise SalternError(f"its {_KEY} holds no key") from None


def _ask(vm: Target, act: str, minion_id: str, key: str | None) -> bool:
    return vm.origin.master.ask(act, minion_id, handle_of(vm.batch.session, vm.ref), key)
