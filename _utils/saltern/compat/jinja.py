"""The Jinja of Salt's own renderer, set up once per process, and Jinja's undocumented parts."""

import collections
import functools
import json
import re
import sys
import traceback
from collections.abc import Mapping
from typing import Any, NoReturn

import jinja2.defaults
import jinja2.sandbox
import salt.template
import salt.utils.data
import salt.utils.jinja
import salt.utils.templates
from jinja2 import nodes

from saltern.compat.probes import mentions, probe

Options = tuple[tuple[str, Any], ...]

_HEADER = re.compile(r"(#!(?!/).*\n)?#jinja2:(.*)\n?")
# With only these set, text without Jinja's delimiters renders to itself.
_HARMLESS = {"trim_blocks", "lstrip_blocks", "allow_undefined"}

# Shebangs such as `#!yaml_jinja`, with the pipe that each stands for.
OLD_PIPES: dict[str, str] = getattr(salt.template, "OLD_STYLE_RENDERERS", {})


@probe("Jinja environment", "tower renders each template with Salt's loader, which is slower")
def same_as_salts() -> bool:
    parts = ("SandboxedEnvironment", "JinjaFilter", "JinjaTest", "JinjaGlobal", "is_list")
    works = environment(()).from_string("{{ [1] | union([1]) }}").render(salt=functions({}))
    return works == "[1]" and mentions(salt.utils.templates.render_jinja_tmpl, *parts)


@probe("Jinja constants", "each pillar template is compiled for each minion, which is slower")
def filters_can_wait() -> bool:
    shared = jinja2.Environment()
    return "ABC" not in shared.compile(parse(shared, "{{ 'abc' | upper }}"), raw=True)


def parse(shared: jinja2.Environment, source: str, file: str | None = None) -> nodes.Template:
    """The tree of a template, whose filters will all run when it is rendered.

    Jinja runs a filter on constants while compiling. Cached, `16 | random_str` would be the same
    for every minion, and `'/a/file' | file_hashsum` would never change.
    """

    def not_constant(*_: Any) -> NoReturn:
        raise nodes.Impossible

    tree = shared.parse(source, filename=file)
    for node in tree.find_all((nodes.Filter, nodes.Test)):
        vars(node)["as_const"] = not_constant
    return tree


def printing_line() -> int | None:
    """For a `__str__`: the line that prints the object, unless it is in an imported template."""
    frame = sys._getframe(2)
    template = frame.f_globals.get("__jinja_template__")
    if template is None or template.name:
        return None
    return template.get_corresponding_lineno(frame.f_lineno)


def line_reached(error: BaseException, path: str) -> int | None:
    """Where the template or the Python file at the path was when the exception left it."""
    line = None
    for frame, number in traceback.walk_tb(error.__traceback__):
        template = frame.f_globals.get("__jinja_template__")
        if template and not template.name:
            line = template.get_corresponding_lineno(number)
        elif frame.f_code.co_filename == path:
            line = number
    return line


def place_reached(error: BaseException) -> tuple[str, int]:
    """The file name and line of the innermost template that the exception left."""
    place = "", 0
    for frame, number in traceback.walk_tb(error.__traceback__):
        if template := frame.f_globals.get("__jinja_template__"):
            place = template.filename, template.get_corresponding_lineno(number)
        elif "__jinja_exception__" in frame.f_globals:
            place = frame.f_code.co_filename, number
    return place


def file_of_import(value: Any) -> str | None:
    """The name of the template, if the value is what `import` made of one."""
    return value.__name__ if isinstance(value, jinja2.environment.TemplateModule) else None


def lend_filters(plain: jinja2.Environment) -> None:
    """Give the environment those of Salt's filters and tests whose names are free in it."""
    if not same_as_salts.failure:
        salts = environment(())
        plain.filters = {**salts.filters, **plain.filters}
        plain.tests = {**salts.tests, **plain.tests}
        plain.globals.setdefault("raise", salts.globals["raise"])


def settings(opts: Mapping[str, Any], which: str = "jinja_env") -> Options:
    """What the master's options change about Jinja."""
    found = _known(opts.get(which))
    found.update(
        {name: True for name in ("trim_blocks", "lstrip_blocks") if opts.get(f"jinja_{name}")}
    )
    if opts.get("allow_undefined"):
        found["allow_undefined"] = True
    return tuple(found.items())


def with_header(source: str, general: Options) -> tuple[str, Options]:
    """Take a `#jinja2: {...}` line out of the source and into the settings."""
    header = _HEADER.match(source) if source.startswith(("#!", "#jinja2:")) else None
    try:
        own = json.loads(header[2]) if header else None
    except ValueError:
        own = None
    if not (header and isinstance(own, dict)):
        return source, general
    return (header[1] or "") + source[header.end() :], tuple((dict(general) | _known(own)).items())


def keeps_plain_text(chosen: Options) -> bool:
    return all(name in _HARMLESS for name, _ in chosen)


def environment(chosen: Options) -> jinja2.Environment:
    # Salt's modules register filters as they are imported, so the set can grow.
    return _environment(chosen, len(salt.utils.templates.JinjaFilter.salt_jinja_filters))


def functions(loader: Any) -> Any:
    """`salt` for a template, in which `salt['cmd.run']` and `salt.cmd.run` both work."""
    return salt.utils.templates.AliasedLoader(loader)


def _known(options: Any) -> dict[str, Any]:
    return {
        name.lower(): value
        for name, value in (options.items() if isinstance(options, dict) else ())
        if hasattr(jinja2.defaults, name.upper())
    }


@functools.lru_cache(maxsize=32)
def _environment(chosen: Options, _filters: int) -> jinja2.Environment:
    options = dict(chosen)
    if not options.pop("allow_undefined", False):
        options["undefined"] = jinja2.StrictUndefined
    extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols", salt.utils.jinja.SerializerExtension]
    shared = jinja2.sandbox.SandboxedEnvironment(extensions=extensions, **options)
    theirs = salt.utils.templates
    shared.filters.update(theirs.JinjaFilter.salt_jinja_filters, indent=shared.filters["indent"])
    shared.tests.update(theirs.JinjaTest.salt_jinja_tests, list=salt.utils.data.is_list)
    shared.globals.update(
        theirs.JinjaGlobal.salt_jinja_globals,
        odict=collections.OrderedDict,
        show_full_context=salt.utils.jinja.show_full_context,
    )
    return shared
