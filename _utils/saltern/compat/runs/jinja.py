"""The three places at which Salt's Jinja does the same work again: compiling, YAML and imports."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jinja2
import jinja2.sandbox
import salt.utils.jinja
import salt.utils.templates

from saltern.common.options import unwrap
from saltern.compat.probes import mentions, probe
from saltern.compat.wrapping import wrap


@probe("jinja", "every template is compiled again each time that it is used")
def renders_in_a_sandbox() -> bool:
    render, extension = salt.utils.templates.render_jinja_tmpl, salt.utils.jinja.SerializerExtension
    return (
        mentions(render, "SandboxedEnvironment", "SerializerExtension", "globals", "from_string")
        and callable(extension.load_yaml)
        and mentions(jinja2.Template._get_default_module, "_module", "make_module")
    )


def install(
    compile_template: Callable[..., Any],
    load_yaml: Callable[..., Any],
    import_template: Callable[..., Any],
) -> None:
    """Each is given Salt's options, Salt's own way as a function, and what it is about."""

    def compile(original: Any, environment: Any, source: Any, *names: Any, **more: Any) -> Any:
        opts = _options(environment)
        if opts is None or more or names[2:] or not isinstance(source, str):
            return original(environment, source, *names, **more)
        return compile_template(
            opts, lambda: original(environment, source, *names), environment, source, names
        )

    def load(original: Any, extension: Any, value: Any) -> Any:
        opts = _options(extension.environment)
        if opts is None or type(value) not in (str, jinja2.environment.TemplateModule):
            return original(extension, value)
        return load_yaml(opts, lambda: original(extension, value), str(value))

    def module(original: Any, template: Any, context: Any = None) -> Any:
        opts = _options(template.environment)
        if opts is None or (context and context.globals_keys - template.globals.keys()):
            return original(template, context)
        env = template.environment.loader.saltenv
        # Within one SLS, Jinja gives every importer the same object.
        if template._module is None:
            template._module = import_template(
                opts, lambda: original(template, context), template, env
            )
        return template._module

    wrap(jinja2.sandbox.SandboxedEnvironment, "compile", compile)
    wrap(salt.utils.jinja.SerializerExtension, "load_yaml", load)
    wrap(jinja2.Template, "_get_default_module", module)


def modules_data(functions: Any) -> list[Any]:
    """The grains and pillar that a template's `salt` functions see. If unknown, never the same."""
    pack = getattr(getattr(functions, "wrapped", None), "pack", None)
    if not isinstance(pack, dict):
        return [{"unknown": object()}]
    return [unwrap(pack.get(name)) or {} for name in ("__grains__", "__pillar__")]


def _options(environment: Any) -> Any:
    """None for an environment that is not Salt's."""
    is_salts = isinstance(environment.loader, salt.utils.jinja.SaltCacheLoader)
    return environment.loader.opts if is_salts else None
