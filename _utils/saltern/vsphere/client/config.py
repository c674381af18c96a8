"""Where to connect and as whom: `saltext.vmware`, or the proxy's own block."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from saltern.errors import SalternError, suggestion
from saltern.vsphere import arguments

KEY = "saltext.vmware"
OLD_KEY = "vmware_config"
SECRET_KEYS = ("proxy", KEY, OLD_KEY)
DEFAULT = "default"

_ADDRESS = ("host", "url")
_USER = ("user", "username")
_PASSWORD = ("password", "passwords")
_LOGIN = (*_ADDRESS, *_USER, *_PASSWORD)
_TRUST = ("verify_ssl", "ca_file", "ssl_thumbprint")
_LIMITS = ("timeout", "task_timeout", "concurrency", "login_backoff")
SETTINGS = (*_LOGIN, "port", "protocol", *_TRUST, *_LIMITS)
# Blocks for hosts and for other VMware products. They too have a host and a user.
_NO_PROFILE = re.compile(r"esxi|esxi_host|(vmc|nsx|nsxt|sddc)(_connection_details)?")

_SHAPE = f"""Write it as:
{KEY}:
  host: vcenter.example.org
  user: salt
  password: ...
or put the same three keys below the name of a profile."""


@dataclass(frozen=True)
class Login:
    """One vCenter or ESXi host, and how to talk to it."""

    host: str
    port: int
    user: str
    passwords: tuple[str, ...] = field(repr=False)
    verify_ssl: bool = True
    ca_file: str | None = None
    # Lower-case hex digits.
    ssl_thumbprint: str | None = None
    timeout: float = 60
    task_timeout: float = 1800
    concurrency: float = 16
    login_backoff: float = 300


@dataclass(frozen=True)
class Profile:
    """A profile's settings. Each login is checked when it is needed."""

    name: str
    where: str
    settings: Mapping[str, Any] = field(repr=False)

    @property
    def has_login(self) -> bool:
        return _has(self.settings, _ADDRESS) or not self.direct_hosts()

    def login(self) -> Login:
        return _login(self.settings, self.where)

    def host_entry(self, host: str) -> Mapping[str, Any]:
        return self._host_entries().get(host.lower(), {})

    def direct_hosts(self) -> list[str]:
        """The hosts under `esxi_host` that have a login, and not just a thumbprint."""
        shared = not _has(self.settings, _ADDRESS) and _has(self.settings, _PASSWORD)
        entries = self._host_entries().items()
        return [host for host, entry in entries if shared or _has(entry, _USER + _PASSWORD)]

    def direct_login(self, host: str) -> Login:
        entry = self.host_entry(host)
        # A vCenter's pin does not fit its hosts, and its password is not for them.
        inherited = ["verify_ssl", "ca_file", *_LIMITS]
        inherited += () if _has(entry, _USER) else _USER
        inherited += () if _has(entry, _PASSWORD) or _has(self.settings, _ADDRESS) else _PASSWORD
        settings = {key: self.settings[key] for key in inherited if key in self.settings}
        address = {} if _has(entry, _ADDRESS) else {"host": host}
        return _login({**settings, **address, **entry}, f"{self.where}:esxi_host:{host}")

    def _host_entries(self) -> dict[str, Mapping[str, Any]]:
        entries = self.settings.get("esxi_host") or {}
        values = entries.values() if isinstance(entries, Mapping) else [entries]
        if not all(isinstance(entry, Mapping) for entry in values):
            raise SalternError(
                f"{self.where}:esxi_host has the wrong shape. Write it as:\n"
                "esxi_host:\n  esx1.example.org: {user: root, password: ...}"
            )
        return {str(host).lower(): entry for host, entry in entries.items()}


def profiles(opts: Mapping[str, Any], pillar: Mapping[str, Any]) -> dict[str, Profile]:
    """Every profile by name. Grains are no source: a minion's users can set them."""
    sources = [(source.get(key), key) for key in (KEY, OLD_KEY) for source in (opts, pillar)]
    block, key = next((pair for pair in sources if pair[0]), ({}, KEY))
    if not isinstance(block, Mapping):
        raise SalternError(f"{key} is not a mapping. {_SHAPE}")
    found = {}
    for name, value in block.items():
        is_profile = isinstance(value, Mapping) and not _NO_PROFILE.fullmatch(str(name))
        if is_profile and (own := _flatten(value, f"{key}:{name}")):
            found[str(name)] = Profile(str(name), f"{key}:{name}", own)
    if own := _flatten(block, key):
        found[DEFAULT] = Profile(DEFAULT, key, own)
    return _with_environment(found)


def profile(opts: Mapping[str, Any], pillar: Mapping[str, Any], name: str | None) -> Profile:
    """The named profile; or the default one, or the only one."""
    found = profiles(opts, pillar)
    if not found:
        nested = any(isinstance(source.get("saltext"), Mapping) for source in (opts, pillar))
        hint = " The dot is part of the key; it is not nesting." if nested else ""
        raise SalternError(f"No vSphere login in the minion's config or pillar.{hint} {_SHAPE}")
    known = ", ".join(sorted(found))
    if name is None:
        if DEFAULT not in found and len(found) > 1:
            raise SalternError(f"There are several vSphere profiles; give profile= one of: {known}")
        return found.get(DEFAULT) or next(iter(found.values()))
    if name not in found:
        raise SalternError(
            f"No vSphere profile {name!r}; there are: {known}.{suggestion(name, found)}"
        )
    return found[name]


