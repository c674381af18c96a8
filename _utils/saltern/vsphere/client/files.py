"""Files that vSphere hands out or takes in at a URL, which is often on an ESXi host."""

import ssl
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from saltern.vsphere.client import config
from saltern.vsphere.client.session import Session
from saltern.vsphere.client.transport import Transport, fingerprint


def pin_of(host: Mapping[str, Any]) -> str | None:
    """The fingerprint by which vCenter knows a host. Version 9 may give only the certificate."""
    if certificate := host.get("sslCertificate"):
        return fingerprint(ssl.PEM_cert_to_DER_cert(certificate.strip()))
    shown = host.get("sslThumbprint")
    return config.thumbprint(shown, "the host's thumbprint") if shown else None


def download(session: Session, url: str, pin: str | None) -> bytes:
    transport, path = _reach(session, url, pin)
    with transport.exchange("GET", path, statuses=[200]) as (chunks, _):
        return b"".join(chunks)


def upload(
    session: Session,
    verb: str,
    url: str,
    pin: str | None,
    chunks: Iterator[bytes],
    headers: Mapping[str, str],
) -> None:
    transport, path = _reach(session, url, pin)
    with transport.exchange(verb, path, chunks, headers, (200, 201)):
        pass


def _reach(session: Session, url: str, pin: str | None) -> tuple[Transport, str]:
    """Always by HTTPS, whatever the URL says. It holds a ticket, so no login is sent."""
    parts, login = urlsplit(url), session.login
    path = parts.path + (f"?{parts.query}" if parts.query else "")
    if parts.hostname == "*":
        return session.transport, path
    address: dict[str, Any] = {"host": parts.hostname, "port": parts.port or 443}
    ca_file = None if pin else login.ca_file
    return Transport(replace(login, **address, ssl_thumbprint=pin, ca_file=ca_file)), path
