"""One API session for each login, shared by every thread and process of a minion.

Salt forks for each job, so the session's cookie and the back-off after a wrong password live in
a file that only the minion can read.
"""

import contextlib
import functools
import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from saltern.common import disk
from saltern.errors import SalternError
from saltern.vsphere.client import wire
from saltern.vsphere.client.config import Login
from saltern.vsphere.client.transport import Transport, Unreachable
from saltern.vsphere.client.wire import Fault, Ref

SERVICE_INSTANCE = Ref("ServiceInstance", "ServiceInstance")
_FORMAT = 1
_MAX_BACKOFF_DOUBLINGS = 4
# A page must be read and decoded within one request's deadline.
PAGE = 250
_READS = (
    *("Retrieve", "Query", "CurrentTime", "fetch", "HostImageConfigGet", "DecodeLicense"),
    *("CreateImportSpec", "GetCustomizationSpec", "PbmRetrieve", "PbmQuery"),
)

Properties = dict[Ref, dict[str, Any]]


def digest(*parts: str) -> str:
    """A hash for storing: slow, since a password is among the parts."""
    secret, salt = "\0".join(parts).encode(), parts[0].encode()
    return hashlib.pbkdf2_hmac("sha256", secret, salt.ljust(16), 10_000).hex()[:40]


def of(login: Login, opts: Mapping[str, Any]) -> "Session":
    """This process's session for the login. It connects at its first use."""
    return _session(login, Path(opts["cachedir"], "saltern", "vsphere"))


