"""What the objects of one job share: bulk reads, a limit on writes, and the wait for tasks."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from saltern.errors import SalternError
from saltern.vsphere.client.config import Profile
from saltern.vsphere.client.session import Session
from saltern.vsphere.client.wire import Ref
from saltern.vsphere.inventory import InventoryTree
from saltern.vsphere.jobs.tasks import Tasks
from saltern.vsphere.kinds import CLUSTER, DATACENTER, HOST

Value = TypeVar("Value")
_GATHERING_SECONDS = 0.1


def handle_of(session: Session, ref: Ref) -> str:
    return "/".join((session.about.get("instanceUuid", ""), *ref))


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
        self._groups: dict[Hashable, tuple[list[Any], Future[Any]]] = {}

    def __exit__(self, *_: object) -> None:
        """The session outlives the job."""

    def add(self, refs: Iterable[Ref]) -> None:
        with self._lock:
            for ref in refs:
                self._values.setdefault(ref, {})

    def refs(self) -> list[Ref]:
        with self._lock:
            return list(self._values)

    def read(self, ref: Ref, paths: Sequence[str]) -> list[Any]:
        """The value of each path: None if unset, and the error if it could not be read."""
        while True:
            with self._lock:
                known = self._values.setdefault(ref, {})
                if all(path in known for path in paths):
                    return [known[path] for path in paths]
            with self.gate((ref.type, *paths)):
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
        with self.gate(key):
            store = self._shared
            if key not in store:
                try:
                    store[key] = load()
                except SalternError as error:
                    store[key] = error
        if isinstance(store[key], SalternError):
            raise SalternError(str(store[key]))
        return store[key]

    def has_shared(self, key: Hashable) -> bool:
        return key in self._shared

    def forget_shared(self) -> None:
        self._shared = {}

    def inventory(self, *kinds: str) -> InventoryTree:
        """The tree down to the hosts, and the objects of these kinds."""
        extra = dict.fromkeys(sorted({*kinds} - {DATACENTER, CLUSTER, HOST}), ())
        return self.shared(("inventory", *extra), lambda: InventoryTree(self.session, extra))

    def together(self, key: Hashable, item: Any, send: Callable[[list[Any]], Value]) -> Value:
        """Make one request for the items of all who come with this key at about the same time."""
        with self._lock:
            items, answer = self._groups.setdefault(key, ([], Future()))
            items.append(item)
            is_first = len(items) == 1
        if is_first:
            seen = 0
            while seen < len(items):
                seen = len(items)
                time.sleep(_GATHERING_SECONDS)
            with self._lock:
                del self._groups[key]
            try:
                answer.set_result(send(items))
            except Exception as error:
                answer.set_exception(error)
        return answer.result()

    def gate(self, key: Hashable) -> threading.Lock:
        """A lock for work that the job's objects must do one after another."""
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
