"""One object, as an operation sees it: plain blocking reads and writes."""

import time
from collections.abc import Callable
from typing import Any

from saltern.errors import SalternError
from saltern.identities.vouching import Master
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.inventory import Entity, InventoryTree, kind_of
from saltern.vsphere.jobs.batch import Batch
from saltern.vsphere.jobs.changes import NeedsEarlierState
from saltern.vsphere.kinds import DATACENTER, HOST, VM

CONNECTION = "runtime.connectionState"

# Writes after which the tree is another, and those that change a grain as well.
_RESHAPING = {
    *("AddHost_Task", "CloneVM_Task", "CreateClusterEx", "CreateDatacenter", "Destroy_Task"),
    *("AddStandaloneHost_Task", "MoveInto_Task", "CreateNasDatastore", "RemoveDatastore"),
    *("CreateFolder", "Rename_Task", "MoveIntoFolder_Task", "RelocateVM_Task", "CreateStoragePod"),
    *("CreateDVS_Task", "AddDVPortgroup_Task", "AddPortGroup", "RemovePortGroup"),
    *("CreateResourcePool", "HttpNfcLeaseComplete"),
}
_REGRAINING = {
    *("AddHost_Task", "CloneVM_Task", "CreateClusterEx", "CreateDatacenter", "Destroy_Task"),
    *("AddStandaloneHost_Task", "MoveInto_Task", "Rename_Task", "MoveIntoFolder_Task"),
    *("RelocateVM_Task", "HttpNfcLeaseComplete"),
    *("AddVirtualNic", "UpdateVirtualNic", "RemoveVirtualNic"),
    *("EnterMaintenanceMode_Task", "ExitMaintenanceMode_Task", "UpdateDnsConfig"),
    *("DisconnectHost_Task", "ReconnectHost_Task", "RebootHost_Task", "ShutdownHost_Task"),
    *("PowerDownHostToStandBy_Task", "PowerUpHostFromStandBy_Task", "RevertToSnapshot_Task"),
    *("PowerOnVM_Task", "PowerOffVM_Task", "SuspendVM_Task", "ShutdownGuest", "ReconfigVM_Task"),
}


