"""New virtual machines from an OVF descriptor with its files, or from an OVA archive of them."""

import contextlib
import functools
import os
import tarfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from saltern.errors import SalternError
from saltern.vsphere import arguments
from saltern.vsphere.client import files
from saltern.vsphere.inventory import escape
from saltern.vsphere.jobs.changes import Change, Plan, creation, having
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import HOST, VM
from saltern.vsphere.machines import adapters, relocation, vms
from saltern.vsphere.objects import datastores, pools
from saltern.vsphere.parameters import OvfSettings

_CHUNK = 1 << 20
_LARGEST_DESCRIPTOR = 16 << 20
# vSphere ends an upload of whose progress it has not heard for five minutes.
_PROGRESS_SECONDS = 30


class Appliance:
    """The files of an OVF or an OVA on this machine. Nothing is unpacked."""

    def __init__(self, path: str):
        self._path = Path(path)
        self._is_archive = self._path.suffix.lower() != ".ovf"
        with self._reading():
            if self._is_archive:
                with tarfile.open(path, "r:") as archive:
                    self.sizes = {one.name: one.size for one in archive if one.isfile()}
                names = [name for name in self.sizes if name.lower().endswith(".ovf")]
            else:
                beside = (one for one in self._path.parent.iterdir() if one.is_file())
                self.sizes = {one.name: one.stat().st_size for one in beside}
                names = [self._path.name]
            if not names or self.sizes.get(names[0], 0) > _LARGEST_DESCRIPTOR:
                raise SalternError(f"{path} holds no OVF descriptor")
            text = b"".join(self.chunks(names[0])).decode("utf-8-sig")
        self.descriptor = arguments.check(text, str, path)

    def chunks(self, name: str) -> Iterator[bytes]:
        with self._reading(), contextlib.ExitStack() as stack:
            file: IO[bytes] | None
            if self._is_archive:
                file = stack.enter_context(tarfile.open(self._path, "r:")).extractfile(name)
            else:
                file = stack.enter_context(self._path.with_name(name).open("rb"))
            assert file
            yield from iter(functools.partial(file.read, _CHUNK), b"")

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, tarfile.TarError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or f"it is no OVF or OVA ({error})"
            raise SalternError(f"cannot read {self._path}: {cause}") from None


def plan(
    place: Target, name: str, host_name: str, path: str, settings: OvfSettings, *, may_exist: bool
) -> Plan:
    if not os.path.isabs(path):
        raise SalternError("the OVF or OVA must be given by its absolute path on this minion")
    host = place.find(HOST, host_name)
    if existing := host.lookup(VM, name):
        if not may_exist:
            raise SalternError(f"{host.datacenter().name} already has a VM or template {name!r}")
        return vms.plan_power(existing, "powered-on") if settings.power_on else []
    appliance = Appliance(path)
    relocation.require_in_service(host)
    pool = pools.require(host.other(host.get("parent"), host.name), "")
    order = _import_spec(host, pool, name, appliance, settings)
    folder = host.datacenter().get("vmFolder")
    made: list[Target] = []

    def make() -> None:
        ref = pool.write("ImportVApp", spec=order["importSpec"], folder=folder, host=host.ref)
        made.append(_transfer(pool.other(ref, name), appliance, order.get("fileItem", [])))

    changes = having(creation({"host": host.name}, make), (VM, name))
    if settings.power_on:
        changes.append(
            Change({}, {"power_state": "poweredOn"}, lambda: made[0].write("PowerOnVM_Task"))
        )
    return changes


def _import_spec(
    host: Target, pool: Target, name: str, appliance: Appliance, settings: OvfSettings
) -> dict[str, Any]:
    """vSphere checks the descriptor against the host, and changes nothing."""
    if settings.datastore_name is not None:
        store = datastores.find(host, settings.datastore_name)
    elif len(stores := datastores.of_host(host)) == 1:
        (store,) = stores
    else:
        raise SalternError(f"{host.name} has {len(stores)} datastores, so give datastore_name")
    networks, properties = settings.networks or {}, settings.properties or {}
    choices = {
        "entityName": escape(name),
        "hostSystem": host.ref,
        "locale": "",
        "deploymentOption": settings.deployment_option or "",
        "diskProvisioning": settings.disk_provisioning,
        "networkMapping": [
            {"name": theirs, "network": adapters.find_network(host, ours).ref}
            for theirs, ours in networks.items()
        ],
        "propertyMapping": [{"key": key, "value": str(value)} for key, value in properties.items()],
    }
    order = host.query(
        host.service("ovfManager").ref,
        "CreateImportSpec",
        ovfDescriptor=appliance.descriptor,
        resourcePool=pool.ref,
        datastore=store,
        cisp=choices,
    )
    if order.get("error"):
        raise SalternError(f"vSphere refuses the OVF: {'; '.join(map(str, order['error']))}")
    if order["importSpec"]["_type"] != "VirtualMachineImportSpec":
        raise SalternError("the OVF holds several VMs, which is not supported")
    for item in order.get("fileItem", []):
        if item.get("compressionMethod") or item.get("chunkSize"):
            raise SalternError(f"{item['path']} is compressed or in chunks, which is not supported")
        # Only what lies beside the descriptor, whatever path it names.
        arguments.pick(appliance.sizes, item["path"], "the OVF lacks its file")
    return order


def _transfer(lease: Target, appliance: Appliance, items: list[Mapping[str, Any]]) -> Target:
    """Upload the files and return the VM. After a failure, vSphere deletes the VM again."""
    total, sent, told = sum(appliance.sizes[item["path"]] for item in items), 0, time.monotonic()

    def with_progress(name: str) -> Iterator[bytes]:
        nonlocal sent, told
        for chunk in appliance.chunks(name):
            yield chunk
            sent += len(chunk)
            if time.monotonic() - told > _PROGRESS_SECONDS:
                lease.query(lease.ref, "HttpNfcLeaseProgress", percent=100 * sent // total)
                told = time.monotonic()

    try:
        lease.wait_until(
            lambda: lease.get("state") != "initializing", "been made", lease.time_limit()
        )
        if lease.get("state") != "ready":
            raise SalternError(
                f"vSphere could not make it: {lease.batch.read(lease.ref, ['error'])[0]}"
            )
        info = lease.get("info")
        places = {one["importKey"]: one for one in info.get("deviceUrl", [])}
        for item in items:
            place = places[item["deviceId"]]
            headers = {"Content-Length": str(appliance.sizes[item["path"]])}
            if item["create"]:
                verb, headers["Overwrite"] = "PUT", "t"
            else:
                verb, headers["Content-Type"] = "POST", "application/x-vnd.vmware-streamVmdk"
            chunks = with_progress(item["path"])
            files.upload(
                lease.batch.session, verb, place["url"], files.pin_of(place), chunks, headers
            )
        lease.write("HttpNfcLeaseComplete")
    except Exception:
        with contextlib.suppress(SalternError):
            lease.write("HttpNfcLeaseAbort")
        raise
    return lease.other(info["entity"], lease.name)
