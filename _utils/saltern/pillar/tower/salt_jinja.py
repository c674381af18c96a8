"""The Jinja that Salt's own renderer offers, set up once per process instead of once per file."""

import collections
import functools
import json
import re
import types
from collections.abc import Mapping
from typing import Any

import jinja2.defaults
import jinja2.sandbox
import salt.utils.data
import salt.utils.jinja
import salt.utils.templates
from salt.utils.decorators.jinja import JinjaFilter, JinjaGlobal, JinjaTest

from saltern.pillar.jinja.templates import with_cached_yaml

Settings = tuple[tuple[str, Any], ...]

_HEADER = re.compile(r"(#!(?!/).*\n)?#jinja2:(.*)\n?")
# With only these set, text without Jinja's delimiters renders to itself.
_HARMLESS = {"trim_blocks", "lstrip_blocks", "allow_undefined"}


def settings(opts: Mapping[str, Any]) -> Settings:
    """What the master's options change about Jinja."""
    found = _known(opts.get("jinja_env"))
    found.update(
        {name: True for name in ("trim_blocks", "lstrip_blocks") if opts.get(f"jinja_{name}")}
    )
    if opts.get("allow_undefined"):
        found["allow_undefined"] = True
    return tuple(found.items())


def with_header(source: str, general: Settings) -> tuple[str, Settings]:
    """Take a `#jinja2: {...}` line out of the source and into the settings."""
    header = _HEADER.match(source) if source.startswith(("#!", "#jinja2:")) else None
    try:
        own = json.loads(header[2]) if header else None
    except ValueError:
        own = None
    if not (header and isinstance(own, dict)):
        return source, general
    return (header[1] or "") + source[header.end() :], tuple((dict(general) | _known(own)).items())


def keeps_plain_text(chosen: Settings) -> bool:
    return not chosen or all(name in _HARMLESS for name, _ in chosen)


def environment(chosen: Settings) -> jinja2.Environment:
    # Salt's modules register filters as they are imported, so the set can grow.
    return _environment(chosen, len(JinjaFilter.salt_jinja_filters))


def functions(loader: Any) -> Any:
    """`salt` for a template, in which `salt['cmd.run']` and `salt.cmd.run` both work."""
    if isinstance(loader, dict):
        modules: dict[str, Any] = collections.defaultdict(types.SimpleNamespace)
        for name, function in loader.items():
            module, _, short = name.partition(".")
            setattr(modules[module], short, function)
        loader = {**modules, **loader}
    return salt.utils.templates.AliasedLoader(loader)


def _known(options: Any) -> dict[str, Any]:
    return {
        name.lower(): value
        for name, value in (options.items() if isinstance(options, dict) else ())
        if hasattr(jinja2.defaults, name.upper())
    }


@functools.lru_cache(maxsize=32)
def _environment(chosen: Settings, _filters: int) -> jinja2.Environment:
    options = dict(chosen)
    if not options.pop("allow_undefined", False):
        options["undefined"] = jinja2.StrictUndefined
    extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols", salt.utils.jinja.SerializerExtension]
    shared = jinja2.sandbox.SandboxedEnvironment(extensions=extensions, **options)
    shared.filters.update(JinjaFilter.salt_jinja_filters, indent=shared.filters["indent"])
    shared.tests.update(JinjaTest.salt_jinja_tests, list=salt.utils.data.is_list)
    shared.globals.update(
        JinjaGlobal.salt_jinja_globals,
        odict=collections.OrderedDict,
        show_full_context=salt.utils.jinja.show_full_context,
    )
    return with_cached_yaml(shared)
