"""What the objects of one job share: bulk reads, a limit on writes, and the wait for tasks."""

import math
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from saltern.errors import SalternError
from saltern.vsphere.client.config import Profile
from saltern.vsphere.client.session import Session
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.inventory import InventoryTree
from saltern.vsphere.jobs.tasks import Tasks
from saltern.vsphere.kinds import VM

Value = TypeVar("Value")


def parse_handle(handle: str) -> tuple[str, Ref]:
    """The vCenter's UUID and the object. An object's id means nothing in another vCenter."""
    uuid, kind, identifier = handle.split("/", 2)
    return uuid, Ref(kind, identifier)


class Batch(AbstractContextManager["Batch"]):
    """Thread-safe. The first to ask for a property reads it for every object of its type."""

    def __init__(self, session: Session, profile: Profile, refs: Iterable[Ref] = ()):
        self.session, self.profile = session, profile
        self.tasks = Tasks(session)
        self.slots = threading.Semaphore(math.ceil(session.login.concurrency))
        self._lock = threading.Lock()
        self._gates: dict[Hashable, threading.Lock] = {}
        self._values: dict[Ref, dict[str, Any]] = {ref: {} for ref in refs}
        self._shared: dict[Hashable, Any] = {}

    def __exit__(self, *_: object) -> None:
        """The session outlives the job."""

    def add(self, refs: Iterable[Ref]) -> None:
        with self._lock:
            for ref in refs:
                self._values.setdefault(ref, {})

    def read(self, ref: Ref, paths: Sequence[str]) -> list[Any]:
        """The value of each path: None if unset, and the error if it could not be read."""
        while True:
            with self._lock:
                known = self._values.setdefault(ref, {})
                if all(path in known for path in paths):
                    return [known[path] for path in paths]
            with self._gate((ref.type, *paths)):
                self._load(ref, paths)

    def forget(self, ref: Ref) -> None:
        """Drop what a write may have changed."""
        with self._lock:
            # A new dict, so that a read which is under way fills the old one.
            known = self._values.get(ref, {}).items()
            self._values[ref] = {
                path: value
                for path, value in known
                if path.startswith("configManager.") and isinstance(value, Ref)
            }

    def shared(self, key: Hashable, load: Callable[[], Value]) -> Value:
        """Load something once for the job, or until `forget_shared`."""
        with self._gate(key):
            store = self._shared
            if key not in store:
                try:
                    store[key] = load()
                except SalternError as error:
                    store[key] = error
        if isinstance(store[key], SalternError):
            raise SalternError(str(store[key]))
        return store[key]

    def forget_shared(self) -> None:
        self._shared = {}

    def inventory(self, *, vms: bool = False) -> InventoryTree:
        extra: dict[str, list[str]] = {VM: []} if vms else {}
        return self.shared(("inventory", vms), lambda: InventoryTree(self.session, extra))

    def _gate(self, key: Hashable) -> threading.Lock:
        with self._lock:
            return self._gates.setdefault(key, threading.Lock())

    def _load(self, asker: Ref, paths: Sequence[str]) -> None:
        with self._lock:
            missing = [path for path in paths if path not in self._values[asker]]
            lacking = {
                ref: known
                for ref, known in (self._values.items() if missing else ())
                if ref.type == asker.type and any(path not in known for path in missing)
            }
        if not lacking:
            return
        # A failure is kept too: otherwise each object would wait out a timeout of its own.
        failure = SalternError("it no longer exists, or this account may not read it")
        try:
            found = self.session.collect([{"obj": ref} for ref in lacking], {asker.type: missing})
        except SalternError as error:
            found, failure = {}, error
        with self._lock:
            for ref, known in lacking.items():
                for path in missing:
                    known[path] = found[ref].get(path) if ref in found else failure
