"""What providers share whose settings list systems by name: devices, servers or accounts."""

import importlib
import ssl
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import salt.utils.dictupdate

from saltern.errors import SalternError, describe, suggestion
from saltern.identities import Inventory, Member
from saltern.identities.job.policy import install_advice
from saltern.identities.settings import HUB_KEYS, HubSettings

LISTED_AT_ONCE = 16
TLS_SETTINGS = {"verify_ssl": True, "ca_file": ""}
_KINDS = {bool: "true or false", int: "a number", str: "text, in quotes", list: "a list"}


class Systems:
    """Each system has `defaults` under its own settings, and fails without harm to the others."""

    # The key that lists the systems.
    KEY: ClassVar[str]
    # What one may have, each with its default, or with its type if it is required.
    SETTINGS: ClassVar[Mapping[str, Any]]
    # Whether other keys are somebody else's to check.
    OPEN: ClassVar[bool] = False

    def __init__(self, block: Mapping[str, Any], opts: Mapping[str, Any]) -> None:
        _require_known(block, (*HUB_KEYS, self.KEY, "defaults"))
        given, self._defaults = block.get(self.KEY), block.get("defaults") or {}
        if not isinstance(given, Mapping) or not isinstance(self._defaults, Mapping):
            raise SalternError(f"{self.KEY} must map names to settings, and defaults be settings")
        self._given = {str(name): own for name, own in given.items()}
        self.opts, self.timeout = opts, int(HubSettings.of(block).connect_timeout)

    def members(self, name: str, settings: dict[str, Any]) -> list[Member]:
        """The system, whose handle is its name, and all its parts. Raise rather than give some."""
        raise NotImplementedError

    def settings(self, handle: str) -> dict[str, Any]:
        """Those of the system that a member is, or is a part of."""
        name = handle.partition("/")[0]
        if name not in self._given:
            raise SalternError(f"{name} is not among the {self.KEY}, whose names may hold no '/'")
        own = {} if self._given[name] is None else self._given[name]
        if not isinstance(own, Mapping):
            raise SalternError(f"{self.KEY}:{name} must be a mapping of settings")
        given = salt.utils.dictupdate.merge_recurse(dict(self._defaults), dict(own))
        known = {"grains": {}, **self.SETTINGS}
        if not self.OPEN:
            _require_known(given, known)
        for key, default in known.items():
            kind = default if isinstance(default, type) else type(default)
            if not isinstance(given.setdefault(key, default), kind):
                expected = _KINDS.get(kind, "a mapping")
                raise SalternError(f"{self.KEY}:{name} needs {key}, which must be {expected}")
        return given

    def discover(self) -> Inventory:
        failed = {}

        def listed(name: str) -> list[Member]:
            try:
                settings = self.settings(name)
                return [
                    Member(one.id, one.handle, settings["grains"] | one.grains)
                    for one in self.members(name, settings)
                ]
            except Exception as error:
                failed[name] = describe(error)
                return []

        with ThreadPoolExecutor(LISTED_AT_ONCE) as threads:
            members = [one for found in threads.map(listed, self._given) for one in found]
        return Inventory(members, failed=failed)


def require(module: str, packages: str) -> Any:
    """Import a driver or an SDK, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SalternError(f"{error}.{install_advice(packages)}") from None


def ca_file(settings: Mapping[str, Any]) -> str:
    """The certificates that a system's own must be signed by: the given ones, or the machine's."""
    if found := settings["ca_file"] or ssl.get_default_verify_paths().cafile:
        return found
    raise SalternError("This machine has no file of trusted certificates: give ca_file")


def _require_known(given: Mapping[str, Any], known: Any) -> None:
    for key in given:
        if key not in known:
            hint = suggestion(key, known) or f" The settings are {', '.join(known)}."
            raise SalternError(f"There is no setting {key!r}.{hint}")
