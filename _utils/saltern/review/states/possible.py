"""The states that an unknown SLS might hold, going by the text around its Jinja."""

import fnmatch
import functools
import glob
import re
from collections.abc import Iterable, Iterator

from saltern.review.sources import outline
from saltern.review.sources.outline import UNKNOWN, Item
from saltern.review.sources.state_files import StateFiles
from saltern.review.states.sls import is_glob

# A macro or another file that writes whole states, or a renderer that does not read YAML.
_ANYTHING = re.compile(
    r"\A#!(?!\s*(jinja|yaml))|\{%[-+]?\s*(include|extends|call)\b|^\{\{(?:(?!\}\}).)*\}\}[ \t]*$",
    re.MULTILINE | re.DOTALL,
)
# Every minion has some of our own formulas. Their computed names are those of Salt's own files,
# packages and services, and must not excuse every requisite of the site's.
_OURS = ("salt", "identities", "vsphere")


def is_ours(sls: str) -> bool:
    return sls.partition(".")[0] in _OURS


class Possible:
    def __init__(self, files: StateFiles, sls: str) -> None:
        # Globs for the module of each state, and for what a requisite could call it.
        self._names: set[tuple[str, str]] = set()
        if not (pending := files.find(sls)):
            self._names.add(("*", "*"))
        for name in pending:
            source, items = files.source(name), files.outline(name)
            own = name.removesuffix(".sls").removesuffix("/init").replace("/", ".")
            self._names |= {("sls", own), *_states(items, "*salt*" if is_ours(own) else "*")}
            if not is_ours(own) and (_ANYTHING.search(source) or not outline.is_whole(source)):
                self._names.add(("*", "*"))
            included = {each for _, target in files.includes(name) for each in files.find(target)}
            pending += included - {*pending}

    def might_hold(self, module: str, target: str) -> bool:
        return any(
            (module == "id" and own != "sls") or fnmatch.fnmatchcase(module, own)
            for own, name in self._names
            if is_glob(target) or fnmatch.fnmatchcase(target, name)
        )


of = functools.cache(Possible)


def _states(items: Iterable[Item], computed: str) -> Iterator[tuple[str, str]]:
    for state in (each for each in items if each.text not in ("include", "extend", "exclude")):
        for function in state.below:
            names = [
                name
                for each in function.below
                if each.text in ("name", "names")
                for name in each.below
            ]
            # Arguments that are computed whole may hold a name.
            texts = [each.text for each in (state, *names)]
            texts += [UNKNOWN for each in function.below if each.text == UNKNOWN]
            module = function.text.partition(".")[0].replace(UNKNOWN, "*")
            yield from ((module, glob.escape(text).replace(UNKNOWN, computed)) for text in texts)
