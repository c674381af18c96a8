"""The states that a highstate would apply, by Salt's own reading of the top files."""

import contextlib
import os
import types
from typing import Any

import salt.loader
import salt.state
import salt.utils.dictupdate

from saltern.compat.compiler.pillars import Compilers, Data, Watcher
from saltern.compat.probes import mentions, probe

# A top file is rendered on the minion. Here it may only ask about what is known of that minion.
_FUNCTIONS = {
    "config": ("get", "option"),
    "grains": ("equals", "filter_by", "get", "has_value", "item", "items"),
    "match": ("compound", "filter_by", "glob", "grain", "grain_pcre", "ipcidr", "list", "pcre"),
    "pillar": ("filter_by", "get", "item", "keys"),
}


@probe("top file compiler", "diff and check refuse to work")
def separable() -> bool:
    theirs = salt.state.BaseHighState
    return (
        mentions(theirs.get_tops, "client", "state", "rend")
        and mentions(theirs.get_top, "get_tops", "merge_tops")
        and mentions(theirs.top_matches, "_master_tops")
    )


class Tops(salt.state.BaseHighState):
    """Only the top-file half of a highstate. It reads the `roots`, and writes no cache."""

    def __init__(self, opts: Data, roots: Data, top: str, env: str | None, reuse: bool) -> None:
        separable.require()
        # The pillar compiler's client and loaders read straight from a list of folders.
        own = {**opts, "pillar_roots": roots, "file_roots": roots, "ext_pillar": []}
        only = [f"{module}.{name}" for module, names in _FUNCTIONS.items() for name in names]
        self._readers, self._master = Compilers(own, env, reuse, only), opts
        self.opts = {**own, "saltenv": env, "pillarenv": env, "state_top": f"salt://{top}"}
        self._has_top = any(os.path.isfile(f"{r}/{top}") for each in roots.values() for r in each)
        self._classifiers: Any = None

    def states(self, grains: Data, pillar: Data, watcher: Watcher) -> tuple[Data, list[str]]:
        """The SLS names by environment, or else what is wrong with the top data."""
        self._grains = grains
        if not self._has_top:
            return self._master_tops(), []
        reader = self._readers.of(grains, pillar)
        reader.watcher = watcher
        self.state = types.SimpleNamespace(rend=reader.rend, opts=self.opts)
        self.client, self.avail, self.matchers = (
            reader.client,
            reader.avail,
            reader.quick_matchers(),
        )
        top = self.merge_tops(self.get_tops())
        problems = self.verify_tops(top)
        return {} if problems else self.top_matches(top), problems

    def _master_tops(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        minion = {"id": self._grains["id"], "grains": self._grains}
        minion |= {key: self.opts[key] for key in ("saltenv", "pillarenv")}
        for name in self.opts.get("master_tops") or ():
            if self._classifiers is None or not self._readers.reuse:
                # A name of their own keeps the modules apart from those of another tree.
                name_of_own = f"salt.loaded.tops{id(self)}"
                self._classifiers = salt.loader.tops(self._master, loaded_base_name=name_of_own)
            with contextlib.suppress(Exception):  # As the master does.
                more = self._classifiers[name](opts=minion, grains=self._grains)
                found = salt.utils.dictupdate.merge(found, more, merge_lists=True)
        return found
