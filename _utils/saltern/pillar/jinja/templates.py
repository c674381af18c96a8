"""Jinja, compiled once per text. Variables and imported modules never outlive a Scope."""

import copy
import itertools
import os
from collections.abc import MutableMapping, Sequence
from types import CodeType
from typing import Any

import jinja2
import salt.utils.data
from jinja2.loaders import split_template_path

from saltern.compat import jinja as compat
from saltern.compat.pillar.reporting_jinja import ReportingGenerator, reports
from saltern.pillar.errors import PillarError, kind_of
from saltern.pillar.guards import time_limit
from saltern.pillar.jinja import failures
from saltern.pillar.request import Request
from saltern.pillar.sources import files, limits
from saltern.pillar.sources.cache import Cache
from saltern.pillar.yaml import documents

_compiled: Cache[CodeType] = Cache(20)
_serial = itertools.count()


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
        request: Request,
        *,
        relative: bool = False,
    ) -> None:
        self.imported: list[str] = []
        self._shared, self._folders, self._trace = shared, folders, request.trace
        self._files: dict[str, str] = {}
        # Imported modules, and their state, are this scope's alone.
        own = self._environment = copy.copy(shared)
        own.globals, own.loader, own.cache = {**shared.globals, **variables}, self, {}
        shared.filters["load_yaml"] = _load_yaml
        reports.require()
        vars(own).update(code_generator_class=ReportingGenerator, listener=request.claims)
        if relative:
            vars(own)["join_path"] = _join_relative

    def render(self, source: str, path: str, variables: dict[str, Any] | None = None) -> str:
        """Render the text of a file. Imported templates do not see these variables."""
        try:
            pieces, size = [], 0
            with time_limit.reading(path):
                for piece in self._template(source, path, None).generate(variables or {}):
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
                return self._template(source, path, name)
        raise jinja2.TemplateNotFound(name)

    def _template(self, source: str, path: str, name: str | None) -> jinja2.Template:
        shared, key = self._shared, (self._shared, source, name)
        code = _compiled.get(key)
        if code is None:
            try:
                # The file name tells this template from every other in a traceback.
                tree = compat.parse(shared, source)
                code = self._environment.compile(tree, name, f"<template {next(_serial)}>")
            except jinja2.TemplateSyntaxError as error:
                raise failures.explain(error, path) from None
            if not compat.filters_can_wait.failure:
                _compiled.put(key, code, 4000 + 3 * len(source))
        self._files[code.co_filename] = path
        return jinja2.Template.from_code(self._environment, code, self._environment.globals)


def _join_relative(name: str, parent: str | None) -> str:
    if name.startswith(("./", "../")):
        return os.path.normpath(os.path.join(os.path.dirname(parent or ""), name))
    return name


def _load_yaml(value: Any) -> Any:
    """`load_yaml` and `import_yaml`, with our cache, limits and discreet errors."""
    if not isinstance(value, (str, bytes, jinja2.environment.TemplateModule, jinja2.Undefined)):
        raise PillarError(f"load_yaml needs text, not {kind_of(value)}")
    text = value.decode() if isinstance(value, bytes) else str(value)
    try:
        data = documents.parse(text, None, rendered=True)
    except PillarError as error:
        raise PillarError(f"{error.cause} (line {error.line} of the loaded text)") from None
    return salt.utils.data.decode(data) if "!!" in text else data
