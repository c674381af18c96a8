"""The listener that GitLab and GitHub call after a push."""

import hashlib
import hmac
import ssl
import threading
from collections.abc import Callable, Mapping
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from saltern.deploy.site import read_secret
from saltern.errors import SalternError

# GitHub's own limit.
MAX_BODY_BYTES = 25 * 2**20
MAX_CONNECTIONS = 16
TIMEOUT_SECONDS = 10


def listen(config: Mapping[str, Any], on_push: Callable[[], None]) -> ThreadingHTTPServer:
    """Serve in a background thread. The body is only authenticated, never interpreted."""
    if not config.get("secret_file"):
        raise SalternError("the webhook needs a secret: set salt:master:webhook:secret")
    address = config.get("interface", "127.0.0.1"), int(config["port"])
    server = _Server(address, read_secret(config["secret_file"]).encode(), on_push)
    if config.get("ssl_cert"):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(config["ssl_cert"], config.get("ssl_key"))
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def is_authentic(secret: bytes, headers: Message, body: bytes) -> bool:
    signature = "sha256=" + hmac.new(secret, body, hashlib.sha256).hexdigest()
    proofs = {"X-Gitlab-Token": secret, "X-Hub-Signature-256": signature.encode()}
    return any(
        hmac.compare_digest(headers.get(name, "").encode("latin-1"), proof)
        for name, proof in proofs.items()
    )


class _Server(ThreadingHTTPServer):
    def __init__(self, address: tuple[str, int], secret: bytes, on_push: Callable[[], None]):
        super().__init__(address, _Handler)
        self.secret, self.on_push = secret, on_push
        self.places = threading.Semaphore(MAX_CONNECTIONS)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self.places.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self.places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A caller that hangs up is not the master's problem."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = TIMEOUT_SECONDS

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            answer = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        elif is_authentic(self.server.secret, self.headers, self.rfile.read(int(length))):
            self.server.on_push()
            answer = HTTPStatus.ACCEPTED
        else:
            answer = HTTPStatus.UNAUTHORIZED
        self.send_response(answer)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        """A URL may hold a secret."""