def of_proxy(
    block: Mapping[str, Any], opts: Mapping[str, Any], pillar: Mapping[str, Any]
) -> Profile:
    """The proxy's own login, or the profile that it names, with the proxy's settings on top."""
    own = {key: block[key] for key in (*SETTINGS, "esxi_host") if key in block}
    name = block.get("profile")
    if _has(block, _LOGIN):
        if name is not None:
            raise SalternError("proxy has both a profile and a login of its own; keep one")
        return Profile(DEFAULT, "proxy", own)
    named = profile(opts, pillar, None if name is None else str(name))
    return replace(named, settings={**named.settings, **own})


def thumbprint(value: object, where: str) -> str:
    """A SHA-1, SHA-256 or SHA-512 fingerprint as lower-case hex digits."""
    digits = re.sub(r"[:\s]", "", value).lower() if isinstance(value, str) else ""
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{128}", digits):
        raise SalternError(
            f"{where} must be a quoted SHA-256 or SHA-1 fingerprint, as in 'AB:CD:...'"
        )
    return digits


def _has(settings: Mapping[str, Any], keys: tuple[str, ...]) -> bool:
    return _first(settings, keys) is not None


def _first(settings: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((settings[key] for key in keys if settings.get(key) not in (None, "")), None)


def _flatten(block: Mapping[str, Any], where: str) -> dict[str, Any]:
    """The block with its `esxi:` on top, or nothing if it holds no login."""
    inner = block.get("esxi") or {}
    if not isinstance(inner, Mapping):
        raise SalternError(f"{where}:esxi is not a mapping. {_SHAPE}")
    merged = {**block, **inner}
    login = {key: value for key, value in merged.items() if not isinstance(value, Mapping)}
    # A block with a host alone, and an API key or the like, is for another product.
    is_login = _has(login, _USER + _PASSWORD) or (_has(login, _ADDRESS) and "api_key" not in login)
    return merged if is_login or merged.get("esxi_host") else {}


def _with_environment(found: dict[str, Profile]) -> dict[str, Profile]:
    """Apply SALTEXT_VMWARE_*. A named profile never takes them: they are for another vCenter."""
    groups = {"HOST": _ADDRESS, "USER": _USER, "PASSWORD": _PASSWORD}
    given = {keys: os.environ.get(f"SALTEXT_VMWARE_{name}") for name, keys in groups.items()}
    overrides = {keys[0]: value for keys, value in given.items() if value}
    if overrides and (DEFAULT in found or not found or len(overrides) == len(groups)):
        base = found.get(DEFAULT, Profile(DEFAULT, "SALTEXT_VMWARE_*", {}))
        found[DEFAULT] = replace(base, settings={**base.settings, **overrides})
    return found


def _login(settings: Mapping[str, Any], where: str) -> Login:
    for keys in (_ADDRESS, _USER, _PASSWORD):
        if not _has(settings, keys):
            typo = next((key for key in settings if suggestion(key, keys)), None)
            hint = f" (but it has {typo!r})" if typo and typo not in SETTINGS else ""
            raise SalternError(f"{where} has no {keys[0]}{hint}. {_SHAPE}")
    host, port = _address(settings, where)
    given = _first(settings, _PASSWORD)
    passwords = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not 1 <= len(passwords) <= 4:
        raise SalternError(f"{where}:passwords must hold 1 to 4; five failures lock an account")
    verify = settings.get("verify_ssl")
    if not isinstance(verify, bool | None):
        raise SalternError(f"{where}:verify_ssl must be true or false, unquoted")
    pin, ca_file = settings.get("ssl_thumbprint"), settings.get("ca_file")
    return Login(
        host=host,
        port=port,
        user=_text(_first(settings, _USER), f"{where}:user"),
        passwords=tuple(_text(password, f"{where}:password") for password in passwords),
        verify_ssl=verify is not False,
        ca_file=None if ca_file is None else _text(ca_file, f"{where}:ca_file"),
        ssl_thumbprint=None if pin is None else thumbprint(pin, f"{where}:ssl_thumbprint"),
        **{key: _positive(settings[key], f"{where}:{key}") for key in _LIMITS if key in settings},
    )


def _text(value: object, where: str) -> str:
    # A block scalar, or a secret read from a file, ends in a line break.
    return arguments.check(value, str, where).rstrip("\r\n")


def _positive(value: object, where: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 10**7:
        raise SalternError(f"{where} must be a positive number")
    return value


def _address(settings: Mapping[str, Any], where: str) -> tuple[str, int]:
    text = _text(_first(settings, _ADDRESS), f"{where}:host").strip()
    if text.count(":") > 1 and not re.search(r"[/\[]", text):
        text = f"[{text}]"
    # The message leaves the value out: a URL may hold a password.
    wrong = SalternError(
        f"{where}: write the address as `host: vcenter.example.org`, with `port: 443` or "
        "`:443` if need be, or as `url: https://vcenter.example.org/sdk`"
    )
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        port = parts.port or int(settings.get("port") or 443)
    except (TypeError, ValueError):
        raise wrong from None
    if parts.scheme != "https" or settings.get("protocol", "https") != "https":
        raise SalternError(f"{where}: only https is supported, for the password is sent over it")
    plain = parts.username is None and parts.path.rstrip("/") in ("", "/sdk")
    if not (plain and re.fullmatch(r"[\w.:%-]+", parts.hostname or "") and 0 < port < 65536):
        raise wrong
    return str(parts.hostname), port
