"""The synced code that the hub's children run: the provider, and Salt's loaders."""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

import salt.loader

from saltern.compat.hub import loop
from saltern.errors import SalternError
from saltern.identities import identity
from saltern.identities.job.stage import Stage
from saltern.identities.parent.children import Child, Line
from saltern.identities.provider import Inventory, Member, Provider
from saltern.identities.settings import Settings

# Only a provider that keeps no deadlines of its own meets this one.
DISCOVERY_SECONDS = 900


class Workshop:
    """Loaded in the hub, used in its children."""

    def __init__(self, opts: dict[str, Any], block: dict[str, Any]) -> None:
        self._opts = opts
        self._hubs_modules = _synced_modules(opts["extension_modules"])
        self._first_files = self._files = _files(opts["extension_modules"])
        self.shared_opts = identity.shared_options(opts)
        os.makedirs(self.shared_opts["cachedir"], mode=0o700, exist_ok=True)
        self.stage = Stage(self.shared_opts)
        self.settings = Settings()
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
        self.parent_opts = {**identity.parents_options(self._opts), "proxy": block}
        self._provider: Provider | str
        try:
            self._provider = self._make_provider()
        except Exception as error:
            self._provider = describe(error)

    def follow_sync(self) -> None:
        """Load the synced modules afresh if any has changed."""
        folder = self._opts["extension_modules"]
        files = _files(folder)
        if files == self._files:
            return
        self._files = files
        self.stage.loaders.unload()
        for name in _synced_modules(folder).keys() - self._hubs_modules.keys():
            del sys.modules[name]
            package, _, attribute = name.rpartition(".")
            if package in self._hubs_modules:
                vars(sys.modules[package]).pop(attribute, None)
        importlib.invalidate_caches()
        self.stage = Stage(self.shared_opts)
        self.configure(self._block, self._pillar)

    async def discover(self) -> Inventory:
        if isinstance(self._provider, str):
            # What was missing may have been installed since.
            importlib.invalidate_caches()
            self.configure(self._block, self._pillar)
        provider = self.provider()

        def work() -> Any:
            found = provider.discover()
            return [[one.id, one.handle, one.grains] for one in found.members], found.grains

        members, grains = await _in_child(work)
        return Inventory([Member(*fields) for fields in members], grains)

    def _make_provider(self) -> Provider:
        name = self._block.get("proxytype")
        if not isinstance(name, str):
            raise SalternError("The identity hub needs settings like {proxytype: vsphere, ...}")
        opts = {**self.parent_opts, "pillar": self._pillar}
        modules = salt.loader.proxy(opts, utils=self.stage.loaders.utils)
        if f"{name}.provider" not in modules:
            raise SalternError(modules.missing_fun_string(f"{name}.provider"))
        if secret_keys := modules._dict.get(f"{name}.secret_keys"):
            self.secret_keys.update(secret_keys())
        self.settings = Settings.of(self._block)
        return modules[f"{name}.provider"](self._block, opts)


def describe(error: BaseException) -> str:
    """An error as one line for the administrator."""
    return str(error) if isinstance(error, SalternError) else f"{type(error).__name__}: {error}"


async def _in_child(work: Callable[[], Any]) -> Any:
    def report(line: Line) -> None:
        try:
            line.tell(None, work())
        except Exception as error:
            line.tell(describe(error), None)

    child, clock = Child(report), loop.ioloop.IOLoop.current()
    deadline = clock.call_later(DISCOVERY_SECONDS, child.end)
    try:
        _, error, value = await child.receive() or (0, "Discovery ended without a result", None)
    finally:
        clock.remove_timeout(deadline)
        child.end()
    if error:
        raise SalternError(error)
    return value


def _synced_modules(folder: str) -> dict[str, str]:
    paths = {
        name: getattr(module, "__dict__", {}).get("__file__")
        for name, module in sys.modules.items()
    }
    return {name: path for name, path in paths.items() if path and path.startswith(folder)}


def _files(folder: str) -> dict[str, tuple[int, int]]:
    found = {}
    for top, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for name in names:
            # A sync may be under way.
            with contextlib.suppress(FileNotFoundError):
                status = os.stat(path := os.path.join(top, name))
                found[path] = (status.st_mtime_ns, status.st_size)
    return found
