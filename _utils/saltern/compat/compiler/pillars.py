"""Salt's own pillar compiler, which tells a watcher of each step.

The order of the sources, the merge options and other people's external pillars are all left to
Salt, so that the answers cannot drift from what the master serves.
"""

import collections
import copy
import functools
import io
import pickle
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, Protocol

import salt.loader
import salt.pillar
import salt.utils.templates

from saltern.compat.compiler import loaders
from saltern.compat.probes import mentions, probe
from saltern.compat.versions import MODERN

Data = dict[str, Any]
Names = Collection[str]
Step = Callable[[], Any]

# What Salt says of a failure that the watcher has seen, in more detail, as it happened.
_SEEN = ("Rendering ", "Failed to load ext_pillar ", "Specified SLS ")
# The start of each other message of Salt's, as far as it quotes no data.
QUOTES_NO_DATA = re.compile(
    r"Failed to decrypt pillar key '[^']*'|Error encountered while .*|.* option is malformed"
    r"|No matching pillar environment .*"
)
# Wherever Salt puts this id while it builds the loaders, each minion's goes later.
_NOBODY = "\0"
_CONFIRM = "confirm_top.confirm_top"


@probe("pillar compiler", "explain, diff, check and the deploy gate refuse to work")
def watchable() -> bool:
    theirs = salt.pillar.Pillar
    return (
        mentions(theirs.__init__, "client", "avail", "functions", "rend", "ext_pillars")
        and mentions(theirs.compile_pillar, "get_top", "render_pillar", "_errors")
        and mentions(theirs.render_pillar, "render_pstate")
        and mentions(theirs.ext_pillar, "_external_pillar_data")
        and mentions(salt.utils.templates.render_jinja_tmpl, "_pillar_rend")
    )


class Watcher(Protocol):
    """Follows one minion's compile. It takes each `step` itself, and returns the result."""

    def render(self, renderer: str, path: str, text: str | None, scope: Any, step: Step) -> Any:
        """`scope` is what the file is told of itself, or None if it gets arguments too."""

    def matches(self, target: str, opts: Data) -> bool | None:
        """Whether the minion in the options matches a compound target. None leaves it to Salt."""

    def lacks_renderer(self, name: str) -> None: ...
    def fetched(self, path: str, name: str) -> None: ...
    def ordinary(self, step: Step) -> Any: ...
    def sls(self, name: str, env: str, step: Callable[[], list[str]]) -> None: ...
    def external(self, name: str, pillar: Data, step: Step) -> Any: ...


class Compilers:
    """Salt's compiler for each minion. With `only`, templates have just these functions."""

    def __init__(self, opts: Data, pillarenv: str | None, reuse: bool, only: Names = ()) -> None:
        watchable.require()
        self._build = functools.partial(Watched, opts, pillarenv, only)
        self.reuse, self._only = reuse and not loaders.reusable.failure, only
        self._kept: dict[str, tuple[loaders.Namespace, Watched]] = {}

    def of(self, grains: Data, pillar: Data) -> "Watched":
        """As good as new until the next call. `pillar` is what the minion has already."""
        if not self.reuse:
            return self._build(grains["id"], grains, pillar)
        system = "" if self._only else loaders.system(grains)
        if system not in self._kept:
            namespace = loaders.Namespace()
            self._kept[system] = namespace, self._build(_NOBODY, copy.deepcopy(grains), {})
        namespace, compiler = self._kept[system]
        compiler.turn_to(namespace, grains, pillar)
        return compiler


