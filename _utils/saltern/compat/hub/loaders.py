"""One set of Salt's loaders, which is bound to one identity after another."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from types import ModuleType
from typing import Any

import salt.loader
import salt.loader.lazy

from saltern.compat.hub import NO_HUB
from saltern.compat.probes import mentions, probe
from saltern.errors import SalternError, suggestion

# What Salt puts into a state module's globals for the length of one state.
_INJECTED = (
    *("__env__", "__instance_id__", "__low__", "__lowstate__"),
    *("__orchestration_jid__", "__running__", "__user__"),
)
# The best-known modules whose files have other names.
_VIRTUAL = {"cmd", "group", "pkg", "service", "user"}
_FILES = {"cmd": "cmdmod", "log": "logmod", "random": "mod_random", "sys": "sysmod"}
_generations = itertools.count()


@probe("hub confines modules", NO_HUB)
def confines() -> bool:
    loader = salt.loader.lazy.LazyLoader
    return (
        mentions(loader.__init__, "pack", "pack_self", "inject_globals", "_refresh_file_mapping")
        and mentions(loader.__getattr__, "_iter_files", "loaded_modules")
        and mentions(loader._load_module, "file_mapping", "missing_modules", "_dict", "__opts__")
        and mentions(salt.loader.minion_mods, "__salt__", "file_client", "loaded_base_name")
    )


@dataclass
class View:
    """All that Salt's modules see of an identity. Its options hold its id, grains and pillar."""

    opts: Any
    context: dict[str, Any] = field(default_factory=dict)


class Confined(salt.loader.lazy.LazyLoader):
    """A loader that refuses whatever the bound identity may not run.

    Of Salt's own files it loads only those with harmless functions and those of the identity's
    platform, for even loading a module probes the machine.
    """

    @classmethod
    def take_over(
        cls, loader: Any, kind: str, synced: tuple[str, ...], policy: ModuleType, stock: Any
    ) -> Any:
        """Confine a loader of the kind "module" or "state" that has loaded nothing yet."""
        files = loader.file_mapping
        loader.__class__ = cls
        loader.kind, loader.policy, loader.installed = kind, policy, {*files, *_VIRTUAL}
        loader.synced = [name for name, found in files.items() if found[0].startswith(synced)]
        patterns = stock.modules if kind == "module" else stock.states
        loader.stock, loader.own = stock, [name for name in files if _matches(name, patterns)]
        loader.advice = policy.install_advice(stock.packages)
        named = (*policy.HARMLESS[kind], *(stock.helpers if kind == "module" else ()))
        wanted = {*loader.synced, *loader.own, *map(_file_of, named)}
        loader.file_mapping = {name: found for name, found in files.items() if name in wanted}
        # Functions that stand in for Salt's, and hooks that may wrap the others.
        loader.stand_ins, loader.adapt = {}, lambda name, function: function
        loader.adapt_own = loader.adapt
        # While a stock module runs: the functions that it gets in place of Salt's.
        loader.helpers = None
        return loader

    def load_own(self) -> None:
        """Load the modules of the platform. A file's name does not tell what it provides."""
        self._load_files(self.own)

    def load_salterns(self) -> None:
        """Load our modules before a sync can replace them with ones that need a later library."""
        self._load_files(name for name in self.synced if name.startswith(("saltern_", "vmware_")))

    def _load_files(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.loaded_files:
                self._load_module(name)

    def refusal(self, name: str) -> str | None:
        """Why the bound identity may not run the function, or None if nothing forbids it."""
        if name in self.stand_ins or name in self.policy.HARMLESS[self.kind]:
            return None
        if self.helpers is not None and (name in self.helpers or self._is_helper(name)):
            return None
        is_offered = _matches(name, self.stock.functions) and not _matches(name, self.stock.refused)
        if is_offered and self._is_own(name):
            return None
        module = name.partition(".")[0]
        function = self.unconfined(name)
        was_tried = module in self.loaded_modules or module in self.missing_modules
        if function is None and (was_tried or module not in self.installed):
            return None  # Salt will say that it is not available, and why.
        minion = (self.pack["__grains__"], self.opts, self.pack["__pillar__"])
        return self.policy.function_refusal(self.kind, name, function, *minion)

    def unconfined(self, name: str) -> Any:
        """The function as it was loaded, or None."""
        try:
            return super().__getitem__(name)
        except KeyError:
            return None

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str) or self._forbids(name):
            return False
        return self._stand_in(name) is not None or self.unconfined(name) is not None

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if message := self._forbids(name):
            return self.policy.refuser(self.kind, message)
        adapt = self.adapt_own if self._is_own(name) else self.adapt
        return self._stand_in(name) or adapt(name, super().__getitem__(name))

    def missing_fun_string(self, function_name: str) -> str:
        is_loaded = function_name.partition(".")[0] in self.loaded_modules
        return super().missing_fun_string(function_name) + ("" if is_loaded else self.advice)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in vars(self).get("installed", ()):
            return salt.loader.lazy.LoadedMod(name, self)
        return super().__getattr__(name)

    def __iter__(self) -> Iterator[str]:
        return iter([name for name in {*super().__iter__(), *self.stand_ins} if name in self])

    def _stand_in(self, name: str) -> Any:
        return (self.helpers or {}).get(name) or self.stand_ins.get(name)

    def _is_own(self, name: str) -> bool:
        return getattr(self._dict.get(name), "__module__", "").rpartition(".")[2] in self.own

    def _is_helper(self, name: str) -> bool:
        return self._is_own(name) or _matches(name, self.stock.helpers)

    def _forbids(self, name: str) -> str | None:
        # A hook such as `mod_watch` runs only for a state, and that state has been checked.
        return None if self.kind == "state" and ".mod_" in name else self.refusal(name)

    def _iter_files(self, module: str) -> Iterator[str]:
        if (own := _file_of(module)) in self.file_mapping:
            yield own
        yield from sorted(self.synced, key=lambda name: module not in name)

    def _refresh_file_mapping(self) -> None:
        """Salt lists its folders again at every miss. After a sync the hub makes new loaders."""


