"""Which platforms there are, which of them a minion is, and how a refusal reads."""

from __future__ import annotations

import difflib
import fnmatch
import inspect
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import salt.utils.data
from salt.exceptions import CommandExecutionError

from saltern.errors import suggestion
from saltern.platforms.detection import BY_KERNEL, BY_PROXY_TYPE, detect

STATUS = "failure_invalid_platform"
UNDECLARED_STATUS = "failure_undeclared_platform"

_UNIX = {"linux", "macos", "freebsd", "netbsd", "openbsd", "dragonfly", "solaris", "aix"}
_VSPHERE = {"vcenter", "datacenter", "cluster", "esxi", "vm"}
_LINUX_FAMILIES = {
    *("alpine", "arch", "debian", "gentoo", "mandriva", "nilinuxrt", "nixos", "redhat"),
    *("slackware", "suse", "void"),
}
_PROXIES = {
    *("arista_pyeapi", "chronos", "cimc", "cisconso", "deltaproxy", "docker", "dummy", "fx2"),
    *("junos", "marathon", "napalm", "netmiko", "nxos", "nxos_api", "panos", "philips_hue"),
    *("pyeapi", "rest_sample", "restconf", "ssh_sample"),
}
BUILT_IN = frozenset(
    {"any", "unix", "vsphere", "windows"} | _UNIX | _VSPHERE | _LINUX_FAMILIES | _PROXIES
)
# The providers' names. Unlike the built-in ones, a site may define these for itself.
PROVIDED = frozenset(
    {
        *("devices", "aws", "aws_region", "aws_instance", "gcp", "gcp_instance", "vmc", "vmc_sddc"),
        *("postgres", "postgres_database", "mysql", "mysql_database", "mssql", "mssql_database"),
        *("oracle", "oracle_database", "nsx", "nsx_tier0", "nsx_tier1", "nsx_segment"),
        *("vrops", "vrops_adapter", "vrops_collector"),
    }
)
_DETECTABLE = {"windows"} | _UNIX | _VSPHERE | _PROXIES
_SETTINGS = ("undeclared", "platforms", "module_platforms", "state_platforms")

# What people write that is spelled nothing like the name they mean.
_MEANT = {
    **BY_KERNEL,
    **BY_PROXY_TYPE,
    **dict.fromkeys(("rhel", "centos", "fedora", "rocky", "alma", "almalinux"), "redhat"),
    **dict.fromkeys(("win", "win32"), "windows"),
    **dict.fromkeys(("all", "*"), "any"),
    "ubuntu": "debian",
    "sles": "suse",
    "osx": "macos",
    "posix": "unix",
    "vmware": "vsphere",
}
# No setting can refuse these: they are how an administrator finds and repairs a wrong one.
_ALWAYS_ALLOWED = ("saltutil.", "saltern.", "config.", "pillar.", "grains.", "sys.", "test.ping")
_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]*")


class InvalidPlatform(CommandExecutionError):
    """Code was called on a platform that it does not declare."""

    status = STATUS


class DeclarationError(CommandExecutionError):
    """A declaration or a setting that cannot be understood."""


class Objection(NamedTuple):
    """What there is to say against running something. Without a status it is only a warning."""

    message: str
    status: str | None = None


def normalize(names: Iterable[object]) -> tuple[str, ...]:
    """Declared names in lower case, each once."""
    return tuple(dict.fromkeys(str(name).strip().lower() for name in names))


def is_well_known(name: str) -> bool:
    """Whether a word is a platform, or another name for one, at every site."""
    return name in BUILT_IN or name in PROVIDED or name in _MEANT


def declared_by(function: object) -> tuple[str, ...] | None:
    """The platforms of a function such as `__salt__["x.y"]`, or None if it declares none."""
    return getattr(function, "__platforms__", None)


def is_synced(function: Any, opts: Mapping[str, Any]) -> bool:
    """Whether the function came by Salt's sync, and not with Salt or an installed extension."""
    code: Any = getattr(inspect.unwrap(function), "__code__", None)
    folder = opts.get("extension_modules")
    return bool(code and folder) and code.co_filename.startswith(os.path.join(str(folder), ""))


def refusal_message(subject: str, declared: Iterable[str], platform: str) -> str:
    """The standard wording. `subject` reads like "SLS 'web.nginx'" or "cmd.run"."""
    return f"{STATUS}: {subject} is for [{', '.join(declared)}], but this minion is {platform}"


