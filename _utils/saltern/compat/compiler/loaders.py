"""Salt's loaders, kept from one minion to the next. Building them is most of a compile."""

import itertools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import salt.loader
import salt.loader.context

from saltern.compat.probes import mentions, probe

# An execution module decides once, as it loads, whether it suits these.
_DECIDING = ("kernel", "os", "os_family", "osmajorrelease")


@probe("reusable loaders", "check, diff and the deploy gate build them anew for each minion")
def reusable() -> bool:
    return (
        mentions(salt.loader.lazy.LazyLoader.__init__, "LOADED_BASE_NAME", "pack", "__context__")
        and mentions(salt.loader.lazy.FilterDictWrapper.__init__, "_dict")
        and hasattr(salt.loader.context, "NamedLoaderContext")
    )


def system(grains: Mapping[str, Any]) -> str:
    """Minions with the same answer can share loaders."""
    return repr([grains.get(name) for name in _DECIDING])


class Namespace:
    """Keeps the loaders that are built from now on apart from the others in this process.

    Salt runs a module again in place for each loader that wants it, and hands it a copy of that
    loader's options. Loaders that take turns would therefore see each other's.
    """

    _numbers = itertools.count()

    def __init__(self) -> None:
        self._name = salt.loader.lazy.LOADED_BASE_NAME = f"salt.loaded.review{next(self._numbers)}"
        self._modules: list[Any] = []
        self._imported = 0

    def turn_to(
        self, loaders: list[Any], grains: dict[str, Any], pillar: dict[str, Any]
    ) -> list[Any]:
        """Give the loaders another minion and an empty context. Return each copy of the options."""
        salt.loader.lazy.LOADED_BASE_NAME = self._name
        if self._imported != len(sys.modules):
            self._imported, prefix = len(sys.modules), f"{self._name}."
            self._modules = [m for name, m in [*sys.modules.items()] if name.startswith(prefix)]
        copies = [vars(module).get("__opts__") for module in self._modules]
        for loader in _with_their_own(loaders):
            loader.pack.update(__grains__=grains, __pillar__=pillar)
            context = loader.pack["__context__"]
            for key in [key for key in context if key != "matchers"]:
                del context[key]
            copies += [loader.opts, loader.pack["__opts__"]]
        unreal = salt.loader.context.NamedLoaderContext | None
        return list({id(each): each for each in copies if not isinstance(each, unreal)}.values())


def _with_their_own(loaders: list[Any]) -> Iterator[Any]:
    """The loaders, and those that they hold."""
    seen = set()
    while loaders:
        loader = loaders.pop()
        if isinstance(loader, salt.loader.lazy.FilterDictWrapper):
            loader = loader._dict
        if id(loader) not in seen and isinstance(loader, salt.loader.lazy.LazyLoader):
            seen.add(id(loader))
            yield loader
            pack = loader.pack
            loaders += [pack.get("__salt__"), pack.get("__utils__")]
            loaders.append(pack["__context__"].get("matchers"))
