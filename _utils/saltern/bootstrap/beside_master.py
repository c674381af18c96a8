"""What runs beside a master and reads its config: salt-api, salt-syndic and salt-ssh."""

import ipaddress
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import salt.syspaths

from saltern.common import config_files
from saltern.errors import SalternError

# Salt reads these after master.conf, so what they complete is not undone.
API_FILE, SYNDIC_FILE = "salt_api.conf", "salt_syndic.conf"
# Each of Salt's web servers, and its name for the address that it listens on.
_SERVERS = {"rest_cherrypy": "host", "rest_tornado": "address"}
# Not `wheel`, which manages keys and config, nor `ssh`.
_CLIENTS = ["local", "local_async", "runner", "runner_async"]
_WHERE = "salt:master:config"


def api(settings: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    """The file and its options, and the certificate to make if the site has none."""
    given, folder = _master_options(settings), Path(settings["config_dir"], "pki", "api")
    logins = given.get("external_auth")
    if not isinstance(logins, Mapping) or not any(logins.values()):
        raise SalternError(f"salt.api needs {_WHERE}:external_auth, to know who may log in")
    if "auto" in logins:
        raise SalternError(f"{_WHERE}:external_auth:auto would take any password")
    if given.get("rest_wsgi"):
        raise SalternError(f"{_WHERE}:rest_wsgi has no TLS: use rest_cherrypy")
    own = {"ssl_crt": str(folder / "api.crt"), "ssl_key": str(folder / "api.key")}
    named = [name for name in _SERVERS if given.get(name)] or ["rest_cherrypy"]
    servers = {name: _server(name, given.get(name) or {}, own) for name in named}
    hosts = dict.fromkeys([*names, "localhost", "127.0.0.1"])
    hosts |= dict.fromkeys(str(servers[name][_SERVERS[name]]) for name in named)
    is_wanted = any(server.get("ssl_crt") == own["ssl_crt"] for server in servers.values())
    return {
        "file": str(Path(settings["config_dir"], "master.d", API_FILE)),
        "config": servers
        | ({} if "netapi_enable_clients" in given else {"netapi_enable_clients": _CLIENTS}),
        "certificate": is_wanted and {**own, "folder": str(folder), "names": _alt_names(hosts)},
    }


def syndic(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The file and its options, and the folder of running jobs."""
    given = _master_options(settings)
    if not given.get("syndic_master"):
        raise SalternError(f"salt.syndic needs {_WHERE}:syndic_master, the master above this one")
    return {
        "file": str(Path(settings["config_dir"], "master.d", SYNDIC_FILE)),
        # A syndic logs in with the minion's key, which the master's user cannot read.
        "config": {"syndic_user": given.get("syndic_user", settings["user"])},
        "jobs": f"{given.get('cachedir') or Path(salt.syspaths.CACHE_DIR, 'master')}/proc",
    }


def roster(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The file and its text."""
    targets = settings["ssh"]["roster"]
    for name, target in targets.items():
        if not isinstance(name, str):
            raise SalternError(f"salt:ssh:roster:{name} must be in quotes")
        if not (target.get("host") if isinstance(target, Mapping) else isinstance(target, str)):
            raise SalternError(f"salt:ssh:roster:{name} needs a host")
    usual = Path(settings["config_dir"], "roster")
    # Without the first line, salt-ssh would read a password as Jinja.
    text = f"#!yaml\n{config_files.render(targets)}"
    return {"file": _master_options(settings).get("roster_file") or str(usual), "text": text}


def _master_options(settings: Mapping[str, Any]) -> dict[str, Any]:
    """What was written by hand, then pillar. Our own files hold yesterday's pillar."""
    files = config_files.files_of(Path(settings["config_dir"]), "master")
    theirs = (path for path in files if path.name not in ("master.conf", API_FILE, SYNDIC_FILE))
    by_hand = {key: value for path in theirs for key, value in config_files.read_file(path).items()}
    return by_hand | settings["master"]["config"]


def _server(name: str, given: Any, certificate: Mapping[str, str]) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise SalternError(f"{_WHERE}:{name} must be a mapping")
    address = _SERVERS[name]
    server = {
        address: "127.0.0.1",
        "port": 8000,
        **{k: v for k, v in given.items() if v is not None},
    }
    if type(server["port"]) is not int or not 0 < server["port"] < 2**16:
        raise SalternError(f"{_WHERE}:{name}:port must be a port number")
    if server.get("disable_ssl"):
        if not _is_loopback(server[address]):
            raise SalternError(f"{_WHERE}:{name}:disable_ssl is only for a loopback {address}")
        return server
    if len(certificate.keys() & server.keys()) == 1:
        raise SalternError(f"{_WHERE}:{name} needs both ssl_crt and ssl_key, or neither")
    return {**certificate, **server}


def _ip(host: Any) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(str(host))
    except ValueError:
        return None


def _is_loopback(host: Any) -> bool:
    return ip.is_loopback if (ip := _ip(host)) else host == "localhost"


def _alt_names(hosts: Mapping[str, None]) -> str:
    """As openssl takes them. A minion's id need not be a host name."""
    return ",".join(
        f"IP:{ip}" if ip else f"DNS:{host}"
        for host, ip in ((host, _ip(host)) for host in hosts)
        if (not ip.is_unspecified if ip else re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]*", host))
    )
