"""What every minion's render has from the master: files, settings, and a few of Salt's loaders."""

import contextlib
import copy
import fnmatch
import functools
import re
from collections.abc import Iterator
from typing import Any

import salt.loader

from saltern.common import deadline
from saltern.common.options import option
from saltern.compat.compiler.pillars import Compilers
from saltern.errors import SalternError
from saltern.pillar import PillarError
from saltern.review.compile import clock, workers
from saltern.review.compile.compiler import Compiled
from saltern.review.sources import outline
from saltern.review.sources.fleet import Fleet
from saltern.review.sources.tree import Tree
from saltern.review.states.inputs.catalog import Catalog
from saltern.review.states.inputs.file_server import FileServer

DEFAULT_SECONDS = 20
_OUR_PURE = ("saltern.host_baseline",)
_SHAPING = ("renderer", "jinja_", "allow_undefined", "file_ignore_", "nodegroups")


class DeadlineError(PillarError):
    """Its `__cause__` has the traceback of where the render was stopped."""


class Master:
    def __init__(self, tree: Tree, fleet: Fleet) -> None:
        self.files, self.fleet, self.opts = FileServer(tree), fleet, tree.opts
        self.catalog = functools.cache(lambda kind: Catalog(kind, self.files))
        self.adds_filter = functools.cache(self._adds_filter)
        self._seconds = option(self.opts, "render_deadline", DEFAULT_SECONDS)
        if type(self._seconds) not in (int, float) or not 0 < self._seconds < 10**6:
            raise SalternError("saltern.render_deadline must be a number of seconds above 0")
        names = option(self.opts, "render_functions") or []
        self._own = names.replace(",", " ").split() if isinstance(names, str) else names
        if not isinstance(self._own, list) or not all(isinstance(n, str) for n in self._own):
            raise SalternError("saltern.render_functions must list functions, such as site.port")
        shaping = {key: self.opts[key] for key in self.opts if str(key).startswith(_SHAPING)}
        # Renders can be shared between two trees only if this is equal.
        self.settings = repr([sorted(shaping.items()), self._own])

    def may_call(self, function: str) -> bool:
        """Whether `saltern.render_functions` names it, or it is a pure one of our own."""
        return any(fnmatch.fnmatchcase(function, name) for name in (*_OUR_PURE, *self._own))

    def _adds_filter(self, name: str) -> bool:
        """Whether a module that minions sync gives their Jinja this filter or test."""
        declared = re.compile(rf"""@jinja_\w+\((["']{name}["']|\)\s+def {name}\()""")
        return any(
            file.startswith("_") and declared.search(outline.read(path))
            for env in self.files.roots
            for file, path in self.files.paths(env).items()
        )

    def functions(self, minion: Compiled) -> Any:
        """The master's execution modules, with this minion's grains and pillar."""
        return self._loaders.of(*copy.deepcopy((minion.grains, minion.pillar))).functions

    @contextlib.contextmanager
    def deadline(self, times: int = 1) -> Iterator[None]:
        seconds = self._seconds * times
        try:
            with (
                workers.ended_after(seconds + clock.GRACE_SECONDS),
                deadline.within(seconds, "the render"),
            ):
                yield
        except deadline.DeadlineError as error:
            cause = (
                f"{error}, {f'{times} times ' * (times > 1)}the limit in saltern.render_deadline"
            )
            raise DeadlineError(cause) from error.__cause__

    @functools.cached_property
    def matchers(self) -> Any:
        return salt.loader.matchers(self.opts, loaded_base_name="salt.loaded.states_review")

    @functools.cached_property
    def serializers(self) -> Any:
        return salt.loader.serializers(self.opts, loaded_base_name="salt.loaded.states_review")

    @functools.cached_property
    def _loaders(self) -> Compilers:
        return Compilers(self.opts | {"ext_pillar": []}, self.files.tree.pillarenv, True)