class Session:
    def __init__(self, login: Login, folder: Path):
        self.login, self.folder = login, folder
        self.transport = Transport(login)
        key = digest(f"{login.user}@{login.host}:{login.port}", *login.passwords)
        self.key, self._file = key, folder / f"session-{key}.json"
        self._content: dict[str, Any] = {}
        self._record: dict[str, Any] = {}

    @property
    def about(self) -> dict[str, Any]:
        """The server's product and version, as of the last login."""
        return self._current()["about"]

    @property
    def root(self) -> Ref:
        return Ref(*self._current()["rootFolder"])

    @property
    def password(self) -> str:
        """The one that the server took."""
        return self.login.passwords[self._current()["password_number"]]

    def service(self, name: str) -> Ref:
        """One of the server's managers, such as "ovfManager"."""
        self._content = self._content or self.call(SERVICE_INSTANCE, "RetrieveServiceContent")
        if name not in self._content:
            raise SalternError(f"{self.login.host} has no {name}; this takes a vCenter")
        return self._content[name]

    def ping(self) -> None:
        self.call(SERVICE_INSTANCE, "CurrentTime")

    def call(self, this: Ref, method: str, /, **arguments: Any) -> Any:
        """Invoke a method. A write is sent again only if the server refused the session."""
        record = self._current()
        try:
            return self._attempt(record, this, method, arguments)
        except Fault as fault:
            if fault.kind != "NotAuthenticated":
                raise
        return self._attempt(self._renew(record["cookie"]), this, method, arguments)

    def collect(
        self,
        objects: Sequence[Mapping[str, Any]],
        paths: Mapping[str, Sequence[str]],
        page_size: int = PAGE,
    ) -> Properties:
        """Read `paths`, by type, of all that the ObjectSpecs lead to. Deleted ones are left out."""
        spec = {
            "propSet": [{"type": kind, "pathSet": list(names)} for kind, names in paths.items()],
            "objectSet": list(objects),
            "reportMissingObjectsInResults": True,
        }
        collector = Ref(*self._current()["propertyCollector"])
        found, token = self.call(
            collector, "RetrievePropertiesEx", specSet=[spec], options={"maxObjects": page_size}
        )
        while token:
            try:
                page, token = self.call(collector, "ContinueRetrievePropertiesEx", token=token)
            except Fault:
                with contextlib.suppress(SalternError):
                    self.call(collector, "CancelRetrievePropertiesEx", token=token)
                raise
            found += page
        return {ref: values for ref, values in found if not _holds(values, "ManagedObjectNotFound")}

    def _attempt(
        self, record: dict[str, Any], this: Ref, method: str, arguments: Mapping[str, Any]
    ) -> Any:
        try:
            return self._send(record, this, method, arguments)[0]
        except Unreachable as error:
            if error.sent and method.startswith(_READS) and not error.timed_out:
                return self._send(record, this, method, arguments)[0]
            if not error.sent or method.startswith((*_READS, "Continue")):
                raise
            message = f"{error}. {method} may have taken effect, so it was not sent again"
            raise Unreachable(message, sent=True) from None

    def _send(
        self, record: Mapping[str, Any], this: Ref, method: str, arguments: Mapping[str, Any]
    ) -> tuple[Any, list[str]]:
        action, body = wire.request(record["version"], this, method, arguments)
        headers = {"SOAPAction": action, "Content-Type": "text/xml; charset=utf-8"}
        headers |= {"User-Agent": "saltern", "Cookie": record.get("cookie", "")}
        path = "/sdk"
        if wire.is_storage_policy(method):
            path, body = "/pbm/sdk", wire.with_session(body, record["cookie"])
        with self.transport.exchange("POST", path, body, headers) as (chunks, response):
            result = wire.reply(method, chunks)
        # A read without a session succeeds, with this fault in place of each property.
        if method.endswith("RetrievePropertiesEx") and any(
            _holds(values, "NotAuthenticated") for _, values in result[0]
        ):
            raise Fault("NotAuthenticated")
        return result, response.headers.get_all("Set-Cookie", [])

    def _current(self) -> dict[str, Any]:
        return self._record or self._renew(None)

    @contextlib.contextmanager
    def _stored(self) -> Iterator[dict[str, Any]]:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with disk.locked(self._file.with_suffix(".lock")):
                record = {}
                # It is only a cache: the price of losing it is one login.
                with contextlib.suppress(SalternError):
                    record = disk.read_record(self._file, _FORMAT)
                yield record
        except OSError as error:
            raise SalternError(
                f"cannot keep the vSphere session in {self.folder}: {error}"
            ) from None

    def _renew(self, refused_cookie: str | None) -> dict[str, Any]:
        """Take the session that another thread or process has made, or else log in."""
        versions, asked = wire.schema().versionIdMap, time.time()
        with self._stored() as record:
            usable = record.get("cookie") not in (None, refused_cookie)
            if not (usable and record["version"] in versions):
                record = self._log_in_once(record, asked)
            self._record = record
        return record

    def _log_in_once(self, record: dict[str, Any], asked: float) -> dict[str, Any]:
        # Those who queued behind a login that timed out must not each wait as long again.
        if asked < record.get("unreachable_at", 0) <= time.time():
            raise Unreachable(record["unreachable"], sent=False)
        rejections = record.get("rejections", 0)
        left = self._backoff(rejections) - abs(time.time() - record.get("rejected_at", 0))
        if left <= 0:
            # Where a rejection cannot be recorded, every job would try the password again.
            disk.write_record(self._file, _FORMAT, record | {"tried_at": time.time()})
            try:
                record = self._log_in(record.get("password_number", 0))
            except Unreachable as error:
                record |= {"unreachable": str(error), "unreachable_at": time.time()}
                raise
            except Fault as fault:
                if fault.kind != "InvalidLogin":
                    raise SalternError(f"cannot log in to {self.transport.name}: {fault}") from None
                record = {"rejections": rejections + 1, "rejected_at": time.time()}
                left = self._backoff(rejections + 1)
            finally:
                disk.write_record(self._file, _FORMAT, record)
        if left > 0:
            raise SalternError(
                f"{self.transport.name} rejected the password of {self.login.user}. So as not to "
                f"lock the account, it is next tried in {left:.0f} s; a changed one, at once"
            )
        return record

    def _backoff(self, rejections: int) -> float:
        doublings = min(rejections - 1, _MAX_BACKOFF_DOUBLINGS)
        return self.login.login_backoff * 2**doublings if rejections else 0

    def _log_in(self, last_good: int) -> dict[str, Any]:
        with self.transport.exchange("GET", "/sdk/vimServiceVersions.xml") as (chunks, _):
            record: dict[str, Any] = {"version": wire.newest_common_version(b"".join(chunks))}
        content, _ = self._send(record, SERVICE_INSTANCE, "RetrieveServiceContent", {})
        for name in ("about", "rootFolder", "propertyCollector", "sessionManager"):
            record[name] = content[name]
        rejection = Fault("InvalidLogin")
        for number in sorted(range(len(self.login.passwords)), key=lambda n: n != last_good):
            login = {"userName": self.login.user, "password": self.login.passwords[number]}
            try:
                _, cookies = self._send(record, content["sessionManager"], "Login", login)
            except Fault as fault:
                if fault.kind != rejection.kind:
                    raise
                continue
            cookie = "; ".join(line.partition(";")[0] for line in cookies)
            return record | {"cookie": cookie, "password_number": number}
        raise rejection


_session = functools.lru_cache(maxsize=256)(Session)


def _holds(values: Mapping[str, Any], kind: str) -> bool:
    # A task's `info.error` is a value, and says nothing about this read.
    faults = (value for path, value in values.items() if path != "info.error")
    return any(isinstance(value, Fault) and value.kind == kind for value in faults)
