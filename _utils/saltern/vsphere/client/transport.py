"""HTTPS to one server: verified before a byte is sent, and never without a deadline."""

import contextlib
import hashlib
import http.client
import os
import selectors
import ssl
import time
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere.client.config import Login

_DIGESTS = {40: "sha1", 64: "sha256", 128: "sha512"}
# Servers and firewalls drop idle connections, and a write that meets one cannot be repeated.
_MAX_IDLE_SECONDS = 10
_CHUNK = 1 << 16


class Unreachable(SalternError):
    """No answer. If the request was `sent`, the server may have acted on it."""

    def __init__(self, message: str, *, sent: bool, timed_out: bool = False):
        super().__init__(message)
        self.sent, self.timed_out = sent, timed_out


class _Socket(ssl.SSLSocket):
    """A plain timeout starts anew with each byte, so a trickle would outlast any deadline."""

    deadline = 0.0

    def recv_into(self, *args: Any, **kwargs: Any) -> int:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self.settimeout(left)
        return super().recv_into(*args, **kwargs)


def fingerprint(certificate: bytes, digits: int = 64) -> str:
    return hashlib.new(_DIGESTS[digits], certificate, usedforsecurity=False).hexdigest()


def with_colons(digits: str) -> str:
    return bytes.fromhex(digits).hex(":").upper()


class Transport:
    """A pool of connections. Threads may share it, and a forked child starts its own."""

    def __init__(self, login: Login):
        self._login = login
        self._context = _context(login)
        self._idle: dict[int, list[tuple[float, http.client.HTTPSConnection]]] = {}
        self.name = f"{login.host}:{login.port}"

    @contextlib.contextmanager
    def exchange(
        self,
        verb: str,
        path: str,
        body: bytes | Iterator[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
        statuses: Container[int] = (200, 500),
    ) -> Iterator[tuple[Iterator[bytes], http.client.HTTPResponse]]:
        """Send one request; yield the chunks of the answer's body, and the answer."""
        deadline = time.monotonic() + self._login.timeout
        connection, response, sent = None, None, False
        try:
            connection = self._reuse() or self._connect()
            link: Any = connection.sock
            link.deadline = deadline
            link.settimeout(self._login.timeout)
            sent = True
            connection.request(verb, path, body, dict(headers or {}))
            if isinstance(body, Iterator):
                # An upload may take hours, and fails only if it stalls.
                link.deadline = time.monotonic() + self._login.timeout
            response = connection.getresponse()
            if response.status not in statuses:
                raise http.client.HTTPException(f"HTTP {response.status} {response.reason}")
            yield _chunks(response), response
        except TimeoutError:
            message = f"{self.name} did not answer within {self._login.timeout:g} s"
            raise Unreachable(message, sent=sent, timed_out=True) from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            raise Unreachable(f"cannot reach {self.name}: {cause}", sent=sent) from None
        finally:
            if connection and connection.sock and response and response.isclosed():
                self._pool().append((time.monotonic(), connection))
            elif connection:
                connection.close()

    def _pool(self) -> list[tuple[float, http.client.HTTPSConnection]]:
        # Two processes that write to one TLS connection ruin it for both.
        return self._idle.setdefault(os.getpid(), [])

    def _reuse(self) -> http.client.HTTPSConnection | None:
        while True:
            try:
                since, connection = self._pool().pop()
            except IndexError:
                return None
            if time.monotonic() - since < _MAX_IDLE_SECONDS and not _was_closed(connection):
                return connection
            connection.close()

    def _connect(self) -> http.client.HTTPSConnection:
        login = self._login
        connection = http.client.HTTPSConnection(
            login.host, login.port, timeout=login.timeout, context=self._context
        )
        # Left on, http.client would reconnect by itself, past the check of the pin.
        connection.auto_open = False
        try:
            connection.connect()
        except ssl.SSLCertVerificationError as error:
            raise SalternError(
                f"the certificate of {self.name} is not trusted: {error.verify_message}. Beside "
                "its password, set `ca_file` to its CA's certificate, or `ssl_thumbprint` to its "
                "SHA-256 fingerprint; `verify_ssl: false` turns the check off"
            ) from None
        if pin := login.ssl_thumbprint:
            link: Any = connection.sock
            found = fingerprint(link.getpeercert(binary_form=True), len(pin))
            if found != pin:
                connection.close()
                raise SalternError(
                    f"the certificate of {self.name} does not match `ssl_thumbprint`: "
                    f"it has {with_colons(found)}"
                )
        return connection


def _chunks(response: http.client.HTTPResponse) -> Iterator[bytes]:
    while chunk := response.read(_CHUNK):
        yield chunk
    if response.length:
        raise http.client.HTTPException("the answer was cut short")


def _was_closed(connection: http.client.HTTPSConnection) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return bool(selector.select(0))


def _context(login: Login) -> ssl.SSLContext:
    # Not create_default_context: since Python 3.13 its strict mode refuses many a vCenter's CA.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.sslsocket_class = _Socket
    if login.verify_ssl and login.ca_file:
        try:
            # PEM is ASCII. A byte order mark, or a comment around the certificates, may be more.
            context.load_verify_locations(cadata=Path(login.ca_file).read_text("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise SalternError(f"cannot use ca_file {login.ca_file}: no PEM certificate") from None
        except OSError as error:
            raise SalternError(f"cannot use ca_file {login.ca_file}: {error.strerror}") from None
    elif login.verify_ssl and not login.ssl_thumbprint:
        context.load_default_certs()
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context
