"""Follow one of Salt's compiles: for the trace, and for errors with a place and no data."""

import fnmatch
import pickle
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from saltern.compat.compiler.pillars import QUOTES_NO_DATA, Data, Step, Watched
from saltern.compat.pillar import pillar_hooks
from saltern.errors import SalternError, suggestion
from saltern.pillar import PillarError, Request
from saltern.pillar.guards import time_limit
from saltern.pillar.jinja import failures
from saltern.pillar.tower import matchers
from saltern.pillar.tracing.trace import Key, Quirk, Trace, current
from saltern.review.compile import merged_back, rendering, sls_origins
from saltern.review.compile.sls_origins import RenderedFile
from saltern.review.pillar_values import adds_to, size

OURS = ("tower", "stack", "gitstack", "reclass")
ORDINARY = "pillar_roots"
_MAY_READ_PILLAR = re.compile(r"[IJN]\W?@")


class Watcher:
    def __init__(self, opts: Data) -> None:
        self.errors: list[PillarError] = []
        self.files: dict[str, RenderedFile] = defaultdict(RenderedFile)
        self.sources = {ORDINARY: False}
        self._opts, self._trace = opts, current() or Trace(keys=False)
        self._tops: list[str] = []
        self._open: list[tuple[str, str]] = []
        self._matched: list[tuple[str, str]] = []
        self._lacking: list[str] = []
        self._depth = 0

    @property
    def top_file(self) -> str | None:
        return next(iter(self.files), None)

    def pillar(self, compiler: Watched) -> tuple[Data, list[PillarError]]:
        """The minion's pillar without `_errors`, and those errors with no data in them."""
        self._salt, compiler.watcher = compiler, self
        try:
            pillar = compiler.compile_pillar()
        except Exception as error:
            cause = f"Salt cannot compile this pillar: {failures.explain(error, '').cause}"
            return {}, self.errors or [PillarError(cause, self.top_file)]
        if not (reported := pillar.pop("_errors", None)):
            return pillar, []
        for text in map(str, reported if isinstance(reported, list) else []):
            if found := QUOTES_NO_DATA.match(text):
                file = self.top_file if "top file" in text else None
                self.errors.append(PillarError(found[0], file))
        for fault in pillar_hooks.faults(compiler):
            self.errors.append(fault if isinstance(fault, PillarError) else PillarError(str(fault)))
        return pillar, self.errors or [PillarError("the pillar holds _errors")]

    def render(self, renderer: str, path: str, text: str | None, scope: Any, step: Step) -> Any:
        file, opts = self.files[path], self._opts
        if renderer in ("yaml", "yamlet", "yamlex"):
            file.yaml = text
        is_usual_jinja = renderer == "jinja" and not (opts["jinja_env"] or opts["jinja_sls_env"])
        self._depth += 1
        try:
            with time_limit.reading(path):
                if text and scope and renderer == "yaml":
                    result = rendering.parsed_once(text, step)
                elif text and scope and is_usual_jinja:
                    result = rendering.rendered_once(text, (path, scope), step)
                else:
                    result = step()
        except Exception as error:
            self.errors.append(rendering.discreet(error, renderer, path, file.yaml))
            raise
        finally:
            self._depth -= 1
        if self._trace.keys and isinstance(result, dict):
            file.data = pickle.loads(pickle.dumps(result))
        return result

    def matches(self, target: str, opts: Data) -> bool | None:
        """Which pillar a target sees depends on the release and the options, so Salt answers."""
        if _MAY_READ_PILLAR.search(str(target)):
            return None
        grains = opts["grains"]
        return matchers.matches(target, Request(grains["id"], {}, self._opts, grains), {})

    def lacks_renderer(self, name: str) -> None:
        self._lacking.append(name)

    def fetched(self, path: str, name: str) -> None:
        if self._depth:
            self._trace.loaded(path, "import", name)

    def ordinary(self, step: Step) -> Any:
        self._tops = list(self.files)
        if not self._tops:
            return step()
        with self._trace.loading(self._tops[0], "top"):
            for other in self._tops[1:]:
                self._trace.loaded(other, "top")
            result = step()
        self.sources[ORDINARY] = bool(size(result[0]))
        if self._trace.keys:
            replay = sls_origins.Replay(self._trace, self._opts, self._salt.earlier())
            for sls, env in self._matched:
                for path, below in self._layers(sls, env, (), ()):
                    replay.file(path, self.files[path], below)
        return result

    def sls(self, name: str, env: str, step: Callable[[], list[str]]) -> None:
        if not (path := self._salt.path(name, env)):
            if step():
                _, written, file, line = self._reason(name, env)
                cause = f"there is no pillar SLS {written if self._open else name!r}."
                hint = suggestion(name, self._salt.avail.get(env, []))
                self.errors.append(PillarError(cause + hint, file, line))
            return
        if not self._open:
            self._matched.append((name, env))
        why, detail, _, line = self._reason(name, env) if self._trace.keys else ("", "", "", None)
        with self._trace.loading(path, why, detail, line):
            self._open.append((name, path))
            try:
                self.errors.extend([PillarError(fault, path) for fault in step()])
            finally:
                self._open.pop()
        while self._lacking:
            message = f"the file is skipped: there is no renderer {self._lacking.pop()!r}"
            self._trace.quirks.append(Quirk("no-renderer", message, path, 1))

    def external(self, name: str, pillar: Data, step: Step) -> Any:
        loaded = len(self._trace.loads)
        try:
            data = step()
        except Exception as error:
            # Another's message may quote anything, such as a URL with a password.
            cause = str(error) if isinstance(error, SalternError) else type(error).__name__
            told = PillarError(f"the ext_pillar {name} failed: {cause}")
            self.errors.append(error if isinstance(error, PillarError) else told)
            raise
        source = f"the ext_pillar {name}"
        self.sources[source] = self.sources.get(source) or adds_to(pillar, data or {})
        if name in merged_back.SOURCES and pillar and data:
            files = Trace(loads=self._trace.loads[loaded:]).files()
            self._trace.quirks += merged_back.quirks(name, files, pillar, data, self._opts)
        if self._trace.keys and name not in OURS and isinstance(data, dict) and data:
            file = f"<ext_pillar {name}>"
            self._trace.loaded(file, "ext_pillar", name)
            sls_origins.Replay(self._trace, self._opts, pillar).layer(data, file)
        return data

    def _reason(self, sls: str, env: str) -> tuple[str, str, str | None, int | None]:
        """Why the SLS is loaded, the words that ask for it, and their file and line."""
        if self._open:
            parent, file = self._open[-1]
            written = next((w for name, w, _ in self._includes(parent, env) if name == sls), sls)
            line = sls_origins.line_naming(file, written, "include")
            relative = sls_origins.line_naming(file, f".{sls.rpartition('.')[2]}", "include")
            return "include", written, file, line or relative
        for target, entry in self._salt.matches(env):
            if fnmatch.fnmatch(sls, entry) or sls == entry:
                for file in self._tops:
                    if line := sls_origins.line_naming(file, entry, target):
                        return "matcher", target, file, line
                return "matcher", target, self.top_file, None
        return "entry", sls, self.top_file, None

    def _includes(self, sls: str, env: str) -> Iterator[tuple[str, str, Key]]:
        path = self._salt.path(sls, env)
        declared = self.files[path].data.get("include")
        return sls_origins.included(declared, sls, path, self._salt.avail.get(env, []))

    def _layers(self, sls: str, env: str, below: Key, chain: Key) -> list[tuple[str, Key]]:
        """The files that make up an SLS, in the order of merging."""
        path = self._salt.path(sls, env)
        if sls in chain or not self.files[path].data:
            return []
        others = [
            layer
            for name, _, key in self._includes(sls, env)
            for layer in self._layers(name, env, (*below, *key), (*chain, sls))
        ]
        if self._opts.get("pillar_includes_override_sls"):
            return [(path, below), *others]
        return [*others, (path, below)]