class Target:
    # Of the `origin`: the way to the keys of native minions.
    master: Master

    def __init__(self, batch: Batch, ref: Ref, name: str, uuid: str | None = None):
        """`uuid` is of the vCenter that the object was found in, if that was in another job."""
        self.batch, self.ref, self.name, self._uuid = batch, ref, name, uuid
        self.changed_grains = False
        self.origin = self

    def other(self, ref: Ref, name: str) -> "Target":
        """Another object, on which the same operation works."""
        other = Target(self.batch, ref, name, self._uuid)
        other.origin = self.origin
        return other

    def peek(self, *paths: str) -> list[Any]:
        """What vSphere holds on the object, even if it cannot reach it."""
        return [_checked(value) for value in self._read(paths)]

    def read(self, *paths: str) -> list[Any]:
        """The values of the paths. A host or VM must be connected: otherwise they are stale."""
        if self.ref.type not in (HOST, VM):
            return self.peek(*paths)
        connection, *values = self._read((CONNECTION, *paths))
        if _checked(connection) != "connected":
            raise NeedsEarlierState(f"it is {connection}", ("connected", self.ref.id))
        return [_checked(value) for value in values]

    def get(self, path: str) -> Any:
        return self.read(path)[0]

    def refresh(self) -> "Target":
        """Read anew from here on. For a check that must not rest on the start of a long job."""
        self.batch.forget(self.ref)
        return self

    def locate(self) -> tuple[InventoryTree, Entity]:
        tree = self.batch.inventory(kind_of(self.ref))
        self._check_server()
        if self.ref not in tree.nodes:
            raise SalternError("it no longer exists, or this account may not read it")
        return tree, tree.nodes[self.ref]

    def datacenter(self) -> "Target":
        """The one that holds this object. For the vCenter itself, its only one."""
        tree = self.batch.inventory()
        found = tree.within(DATACENTER, self._place())
        if len(found) != 1:
            raise SalternError(f"there are {len(found)} datacenters, so name the one that you mean")
        return self.other(found[0].ref, found[0].name)

    def everything(self, kind: str) -> list["Target"]:
        """All of a kind in this object's datacenter, or for the vCenter itself, in any."""
        nodes = self.batch.inventory(kind).within(kind, self._place())
        self.batch.add(node.ref for node in nodes)
        return [self.other(node.ref, node.name) for node in nodes]

    def lookup(self, kind: str, name: str) -> "Target | None":
        """The one of `everything` that has this name."""
        found = self.batch.inventory(kind).select(kind, self._place() | {kind: name}, optional=True)
        return self.other(found[0].ref, found[0].name) if found else None

    def find(self, kind: str, name: str) -> "Target":
        node = self.batch.inventory(kind).one(kind, name, self._place())
        return self.other(node.ref, node.name)

    def names(self, kind: str, refs: list[Ref] | None) -> list[str]:
        """The names of other objects, in order. One that this account may not read has its id."""
        nodes = self.batch.inventory(kind).nodes
        return sorted(nodes[ref].name if ref in nodes else ref.id for ref in refs or [])

    def service(self, name: str) -> "Target":
        """One of the server's managers, such as "licenseManager"."""
        return self.other(self.batch.session.service(name), self.name)

    def manager(self, name: str) -> Ref:
        """One of a host's managers, such as "serviceSystem"."""
        (manager,) = self.peek(f"configManager.{name}")
        if manager is None:
            raise SalternError(f"it has no {name}")
        return manager

    def query(self, this: Ref, method: str, /, **arguments: Any) -> Any:
        """A read that the API offers only for one object at a time."""
        with self.batch.slots:
            return self.batch.session.call(this, method, **arguments)

    def write(
        self,
        method: str,
        /,
        *,
        on: Ref | str | None = None,
        seconds: float | None = None,
        **arguments: Any,
    ) -> Any:
        """Call a method of the object, or `on` another or a manager, and wait for its task."""
        this = self.manager(on) if isinstance(on, str) else on or self.ref
        self._check_server()
        try:
            result = self.query(this, method, **arguments)
            if method.endswith("_Task"):
                result = self.batch.tasks.wait(result, seconds or self.time_limit())
            return result
        finally:
            # Also after a failure, which may have come halfway.
            self.refresh()
            self.batch.forget(this)
            self.origin.changed_grains |= method in _REGRAINING
            if method in _RESHAPING:
                self.batch.forget_shared()

    def wait_until(self, done: Callable[[], bool], what: str, seconds: float) -> None:
        """Wait for what vSphere reports through no task, such as the end of a reboot."""
        started = time.monotonic()
        while True:
            self.refresh()
            if done():
                return
            waited = time.monotonic() - started
            if waited >= seconds:
                raise SalternError(f"it has not {what} after {seconds:g} s")
            time.sleep(min(max(waited / 4, 0.1), 5, seconds - waited))

    def time_limit(self, timeout: int = 0) -> float:
        """The caller's timeout, or else the profile's: to vSphere, 0 would mean for ever."""
        return timeout if timeout > 0 else self.batch.session.login.task_timeout

    def _place(self) -> dict[str, str]:
        if self.ref == self.batch.session.root:
            return {}
        tree, node = self.locate()
        datacenter = tree.holder(node, DATACENTER)
        return {DATACENTER: datacenter.ref.id} if datacenter else {}

    def _read(self, paths: tuple[str, ...]) -> list[Any]:
        values = self.batch.read(self.ref, paths)
        if not any(isinstance(value, SalternError) for value in values):
            self._check_server()
        return values

    def _check_server(self) -> None:
        session = self.batch.session
        if self._uuid is not None and self._uuid != session.about.get("instanceUuid", ""):
            raise SalternError(
                f"{session.login.host} is not the vCenter in which it was found; "
                "run saltutil.refresh_identities"
            )


def _checked(value: Any) -> Any:
    if isinstance(value, SalternError):
        # A copy: many threads may raise the same failure.
        raise SalternError(str(value))
    return value
