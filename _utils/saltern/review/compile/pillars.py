"""Salt's own pillar compiler, made to serve one minion after another and to keep a trace.

The order of the sources, the merge options and other people's external pillars are all left to
Salt, so that the answers cannot drift from what the master serves.
"""

import copy
import fnmatch
import pickle
import re
from collections.abc import Iterable, Iterator
from typing import Any

import salt.pillar
import salt.version

from saltern.errors import SalternError, suggestion
from saltern.pillar import PillarError
from saltern.pillar.jinja import failures
from saltern.pillar.tracing import trace as tracing
from saltern.pillar.tracing.trace import Key, Quirk, Trace
from saltern.review.compile import loaders, sls_origins

OURS = ("tower", "stack", "gitstack", "reclass")
# Wherever Salt puts this id while it builds the loaders, each minion's goes later.
NOBODY = "\0"

# What Salt says of a failure that is caught here, in more detail, as it happens.
_CAUGHT = ("Rendering ", "Failed to load ext_pillar ", "Specified SLS ")
# The start of each other message of Salt's, as far as it quotes no data.
_SALTS_OWN = re.compile(
    r"Failed to decrypt pillar key '[^']*'|Error encountered while .*|.* option is malformed"
    r"|No matching pillar environment .*"
)


class Pillars(salt.pillar.Pillar):
    """Each `compile` is that of a fresh `salt.pillar.Pillar` for the minion."""

    matchers: Any
    pillar_override: dict[str, Any]
    ignored_pillars: dict[str, Any]

    def __init__(self, opts: dict[str, Any], grains: dict[str, Any], pillarenv: str | None) -> None:
        self.record = loaders.Record()
        self.errors: list[PillarError] = []
        self._trace: Trace | None = None
        self._top: Any = {}
        self._tops: list[str] = []
        self._open: list[tuple[str, str]] = []
        self._rendered: list[tuple[str, str]] = []
        self._earlier: dict[str, Any] = {}
        self._namespace = loaders.Namespace()
        self._namespace.enter()
        self.minion_id = NOBODY
        super().__init__(copy.deepcopy(opts), grains, self.minion_id, None, pillarenv=pillarenv)
        self._built = self.rend.loader, self.matchers
        self._get_file, self.client.get_file = self.client.get_file, self._note_import

    @property
    def rend(self) -> loaders.Renderers:
        return self._renderers

    @rend.setter
    def rend(self, loader: Any) -> None:
        self._renderers = loaders.Renderers(loader, self.opts, lambda: self.record)

    @property
    def _top_file(self) -> str | None:
        return next(iter(self._tops), None)

    def offer_only(self, names: Iterable[str]) -> None:
        """Give templates these functions alone. Salt's `whitelist_modules` lets others slip in."""
        self.rend.loader._dict.pack["__salt__"] = {name: self.functions[name] for name in names}

    def turn_to(self, grains: dict[str, Any], pillar: dict[str, Any]) -> None:
        """Forget the last minion. `pillar` is what this one has already."""
        self.rend, self.matchers = self._built
        self.pillar_data, self.pillar_override, self.ignored_pillars = pillar, {}, {}
        every = [self.functions, self.matchers, self.rend.loader, self.ext_pillars]
        known = dict(pillar)
        for opts in (self.opts, *self._namespace.turn_to(every, grains, pillar)):
            opts["grains"], opts["pillar"] = grains, known
            for key in ("id", "minion_id"):
                # Some of Salt's loaders hold the master's id here, and must go on doing so.
                if opts.get(key) == self.minion_id:
                    opts[key] = grains["id"]
        if salt.version.__saltstack_version__.major < 3008:
            # There, external pillars do not see what a template does to its grains.
            self.ext_pillars._dict.pack["__grains__"] = pickle.loads(pickle.dumps(grains))
        self.minion_id, self._trace = grains["id"], tracing.current()
        self.record = loaders.Record(detailed=bool(self._trace and self._trace.keys))
        self.errors, self._earlier = self.record.errors, {}

    def compile(self, grains: dict[str, Any]) -> tuple[dict[str, Any], list[PillarError]]:
        """The minion's pillar without `_errors`, and those errors with no data in them."""
        self.turn_to(grains, {})
        try:
            pillar = self.compile_pillar()
        except Exception as error:
            cause = f"Salt cannot compile this pillar: {failures.explain(error, '').cause}"
            return {}, self.errors or [PillarError(cause, self._top_file)]
        reported = pillar.pop("_errors", None)
        if not reported:
            return pillar, []
        for text in map(str, reported if isinstance(reported, list) else []):
            if found := _SALTS_OWN.match(text):
                self.errors.append(
                    PillarError(found[0], self._top_file if "top file" in text else None)
                )
        return pillar, self.errors or [PillarError("the pillar holds _errors")]

    def get_top(self) -> Any:
        self._tops = []
        try:
            self._top, errors = super().get_top()
        finally:
            self._tops = list(self.record.pages)
        return self._top, errors

    def render_pillar(self, matches: Any, errors: Any = None) -> Any:
        self._rendered = []
        if not (self._trace and self._tops):
            return super().render_pillar(matches, errors)
        with self._trace.loading(self._tops[0], "top"):
            for other in self._tops[1:]:
                self._trace.loaded(other, "top")
            result = super().render_pillar(matches, errors)
        if self._trace.keys:
            replay = sls_origins.Replay(self._trace, self.opts, self._earlier)
            for sls, env in self._rendered:
                for path, below in self._layers(sls, env, (), ()):
                    replay.file(path, self.record.pages[path], below)
        return result

    def render_pstate(self, sls: str, saltenv: str, mods: Any, defaults: Any = None) -> Any:
        path = self._path(sls, saltenv)
        if not path:
            result = super().render_pstate(sls, saltenv, mods, defaults)
            if result[2]:
                _, written, file, line = self._reason(sls, saltenv)
                hint = suggestion(sls, self.avail.get(saltenv, []))
                name = written if self._open else sls
                self.errors.append(
                    PillarError(f"there is no pillar SLS {name!r}.{hint}", file, line)
                )
            return result
        if not self._open:
            self._rendered.append((sls, saltenv))
        why, detail, _, line = (
            self._reason(sls, saltenv) if self.record.detailed else ("",) * 3 + (None,)
        )
        with (self._trace or Trace()).loading(path, why, detail, line):
            self._open.append((sls, path))
            try:
                result = super().render_pstate(sls, saltenv, mods, defaults)
            finally:
                self._open.pop()
        for text in result[2]:
            if f"SLS '{sls}'" in text and not text.startswith(_CAUGHT):
                self.errors.append(PillarError(text, path))
        while self._trace and self.record.unavailable:
            message = f"the file is skipped: there is no renderer {self.record.unavailable.pop()!r}"
            self._trace.quirks.append(Quirk("no-renderer", message, path, 1))
        return result

    def ext_pillar(self, pillar: dict[str, Any], errors: Any = None) -> Any:
        result = super().ext_pillar(pillar, errors)
        if self.opts.get("ext_pillar_first"):
            self._earlier = copy.deepcopy(result[0]) if self.record.detailed else {}
        return result

    def _external_pillar_data(self, pillar: dict[str, Any], config: Any, name: str) -> Any:
        try:
            data = super()._external_pillar_data(pillar, config, name)
        except Exception as error:
            self.errors.append(_failure(error, name))
            raise
        if self._trace and self._trace.keys and name not in OURS and isinstance(data, dict):
            file = f"<ext_pillar {name}>"
            self._trace.loaded(file, "ext_pillar", name)
            sls_origins.Replay(self._trace, self.opts, pillar).layer(data, file)
        return data

    def unavailable(self) -> list[str]:
        """The configured external pillars that Salt skips, telling nobody but its log."""
        entries = self.opts.get("ext_pillar") or []
        names = {name for entry in entries if isinstance(entry, dict) for name in entry}
        return sorted(name for name in names if name not in self.ext_pillars)

    def _note_import(self, *args: Any, **kwargs: Any) -> Any:
        path = self._get_file(*args, **kwargs)
        if path and self._trace and self.record.depth:
            self._trace.loaded(path, "import", args[0].removeprefix("salt://"))
        return path

    def _path(self, sls: str, env: str) -> str:
        name = sls.replace(".", "/")
        found = (self.client._find_file(file, env) for file in (f"{name}.sls", f"{name}/init.sls"))
        return next((each["path"] for each in found if each["path"]), "")

    def _reason(self, sls: str, env: str) -> tuple[str, str, str | None, int | None]:
        """Why the SLS is loaded, the words that ask for it, and their file and line."""
        if self._open:
            parent, file = self._open[-1]
            found = (w for name, w, _ in self._includes(parent, file, env) if name == sls)
            written = next(found, sls)
            line = sls_origins.line_naming(file, written, "include")
            relative = sls_origins.line_naming(file, f".{sls.rpartition('.')[2]}", "include")
            return "include", written, file, line or relative
        for target, entries in self._top.get(env, {}).items():
            for entry in self.top_matches({env: {target: entries}}).get(env, []):
                if fnmatch.fnmatch(sls, entry) or sls == entry:
                    for file in self._tops:
                        if line := sls_origins.line_naming(file, entry, str(target)):
                            return "matcher", str(target), file, line
                    return "matcher", str(target), self._top_file, None
        return "entry", sls, self._top_file, None

    def _includes(self, sls: str, path: str, env: str) -> Iterator[tuple[str, str, Key]]:
        page = self.record.pages.get(path)
        declared = page.data.get("include") if page and page.data else None
        return sls_origins.included(declared, sls, path, self.avail.get(env, []))

    def _layers(
        self, sls: str, env: str, below: Key, chain: tuple[str, ...]
    ) -> list[tuple[str, Key]]:
        """The files that make up an SLS, in the order of merging."""
        path = self._path(sls, env)
        page = self.record.pages.get(path)
        if sls in chain or not (page and page.data):
            return []
        others = [
            layer
            for name, _, key in self._includes(sls, path, env)
            for layer in self._layers(name, env, (*below, *key), (*chain, sls))
        ]
        if self.opts.get("pillar_includes_override_sls"):
            return [(path, below), *others]
        return [*others, (path, below)]


def _failure(error: Exception, name: str) -> PillarError:
    if isinstance(error, PillarError):
        return error
    # Another's message may quote anything, such as a URL with a password.
    cause = str(error) if isinstance(error, SalternError) else type(error).__name__
    return PillarError(f"the ext_pillar {name} failed: {cause}")
