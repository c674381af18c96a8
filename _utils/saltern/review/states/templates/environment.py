"""One Jinja render as Salt makes it, from compiled code that is kept."""

import functools
import posixpath
import re
from collections.abc import Callable
from typing import Any, NoReturn

import jinja2

from saltern.compat import jinja
from saltern.pillar import PillarError
from saltern.pillar.yaml import documents
from saltern.review.states.inputs.cases import Reading
from saltern.review.states.templates.functions import Functions
from saltern.review.states.unknown import OnlyTheMinionKnows

# The modules whose filters only reshape their arguments, apart from those named below.
_PURE = (
    *("jinja2.", "markupsafe", "builtins", "_operator", "itertools", "salt.utils.data"),
    *("salt.utils.dictupdate", "salt.utils.hashutils", "salt.utils.jinja", "salt.utils.network"),
    *("salt.utils.stringutils", "salt.utils.yamlencoding"),
)
_IMPURE = ("dns_check", "file_hashsum", "gen_mac", "rand")


def render(functions: Functions, source: str, env: str, name: str, given: dict[str, Any]) -> str:
    """`name` is the file that errors are to name. Imports come from the environment `env`."""
    reading, variables = functions.reading, {**functions.variables(), "saltenv": env, **given}
    text, options = _with_options(reading, source, is_sls=bool(variables.get("sls")))
    own = _shared(options).overlay(loader=_Loader(reading, env, options))
    # In Salt, a file that is imported without context sees these too.
    own.globals = {**own.globals, "ifelse": functions.find("match.ifelse"), **variables}
    main = jinja2.Template.from_code(own, _compiled(text, options, env, name), own.globals)
    return main.render(variables) + "\n" * source.endswith("\n")


def parse(env: str, name: str, functions: Functions) -> None:
    """Raise if the syntax of a file's Jinja is wrong."""
    reading = functions.reading
    source = reading.ask("source", env, name)
    if isinstance(source, str) and not re.match(r"#!(?!/|\s*jinja)", source):
        text, options = _with_options(reading, source, is_sls=name.endswith(".sls"))
        _shared(options).parse(text, filename=f"{env}:salt://{name}")


def _with_options(reading: Reading, source: str, *, is_sls: bool) -> tuple[str, jinja.Options]:
    which = "jinja_sls_env" if is_sls else "jinja_env"
    return jinja.with_header(source, jinja.settings(reading.master.opts, which))


def is_plain(reading: Reading, text: str) -> bool:
    """Whether Jinja would leave the text as it is."""
    has_usual_marks = jinja.keeps_plain_text(jinja.settings(reading.master.opts))
    return has_usual_marks and not any(mark in text for mark in ("{{", "{%", "{#", "#jinja2:"))


def file_of(code_name: str) -> tuple[str, str] | None:
    """The environment and the name of the template that some code was compiled from."""
    env, is_ours, name = code_name.partition(":salt://")
    return (env, name) if is_ours else None


class _Loader(jinja2.BaseLoader):
    def __init__(self, reading: Reading, env: str, options: jinja.Options) -> None:
        self._reading, self._env, self._options = reading, env, options

    def load(self, environment: jinja2.Environment, name: str, *_: Any) -> jinja2.Template:
        known: Any = environment.globals
        path, folder = name, posixpath.dirname(name)
        if name.partition("/")[0] in (".", ".."):
            if "tpldir" not in known:
                raise jinja2.TemplateNotFound(name)
            path, folder = posixpath.normpath(f"{known['tpldir']}/{name}"), known["tpldir"]
        known.update(tplfile=name, tpldir=folder or ".", tpldot=folder.replace("/", "."))
        if not isinstance(source := self._reading.ask("source", self._env, path), str):
            raise jinja2.TemplateNotFound(name)
        code = _compiled(source, self._options, self._env, path)
        return jinja2.Template.from_code(environment, code, known)


@functools.lru_cache(maxsize=4096)
def _compiled(source: str, options: jinja.Options, env: str, name: str) -> Any:
    shared, code_name = _shared(options), f"{env}:salt://{name}"
    return shared.compile(jinja.parse(shared, source, code_name), code_name, code_name)


@functools.lru_cache(maxsize=32)
def _shared(options: jinja.Options) -> jinja2.Environment:
    jinja.same_as_salts.require()
    jinja.filters_can_wait.require()
    shared = jinja.environment(options).overlay()
    shared.filters = {name: _if_pure(name, each) for name, each in shared.filters.items()}
    shared.filters["load_yaml"] = _load_yaml
    shared.globals = {**shared.globals, "lipsum": _refusal("lipsum")}
    salts = shared.finalize
    assert salts
    shared.finalize = lambda value: value if type(value) in (str, int) else salts(value)
    return shared


def _if_pure(name: str, function: Any) -> Any:
    is_pure = str(function.__module__).startswith(_PURE) and not name.startswith(_IMPURE)
    return function if is_pure or name == "path_join" else _refusal(f"the filter {name}")


def _refusal(call: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise OnlyTheMinionKnows(call)

    return refuse


def _load_yaml(value: Any) -> Any:
    text = str(value)
    try:
        return documents.parse(text, None)
    except PillarError as error:
        imported = jinja.file_of_import(value)
        raise LoadError(error.cause, imported, error.line, text) from None


class LoadError(Exception):
    """YAML that a template could not load. `imported` names the code that gave it, if any."""

    def __init__(self, cause: str, imported: str | None, line: int | None, text: str) -> None:
        self.cause, self.imported, self.line, self.text = cause, imported, line, text
