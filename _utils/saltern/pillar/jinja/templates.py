"""Jinja, compiled once per text. Variables and imported modules never outlive a Scope."""

import copy
import functools
import os
from collections.abc import Callable, MutableMapping, Sequence
from types import CodeType
from typing import Any

import jinja2
import salt.utils.data
from jinja2.loaders import split_template_path

from saltern.pillar.errors import PillarError, kind_of
from saltern.pillar.jinja import failures, jinja_code
from saltern.pillar.sources import files, limits
from saltern.pillar.sources.cache import Cache
from saltern.pillar.tracing.trace import Trace
from saltern.pillar.yaml import documents

_LOADING = {"get_template", "select_template", "get_or_select_template"}

# A template that imports nothing holds no state, so all scopes can share it.
_self_contained: Cache[jinja2.Template] = Cache(8)


def with_cached_yaml(environment: jinja2.Environment) -> jinja2.Environment:
    """Make `import_yaml` and `load_yaml` use the engine's cache, limits and discreet errors."""
    environment.filters["load_yaml"] = _load_yaml
    return environment


def is_plain(source: str) -> bool:
    """Whether Jinja, with its usual delimiters, would find nothing to do."""
    return "{" not in source or not ("{{" in source or "{%" in source or "{#" in source)


class Scope(jinja2.BaseLoader):
    """Renders with one set of global variables, and imports from one list of folders.

    With `relative`, a name that starts with `./` or `../` is relative to the importing template.
    """

    def __init__(
        self,
        shared: jinja2.Environment,
        variables: dict[str, Any],
        folders: Sequence[str],
        trace: Trace | None,
        *,
        relative: bool = False,
    ) -> None:
        self.imported: list[str] = []
        self._shared, self._folders, self._trace = shared, folders, trace
        self._files: dict[str, str] = {}
        self._globals, self._relative = {**shared.globals, **variables}, relative

    def render(self, source: str, path: str, variables: dict[str, Any] | None = None) -> str:
        """Render the text of a file. Imported templates do not see these variables."""
        try:
            template = _self_contained.get((self._shared, source)) or self._main(source, path)
            self._files[template.filename or ""] = path
            names = {**self._globals, **variables} if variables else self._globals
            pieces, size = [], 0
            for piece in template.root_render_func(template.new_context(names, shared=True)):
                pieces.append(piece)
                size += len(piece)
                if size > limits.FILE_SIZE:
                    raise PillarError(f"renders to more than {limits.FILE_SIZE >> 20} MiB")
            return "".join(pieces)
        except Exception as error:
            raise failures.explain(error, path, self._files) from None

    def load(
        self,
        environment: jinja2.Environment,
        name: str,
        globals: MutableMapping[str, Any] | None = None,
    ) -> jinja2.Template:
        """Jinja calls this for `import`, `include` and `extends`."""
        for folder in self._folders:
            path = os.path.join(folder, *split_template_path(name))
            source = files.read(path)
            if source is not None:
                self.imported.append(source)
                if self._trace:
                    self._trace.loaded(os.path.normpath(path), "import", name)
                code = self._code(source, path, name)
                return jinja2.Template.from_code(environment, code, globals or {})
        raise jinja2.TemplateNotFound(name)

    def _main(self, source: str, path: str) -> jinja2.Template:
        code = self._code(source, path, None)
        if _imports(code):
            return jinja2.Template.from_code(self._environment, code, self._globals)
        template = jinja2.Template.from_code(self._shared, code, {})
        return _self_contained.put((self._shared, source), template, 8000 + 3 * len(source))

    def _code(self, source: str, path: str, name: str | None) -> CodeType:
        try:
            code = jinja_code.of(self._shared, source, name)
        except jinja2.TemplateSyntaxError as error:
            raise failures.explain(error, path) from None
        self._files[code.co_filename] = path
        return code

    @functools.cached_property
    def _environment(self) -> jinja2.Environment:
        """An environment whose imported modules, and their state, are this scope's alone."""
        own = copy.copy(self._shared)
        own.globals, own.loader, own.cache = self._globals, self, {}
        if self._relative:
            vars(own)["join_path"] = _join_relative
        return own


def _imports(code: CodeType) -> bool:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return not _LOADING.isdisjoint(code.co_names) or any(map(_imports, inner))


def _join_relative(name: str, parent: str | None) -> str:
    if name.startswith(("./", "../")):
        return os.path.normpath(os.path.join(os.path.dirname(parent or ""), name))
    return name


def _load_yaml(value: Any) -> Any:
    if not isinstance(value, (str, bytes, jinja2.environment.TemplateModule, jinja2.Undefined)):
        raise PillarError(f"load_yaml needs text, not {kind_of(value)}")
    text = value.decode() if isinstance(value, bytes) else str(value)
    try:
        data = documents.parse(text, None, rendered=True)
    except PillarError as error:
        raise PillarError(f"{error.cause} (line {error.line} of the loaded text)") from None
    decode: Callable[[Any], Any] = salt.utils.data.decode
    return decode(data) if "!!" in text else data