def _file_of(function: str) -> str:
    """The name of the file in which Salt keeps a harmless function or a helper."""
    module = function.partition(".")[0]
    return _FILES.get(module, module)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


class Loaders:
    """Made once in the hub, so that every job's process starts with its modules loaded.

    `policy` has the harmless functions, judges the others, and makes what stands in for them.
    `stock` is the provider's StockModules.
    """

    def __init__(self, opts: dict[str, Any], files: Any, policy: ModuleType, stock: Any) -> None:
        self.policy = policy
        self.prefix = f"salt.identities{next(_generations)}"
        named = {"loaded_base_name": self.prefix}
        synced = (opts["extension_modules"], *opts["module_dirs"])
        self.utils = salt.loader.utils(opts, file_client=files, **named)
        outer = salt.loader.minion_mods(opts, utils=self.utils, file_client=files, **named)
        # Salt makes two loaders: one for jobs, and the one that modules know as `__salt__`.
        inner = outer.pack.get("__salt__", outer)
        if inner.pack_self != "__salt__":
            raise SalternError("The hub cannot confine the modules of this release of Salt")
        self.functions = Confined.take_over(inner, "module", synced, policy, stock)
        self.serializers = salt.loader.serializers(opts, **named)
        states = salt.loader.states(
            opts, self.functions, self.utils, self.serializers, file_client=files, **named
        )
        self.states = Confined.take_over(states, "state", synced, policy, stock)
        self.renderers = salt.loader.render(
            opts, self.functions, states=self.states, file_client=files, **named
        )
        self.matchers = salt.loader.matchers(opts, **named)
        self._all = (self.utils, self.functions, self.states, self.renderers._dict, self.matchers)
        self._modules: list[dict[str, Any]] = []
        self._counted = 0
        self.bind(View(dict(opts)))

    def bind(self, view: View) -> None:
        """Make every dunder of every loaded module that of the view."""
        self.view = view
        view.context["matchers"] = self.matchers
        dunders = {
            "__opts__": view.opts,
            "__grains__": view.opts["grains"],
            "__pillar__": view.opts["pillar"],
            "__context__": view.context,
        }
        for loader in self._all:
            loader.opts = view.opts
            loader.pack.update(dunders)
        # Unlike the other dunders, `__opts__` is a copy in each module.
        for module in self._loaded():
            module["__opts__"] = view.opts

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        """Leave the loaders to other identities, and find them as they were afterwards."""
        view, injecting = self.view, self.states.inject_globals
        self.states.inject_globals = {}
        watcher = self.swap_watcher(None)
        injected = [
            (module, {name: module.pop(name) for name in _INJECTED if name in module})
            for module in self._loaded()
            if "__low__" in module
        ]
        try:
            yield
        finally:
            self.bind(view)
            self.swap_watcher(watcher)
            self.states.inject_globals = injecting
            for module, values in injected:
                module.update(values)

    def swap_watcher(self, watcher: Any) -> Any:
        """Exchange the `run` that the platform gate puts on the loader for one state run."""
        before = self.functions.__dict__.pop("run", None)
        if watcher is not None:
            self.functions.run = watcher
        return before

    def provider_functions(self, opts: dict[str, Any], name: str) -> tuple[Any, Any]:
        """A proxy module's `provider`, and its `secret_keys` or None."""
        modules = salt.loader.proxy(opts, utils=self.utils)
        if f"{name}.provider" not in modules:
            cause = modules.missing_fun_string(f"{name}.provider")
            near = "" if name in modules.file_mapping else suggestion(name, modules.file_mapping)
            raise SalternError(f"The proxytype {name!r} is no provider: {cause}{near}")
        # A miss in the loader itself would load every other proxy module.
        return modules[f"{name}.provider"], modules._dict.get(f"{name}.secret_keys")

    def unload(self) -> None:
        for name in [name for name in sys.modules if name.startswith(f"{self.prefix}.")]:
            del sys.modules[name]

    def _loaded(self) -> list[dict[str, Any]]:
        if self._counted != len(sys.modules):
            modules = sys.modules.copy()
            self._counted = len(modules)
            self._modules = [
                vars(module)
                for name, module in modules.items()
                if name.startswith(f"{self.prefix}.") and "__opts__" in vars(module)
            ]
        return self._modules
