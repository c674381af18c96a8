"""vCenter's REST API, which is the only way to its tags. It has a session of its own."""

import base64
import contextlib
import functools
import json
import time
from typing import Any

from saltern.common import disk
from saltern.errors import SalternError
from saltern.vsphere.client.session import Session
from saltern.vsphere.client.wire import Fault

_FORMAT = 1
_UNAUTHENTICATED = "UNAUTHENTICATED"


class RestSession:
    """Like the SOAP session, it is shared through a file, and slow to try a password again."""

    def __init__(self, session: Session):
        self._session, self._token = session, ""
        self._file = session.folder / f"rest-{session.key}.json"

    def call(self, verb: str, path: str, body: Any = None) -> Any:
        token = self._token or self._renew("")
        try:
            return self._send(verb, path, body, {"vmware-api-session-id": token})
        except Fault as fault:
            if fault.kind != _UNAUTHENTICATED:
                raise
        return self._send(verb, path, body, {"vmware-api-session-id": self._renew(token)})

    def _renew(self, refused: str) -> str:
        # This logs in by SOAP first, so only a password that has worked is tried here.
        password = self._session.password
        with disk.locked(self._file.with_suffix(".lock")):
            record = {}
            with contextlib.suppress(SalternError):
                record = disk.read_record(self._file, _FORMAT)
            if record.get("token", refused) == refused:
                record = self._log_in(password, record.get("rejected_at", 0))
                disk.write_record(self._file, _FORMAT, record)
        if "token" not in record:
            login = self._session.login
            raise SalternError(
                f"the REST API of {login.host} rejected the password of {login.user}. So as not "
                f"to lock the account, it is tried only every {login.login_backoff:g} s"
            )
        self._token = record["token"]
        return self._token

    def _log_in(self, password: str, rejected_at: float) -> dict[str, Any]:
        login = self._session.login
        if abs(time.time() - rejected_at) < login.login_backoff:
            return {"rejected_at": rejected_at}
        basic = base64.b64encode(f"{login.user}:{password}".encode()).decode()
        try:
            return {
                "token": self._send("POST", "session", None, {"Authorization": f"Basic {basic}"})
            }
        except Fault as fault:
            if fault.kind == _UNAUTHENTICATED:
                return {"rejected_at": time.time()}
            raise SalternError(
                f"cannot log in to the REST API of {login.host}, which takes vCenter 7.0 U2 "
                f"or later: {fault}"
            ) from None

    def _send(self, verb: str, path: str, body: Any, headers: dict[str, str]) -> Any:
        text = None if body is None else json.dumps(body).encode()
        headers |= {"Content-Type": "application/json", "User-Agent": "saltern"}
        request = self._session.transport.exchange(verb, f"/api/{path}", text, headers, range(600))
        with request as (chunks, response):
            content = b"".join(chunks)
        try:
            answer = json.loads(content or "null")
        except ValueError:
            answer = None
            if response.status < 300:
                raise SalternError(f"the answer to /api/{path} is not JSON") from None
        if response.status < 300:
            return answer
        error = answer if isinstance(answer, dict) else {}
        kind = _UNAUTHENTICATED if response.status == 401 else error.get("error_type", "")
        causes = " ".join(one.get("default_message", "") for one in error.get("messages", []))
        raise Fault(kind, causes or f"HTTP {response.status} {response.reason}")


@functools.lru_cache(maxsize=256)
def of(session: Session) -> RestSession:
    return RestSession(session)
