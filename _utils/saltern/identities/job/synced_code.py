"""The synced code that the hub's children run: the provider, and Salt's loaders."""

import contextlib
import importlib
import os
import sys
from typing import Any

from saltern.compat.hub import loop
from saltern.compat.hub.runtime import SaltRuntime
from saltern.errors import SalternError
from saltern.identities import identity
from saltern.identities.job import policy
from saltern.identities.job.children import Child, Line
from saltern.identities.provider import Inventory, Member, Provider
from saltern.identities.settings import HubSettings
from saltern.runs import speed_ups

# Only a provider that keeps no deadlines of its own meets this one.
DISCOVERY_SECONDS = 900


class SyncedCode:
    """Loaded in the hub, used in its children."""

    def __init__(self, opts: dict[str, Any], block: dict[str, Any]) -> None:
        self.opts = opts
        self._hubs_modules = _synced_modules(opts["extension_modules"])
        self._first_files = self._files = _files(opts["extension_modules"])
        self.shared_opts = identity.shared_options(opts)
        os.makedirs(self.shared_opts["cachedir"], mode=0o700, exist_ok=True)
        speed_ups.install(opts)
        self.runtime = SaltRuntime(self.shared_opts, policy)
        self.settings = HubSettings()
        self.secret_keys = {"proxy", "engines"}
        self.configure(block, opts["pillar"])

    @property
    def is_outdated(self) -> bool:
        """Whether a sync has changed the hub's own code, which only a restart can load."""
        paths = self._hubs_modules.values()
        return any(self._files.get(path) != self._first_files.get(path) for path in paths)

    def provider(self) -> Provider:
        if isinstance(self._provider, str):
            raise SalternError(self._provider)
        return self._provider

    def configure(self, block: dict[str, Any], pillar: dict[str, Any]) -> None:
        """Make the provider anew. A mistake in the settings is reported at each use."""
        self._block, self._pillar = block, pillar
        self.parent_opts = {**identity.parents_options(self.opts), "proxy": block}
        self._provider: Provider | str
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
        self.runtime.loaders.unload()
        for name in _synced_modules(folder).keys() - self._hubs_modules.keys():
            del sys.modules[name]
            package, _, attribute = name.rpartition(".")
            if package in self._hubs_modules:
                vars(sys.modules[package]).pop(attribute, None)
        importlib.invalidate_caches()
        self.runtime = SaltRuntime(self.shared_opts, policy)
        self.configure(self._block, self._pillar)

    async def discover(self) -> Inventory:
        if isinstance(self._provider, str):
            # What was missing may have been installed since.
            importlib.invalidate_caches()
            self.configure(self._block, self._pillar)
        provider = self.provider()

        def report(line: Line) -> None:
            try:
                found = provider.discover()
                members = [[one.id, one.handle, one.grains] for one in found.members]
                line.tell(None, members, found.grains)
            except Exception as error:
                line.tell(describe(error))

        child, clock = Child(report), loop.ioloop.IOLoop.current()
        deadline = clock.call_later(DISCOVERY_SECONDS, child.end)
        try:
            _, error, *found = await child.receive() or (0, "Discovery ended without a result")
        finally:
            clock.remove_timeout(deadline)
            child.end()
        if error:
            raise SalternError(error)
        return Inventory([Member(*fields) for fields in found[0]], found[1])

    def _make_provider(self) -> Provider:
        name = self._block.get("proxytype")
        if not isinstance(name, str):
            raise SalternError("The identity hub needs settings like {proxytype: vsphere, ...}")
        opts = {**self.parent_opts, "pillar": self._pillar}
        make, secret_keys = self.runtime.loaders.provider_functions(opts, name)
        if secret_keys:
            self.secret_keys.update(secret_keys())
        self.settings = HubSettings.of(self._block)
        return make(self._block, opts)


def describe(error: BaseException) -> str:
    """An error as one line for the administrator."""
    return str(error) if isinstance(error, SalternError) else f"{type(error).__name__}: {error}"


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