def refused_state(name: object, comment: str, status: str = STATUS) -> dict[str, Any]:
    """The return of a state that was refused. `skip_watch` keeps `mod_watch` from running."""
    failure = {"name": name, "result": False, "changes": {}, "comment": comment}
    return {**failure, "status": status, "skip_watch": True}


class Minion:
    """One minion as declarations see it. It is cheap: make one for each check and drop it."""

    def __init__(
        self,
        grains: Mapping[str, Any],
        opts: Mapping[str, Any] | None = None,
        pillar: Mapping[str, Any] | None = None,
    ) -> None:
        self._grains = grains
        # Not `opts or {}`: on 3008 the length of the options takes a millisecond to find.
        self._opts = {} if opts is None else opts
        self._pillar = {} if pillar is None else pillar
        # The grain lags one run behind `sync_mods`, and for as long as `grains_cache` holds.
        self._grain = str(grains.get("platform") or detect(grains, self._opts)).lower()
        self.platform = self._grain
        if self._grain not in _DETECTABLE and not self._is_grain_deliberate():
            detected = detect(grains, self._opts)
            self.platform = detected if detected in _DETECTABLE else self._grain

    def _is_grain_deliberate(self) -> bool:
        """Whether the grain is meant for this check. Some sites have their own use for the name."""
        tables = (table for table in self._setting("platforms") if isinstance(table, Mapping))
        is_listed = any(str(name).lower() == self._grain for table in tables for name in table)
        return is_listed or "identity_parent" in self._grains

    def grain_clash(self) -> list[str]:
        """Say so if the site has set the grain to something other than what is detected."""
        detected = detect(self._grains, self._opts)
        if detected in (self._grain, "unknown") or self._is_grain_deliberate():
            return []
        return [
            f"This site sets the grain platform to {self._grain!r}, where Saltern detects "
            f"{detected}. Declarations take this minion for {self.platform}, and "
            f"'G@platform:{detected}' does not match it."
        ]

    def misspelt_settings(self) -> list[str]:
        """A warning for each setting that is nearly one of the check's, and so does nothing."""
        names: list[str] = []
        for source in (self._opts, self._pillar):
            nested = source.get("saltern")
            names += map(str, nested) if isinstance(nested, Mapping) else ()
            dotted = (str(key).partition("saltern.") for key in source)
            names += (name for before, _, name in dotted if name and not before)
        return [
            f"The setting saltern.{name} has no effect. Did you mean {near[0]!r}?"
            for name in dict.fromkeys(names)
            if name not in _SETTINGS
            and (near := difflib.get_close_matches(name.lower(), _SETTINGS, 1, cutoff=0.8))
        ]

    def matches(self, declared: Iterable[str], subject: str = "A declaration") -> bool:
        """Whether the minion is any of the declared platforms. An unknown name is an error."""
        names = normalize(declared)
        self.validate(names, subject)
        return any(self._is(name, ()) for name in names)

    def refusal(self, subject: str, declared: Iterable[str]) -> str | None:
        """Why the subject may not run here, or None if it may."""
        names = normalize(declared)
        if self.matches(names, subject):
            return None
        actual = self.platform
        if actual not in BUILT_IN | PROVIDED and actual not in self._site_platforms():
            actual += " (an unknown platform)"
        elif family := self._family():
            actual += f" ({family})"
        return refusal_message(subject, names, actual)

    def validate(self, declared: Iterable[str], subject: str) -> None:
        """Raise DeclarationError for a name that is neither built in nor the site's."""
        for name in declared:
            if name in BUILT_IN or name in PROVIDED or name in self._own_names():
                continue
            site = self._site_platforms()
            if name not in site:
                meant = suggestion(_MEANT.get(name, name), sorted({*BUILT_IN, *PROVIDED, *site}))
                raise DeclarationError(
                    f"{subject} names the unknown platform {name!r}.{meant} "
                    "A site adds its own names in the setting saltern.platforms."
                )

    def names(self) -> list[str]:
        """Every name that a declaration could use for this minion."""
        known = {*BUILT_IN, *self._site_platforms(), *self._own_names()}
        return sorted(name for name in known if name and self._is(name, ()))

    def check_sls(self, sls: str, declared: Iterable[str] | None) -> Objection | None:
        """Judge an SLS by its header's names."""
        subject = f"SLS {sls!r}"
        if declared is None:
            return self._undeclared(subject, "Start it with a line such as '# platforms: [linux]'")
        refusal = self.refusal(subject, declared)
        return Objection(refusal, STATUS) if refusal else None

    def check_function(self, kind: str, name: str, function: Any) -> Objection | None:
        """Judge a function of the kind "module" or "state" by the settings and its declaration."""
        assigned, own = self.assigned(kind, name), declared_by(function)
        for declared in (assigned, own):
            if declared is not None and (refusal := self.refusal(name, declared)):
                return Objection(refusal, STATUS)
        if assigned or own or name.startswith(_ALWAYS_ALLOWED):
            return None
        if not is_synced(function, self._opts):
            return None
        subject = f"{'State' if kind == 'state' else 'Execution'} module {name.split('.')[0]!r}"
        return self._undeclared(subject, 'Add a line such as declare("linux") to it')

    def assigned(self, kind: str, function: str) -> tuple[str, ...] | None:
        """What saltern.module_platforms or saltern.state_platforms declares for a function.

        `kind` is "module" or "state". The function's own name wins, then the longest pattern.
        """
        if kind == "module" and function.startswith(_ALWAYS_ALLOWED):
            return None
        table = self.assigned_patterns(kind)
        found = [pattern for pattern in table if fnmatch.fnmatchcase(function, pattern)]
        return table[max(found, key=lambda key: (key == function, len(key)))] if found else None

    def assigned_patterns(self, kind: str) -> dict[str, tuple[str, ...]]:
        """The whole of that setting, with a module's name spelled as `name.*`."""
        return {
            key if "." in key else f"{key}.*": normalize(_as_list(names))
            for key, names in self._table(f"{kind}_platforms").items()
        }

    def has_restrictions(self) -> bool:
        """Whether a setting could refuse something that declares nothing itself."""
        is_strict = self._undeclared_mode() == "error"
        return bool(is_strict or self._table("module_platforms") or self._table("state_platforms"))

    def _undeclared_mode(self) -> str:
        return str(next(iter(self._setting("undeclared")), "warn")).lower()

    def _undeclared(self, subject: str, remedy: str) -> Objection | None:
        mode = self._undeclared_mode()
        message = f"{subject} declares no platforms. {remedy}."
        if mode == "error":
            return Objection(f"{UNDECLARED_STATUS}: {message}", UNDECLARED_STATUS)
        if mode not in ("warn", "silent"):
            raise DeclarationError(f"saltern.undeclared is {mode!r}; use warn, silent or error")
        return Objection(message) if mode == "warn" else None

    def _is(self, name: str, within: tuple[str, ...]) -> bool:
        if name == "any" or name in self._own_names():
            return True
        if name in BUILT_IN:
            return self.platform in {"unix": _UNIX, "vsphere": _VSPHERE}.get(name, ())
        if name in within:
            raise DeclarationError(f"saltern.platforms defines {name!r} by itself")
        rules = _as_list(self._site_platforms().get(name))
        return any(self._meets(rule, (*within, name)) for rule in rules)

    def _meets(self, rule: object, within: tuple[str, ...]) -> bool:
        if rule is None or isinstance(rule, bool):
            return bool(rule)
        subject = f"saltern.platforms:{within[-1]}"
        if not isinstance(rule, str):
            raise DeclarationError(f"{subject} takes platforms, 'grain:pattern', true or false")
        if ":" in rule:
            return salt.utils.data.subdict_match(dict(self._grains), rule)
        self.validate([rule.lower()], subject)
        return self._is(rule.lower(), within)

    def _own_names(self) -> tuple[str, ...]:
        return self.platform, self._grain, self._family()

    def _family(self) -> str:
        # Elsewhere the family repeats the platform, or is that of a proxy's machine.
        return str(self._grains.get("os_family", "")).lower() if self.platform == "linux" else ""

    def _site_platforms(self) -> dict[str, Any]:
        site = {name.lower(): rules for name, rules in self._table("platforms").items()}
        for name in site:
            if name in BUILT_IN or not _NAME.fullmatch(name):
                raise DeclarationError(
                    f"saltern.platforms cannot define {name!r}: choose a name that is not built "
                    "in, of letters, digits and '_.-'"
                )
        return site

    def _table(self, name: str) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for value in reversed(self._setting(name)):
            if not isinstance(value, Mapping):
                raise DeclarationError(f"saltern.{name} must be a mapping")
            table.update((str(key), item) for key, item in value.items())
        return table

    def _setting(self, name: str) -> list[Any]:
        """Each value given for saltern.<name>: the config's first, then pillar's."""
        values = []
        for source in (self._opts, self._pillar):
            nested = source.get("saltern")
            values.append(source.get(f"saltern.{name}"))
            values.append(nested.get(name) if isinstance(nested, Mapping) else None)
        return [value for value in values if value is not None]


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]
