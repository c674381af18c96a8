"""The synced code that the hub's children run: the provider, and Salt's loaders."""

import contextlib
import importlib
import os
import sys
from typing import Any

from saltern.compat.hub.runtime import SaltRuntime
from saltern.compat.hub.stock import StockRuntime
from saltern.errors import SalternError, describe
from saltern.identities import identity
from saltern.identities.job import policy
from saltern.identities.job.children import in_child
from saltern.identities.job.masking import Mask, secrets_in
from saltern.identities.provider import Inventory, Login, Member, StockModules
from saltern.identities.settings import PILLAR_KEY, Entry, HubSettings, entries, resolved
from saltern.runs import speed_ups

# Only a provider that keeps no deadlines of its own meets this one.
DISCOVERY_SECONDS = 900


class SyncedCode:
    """Loaded in the hub, used in its children."""

    def __init__(self, opts: dict[str, Any], entry: Entry) -> None:
        self.opts, self.entry = opts, entry
        self._hubs_modules = _synced_modules(opts["extension_modules"])
        self._first_files = self._files = _files(opts["extension_modules"])
        self.shared_opts = identity.shared_options(opts)
        os.makedirs(self.shared_opts["cachedir"], mode=0o700, exist_ok=True)
        speed_ups.install(opts)
        self.runtime = SaltRuntime(self.shared_opts, policy, StockModules())
        self._stock_runtimes: dict[StockModules, StockRuntime | str] = {}
        self.settings = HubSettings()
        self.secret_keys = {"proxy", "engines", PILLAR_KEY}
        self.configure(dict(entry.block), opts["pillar"])

    @property
    def is_outdated(self) -> bool:
        """Whether a sync has changed the hub's own code, which only a restart can load."""
        paths = self._hubs_modules.values()
        return any(self._files.get(path) != self._first_files.get(path) for path in paths)

    @property
    def fault(self) -> str:
        """What to add to a refusal, for a provider that is broken names no stock modules."""
        is_broken = isinstance(self._provider, str)
        return ". Its provider does not load; see identities.status on the parent" * is_broken

    def provider(self) -> Any:
        if isinstance(self._provider, str):
            raise SalternError(self._provider)
        return self._provider

    def stock_modules(self, handle: str | None) -> StockModules | None:
        """Those of a member, if its provider has any."""
        declared = getattr(self._provider, "stock_modules", None)
        return declared(handle) if declared and handle is not None else None

    def stock_runtime(self, handle: str | None) -> StockRuntime:
        """The loaders with a member's stock modules, made at their first use."""
        stock = self.stock_modules(handle) or StockModules()
        if stock not in self._stock_runtimes:
            try:
                self._stock_runtimes[stock] = StockRuntime(self.shared_opts, policy, stock)
            except Exception as error:
                self._stock_runtimes[stock] = describe(error)
        runtime = self._stock_runtimes[stock]
        if isinstance(runtime, str):
            raise SalternError(runtime)
        return runtime

    def login(self, handle: str | None, mask: Mask) -> Login:
        """In a child: a member's login, which the mask covers from now on."""
        try:
            login = self.provider().login(handle)
        except Exception:
            mask.cover(secrets_in(resolved(self._block, self._pillar)))
            raise
        parts = [login.options, login.pillar, login.environment, login.arguments]
        mask.cover([*login.secrets, *secrets_in(parts)])
        return login

    def configure(self, block: dict[str, Any], pillar: dict[str, Any]) -> None:
        """Make the provider anew. A mistake in the settings is reported at each use."""
        self._block, self._pillar = block, pillar
        self.parent_opts = {**identity.parents_options(self.opts), "proxy": block}
        self._provider: Any
        try:
            self._provider = self._make_provider()
        except Exception as error:
            self._provider = describe(error)

    def follow_sync(self) -> None:
        """Load the synced modules afresh if any has changed."""
        folder = self.opts["extension_modules"]
        files = _files(folder)
        if files == self._files:
            return
        self._files = files
        for runtime in (self.runtime, *self._stock_runtimes.values()):
            if not isinstance(runtime, str):
                runtime.loaders.unload()
        self._stock_runtimes.clear()
        for name in _synced_modules(folder).keys() - self._hubs_modules.keys():
            del sys.modules[name]
            package, _, attribute = name.rpartition(".")
            if package in self._hubs_modules:
                vars(sys.modules[package]).pop(attribute, None)
        importlib.invalidate_caches()
        self.runtime = SaltRuntime(self.shared_opts, policy, StockModules())
        self.configure(self._block, self._pillar)

    async def discover(self) -> Inventory:
        if isinstance(self._provider, str):
            # What was missing may have been installed since.
            importlib.invalidate_caches()
            self.configure(self._block, self._pillar)
        provider, mask = self.provider(), Mask()

        def find() -> list[Any]:
            if hasattr(provider, "login"):
                mask.cover(secrets_in(resolved(self._block, self._pillar)))
            found = provider.discover()
            members = [[one.id, one.handle, one.grains] for one in found.members]
            return [members, found.grains, {key: mask(why) for key, why in found.failed.items()}]

        members, *rest = await in_child(find, ("discovery", DISCOVERY_SECONDS), mask)
        return Inventory([Member(*fields) for fields in members], *rest)

    def _make_provider(self) -> Any:
        # No identity gets the login of any of its parent's providers.
        for entry in entries(self.opts):
            self.secret_keys.add(str(entry.block.get("pillar", "proxy")).partition(":")[0])
            if entry.name != self.entry.name:
                with contextlib.suppress(Exception):
                    self._load_provider(resolved(entry.block, self._pillar))
        block = resolved(self._block, self._pillar)
        make, opts = self._load_provider(block)
        self.settings = HubSettings.of(block)
        return make(block, opts)

    def _load_provider(self, block: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        name = block.get("proxytype")
        if not isinstance(name, str):
            raise SalternError("The identity hub needs settings like {proxytype: vsphere, ...}")
        opts = {**self.parent_opts, "proxy": block, "pillar": self._pillar}
        make, secret_keys = self.runtime.loaders.provider_functions(opts, name)
        if secret_keys:
            self.secret_keys.update(secret_keys())
        return make, opts


def _synced_modules(folder: str) -> dict[str, str]:
    paths = {
        name: getattr(module, "__dict__", {}).get("__file__")
        for name, module in sys.modules.items()
    }
    return {name: path for name, path in paths.items() if path and path.startswith(folder)}


def _files(folder: str) -> dict[str, tuple[int, int]]:
    found = {}
    for top, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in ("__pycache__", "saltern_library")]
        for name in names:
            # A sync may be under way.
            with contextlib.suppress(FileNotFoundError):
                status = os.stat(path := os.path.join(top, name))
                found[path] = (status.st_mtime_ns, status.st_size)
    return found
