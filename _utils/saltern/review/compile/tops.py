"""The states that a highstate would apply, by Salt's own reading of the top files."""

import os
import types
from typing import Any

import salt.loader
import salt.state
import salt.utils.dictupdate

from saltern.pillar import PillarError
from saltern.pillar.jinja import failures
from saltern.review.compile import loaders
from saltern.review.compile.pillars import NOBODY, Pillars
from saltern.review.sources.tree import Tree, top_file

# A top file is rendered on the minion. Here it may only ask about what is known of that minion.
_FUNCTIONS = {
    "config": ("get", "option"),
    "grains": ("equals", "filter_by", "get", "has_value", "item", "items"),
    "match": ("compound", "filter_by", "glob", "grain", "grain_pcre", "ipcidr", "list", "pcre"),
    "pillar": ("filter_by", "get", "item", "keys"),
}

State = tuple[str, str]


class Tops(salt.state.BaseHighState):
    """Only the top-file half of a highstate. It reads `file_roots`, and writes no cache."""

    def __init__(self, tree: Tree, grains: dict[str, Any]) -> None:
        roots = tree.roots("file_roots")
        opts = {**tree.opts, "pillar_roots": roots, "file_roots": roots, "ext_pillar": []}
        self.opts = {**opts, "saltenv": tree.pillarenv, "pillarenv": tree.pillarenv}
        top = top_file(opts)
        self.opts["state_top"] = f"salt://{top}"
        self._reader: Pillars | None = None
        if any(os.path.isfile(f"{root}/{top}") for env in roots for root in roots[env]):
            # The pillar compiler's client and loaders read straight from a list of folders.
            self._reader = Pillars({**opts, "id": NOBODY}, grains, tree.pillarenv)
            self._reader.offer_only(f"{m}.{name}" for m in _FUNCTIONS for name in _FUNCTIONS[m])
            self.client, self.avail = self._reader.client, self._reader.avail
        loaders.Namespace().enter()
        self._classifiers = salt.loader.tops(tree.opts) if tree.opts.get("master_tops") else {}
        self._grains = grains

    def states(
        self, grains: dict[str, Any], pillar: dict[str, Any]
    ) -> tuple[list[State], list[PillarError]]:
        """Each environment and SLS name as the top data spells it, and what went wrong."""
        self._grains, reader = grains, self._reader
        if not reader:
            return _flat(self._master_tops()), []
        reader.turn_to(grains, pillar)
        self.state = types.SimpleNamespace(rend=reader.rend, opts=self.opts)
        self.matchers = reader.matchers
        try:
            top = self.merge_tops(self.get_tops())
            problems = self.verify_tops(top)
            if not problems:
                return _flat(self.top_matches(top)), []
        except Exception as error:
            problems = [f"Salt cannot use this top file: {failures.explain(error, '').cause}"]
        file = next(iter(reader.record.pages), None)
        return [], reader.errors or [PillarError(problem, file) for problem in problems]

    def _master_tops(self) -> dict[str, list[str]]:
        grains = self._grains
        found: dict[str, list[str]] = {}
        minion = {"id": grains["id"], "grains": grains}
        minion |= {key: self.opts[key] for key in ("saltenv", "pillarenv")}
        for name in self.opts.get("master_tops") or ():
            try:
                more = self._classifiers[name](opts=minion, grains=grains)
                found = salt.utils.dictupdate.merge(found, more, merge_lists=True)
            except Exception:  # As the master does.
                continue
        return found


def _flat(matches: Any) -> list[State]:
    pairs = ((env, name) for env, names in matches.items() for name in names)
    return list(dict.fromkeys(pair for pair in pairs if isinstance(pair[1], str)))