class Watched(salt.pillar.Pillar):
    watcher: Watcher
    matchers: Any
    minion_id: str
    pillar_override: Data
    ignored_pillars: Data

    def __init__(
        self, opts: Data, env: str | None, only: Names, minion: str, grains: Data, pillar: Data
    ) -> None:
        opts = copy.deepcopy(opts) | {"pillar": pillar} | ({"id": minion} if only else {})
        super().__init__(opts, grains, minion, None, pillarenv=env)
        if only:
            # Salt's `whitelist_modules` lets others slip in.
            functions = {name: self.functions[name] for name in only}
            self.rend = salt.loader.render(self.opts, functions, file_client=self.client)
        self._built = self.rend.data, self.matchers
        self._get_file, self.client.get_file = self.client.get_file, self._fetch

    @property
    def rend(self) -> Any:
        return self._renderers

    @rend.setter
    def rend(self, loader: Any) -> None:
        self._renderers = _Renderers(loader, self)

    def turn_to(self, namespace: loaders.Namespace, grains: Data, pillar: Data) -> None:
        self.rend, self.matchers = self._built
        self.pillar_data, self.pillar_override, self.ignored_pillars = pillar, {}, {}
        every = [self.functions, self.matchers, self.rend.data, self.ext_pillars]
        known, last, self.minion_id = dict(pillar), self.minion_id, grains["id"]
        for opts in (self.opts, *namespace.turn_to(every, grains, pillar)):
            opts["grains"], opts["pillar"] = grains, known
            for key in ("id", "minion_id"):
                # Some of Salt's loaders hold the master's id here, and must go on doing so.
                if opts.get(key) == last:
                    opts[key] = grains["id"]
        if not MODERN:
            # There, external pillars do not see what a template does to its grains.
            self.ext_pillars._dict.pack["__grains__"] = pickle.loads(pickle.dumps(grains))

    def earlier(self) -> Data:
        """While ordinary pillar is rendered: what `ext_pillar_first` has put before it."""
        return self.pillar_data if MODERN else self.opts["pillar"]

    def path(self, sls: str, env: str) -> str:
        name = sls.replace(".", "/")
        found = (self.client._find_file(file, env) for file in (f"{name}.sls", f"{name}/init.sls"))
        return next((each["path"] for each in found if each["path"]), "")

    def matches(self, env: str) -> Iterator[tuple[str, str]]:
        """Each target of the top file that the minion matches, with each name below it."""
        for target, entries in self._top.get(env, {}).items():
            for entry in self.top_matches({env: {target: entries}}).get(env, []):
                yield str(target), entry

    def top_matches(self, top: Any, reload: bool = False) -> Any:
        salts = self.matchers
        self.matchers = salts if reload else self.quick_matchers()
        try:
            return super().top_matches(top, reload)
        finally:
            self.matchers = self.matchers if reload else salts

    def quick_matchers(self) -> Data:
        """For a top file. Salt's own way costs more than all the rest of a small compile."""
        salts = self.matchers

        def confirm(target: Any, entries: Any, *more: Any) -> Any:
            is_compound = all(isinstance(each, str) for each in entries)
            found = self.watcher.matches(target, self.opts) if is_compound else None
            return salts[_CONFIRM](target, entries, *more) if found is None else found

        return {_CONFIRM: confirm}

    def get_top(self) -> Any:
        self._top, errors = super().get_top()
        return self._top, errors

    def render_pillar(self, *args: Any, **kwargs: Any) -> Any:
        return self.watcher.ordinary(functools.partial(super().render_pillar, *args, **kwargs))

    def render_pstate(self, sls: str, saltenv: str, *args: Any, **kwargs: Any) -> Any:
        render, result = super().render_pstate, []

        def unseen_faults() -> list[str]:
            result.extend(render(sls, saltenv, *args, **kwargs))
            seen = _SEEN if self.path(sls, saltenv) else ()
            return [t for t in result[2] if f"SLS '{sls}'" in t and not t.startswith(seen)]

        self.watcher.sls(sls, saltenv, unseen_faults)
        return result

    def _external_pillar_data(self, pillar: Data, config: Any, name: str) -> Any:
        step = functools.partial(super()._external_pillar_data, pillar, config, name)
        return self.watcher.external(name, pillar, step)

    def _fetch(self, url: str, *args: Any, **kwargs: Any) -> Any:
        if path := self._get_file(url, *args, **kwargs):
            self.watcher.fetched(path, url.removeprefix("salt://"))
        return path


class _Renderers(collections.UserDict[str, Any]):
    def __init__(self, loader: Any, compiler: Watched) -> None:
        self.data, self._compiler = loader, compiler

    def __getitem__(self, name: str) -> Any:
        if name not in self.data:
            self._compiler.watcher.lacks_renderer(name)
            raise KeyError(name)

        def render(data: Any, saltenv: str = "base", sls: str = "", **kwargs: Any) -> Any:
            # A state top file imports straight from the roots too, not through a minion's cache.
            kwargs["_pillar_rend"] = True
            is_usual = kwargs.keys() <= {"renderers", "tmplpath", "_pillar_rend"}
            text = data.getvalue() if isinstance(data, io.StringIO) else None
            path, scope = kwargs.get("tmplpath", ""), (saltenv, sls) if is_usual else None
            return self._compiler.watcher.render(
                name, path, text, scope, lambda: self.data[name](data, saltenv, sls, **kwargs)
            )

        return render
