"""Steps of Salt's pillar compiler that a master runs through Saltern's guards."""

import contextvars
import functools
from collections.abc import Callable
from typing import Any

import salt.pillar
import salt.utils.dictupdate
import salt.utils.jinja
import salt.utils.templates

from saltern.compat.pillar.reporting_jinja import ReportingGenerator, reports
from saltern.compat.probes import mentions, probe
from saltern.compat.wrapping import wrap

Data = dict[str, Any]

_running: contextvars.ContextVar["Compile | None"] = contextvars.ContextVar("compile", default=None)


@probe("pillar hooks", "a master refuses pillar, unless saltern.trusted_claims lists both claims")
def hookable() -> bool:
    theirs = salt.pillar.Pillar
    return (
        mentions(theirs.compile_pillar, "pillar_override", "decrypt_pillar")
        and not reports.failure
        and mentions(theirs.__init__, "avail", "merge_strategy", "minion_id")
        and mentions(theirs.get_tops, "compile_template")
        and mentions(theirs.render_pstate, "compile_template")
        and mentions(salt.utils.templates.render_jinja_tmpl, "SerializerExtension")
    )


class Compile:
    """One run of `Pillar.compile_pillar`. `faults` are the errors that the guards have found."""

    def __init__(self, compiler: Any) -> None:
        self.compiler, self.opts = compiler, compiler.opts
        self.minion_id = str(self.opts["id"])
        self.faults: list[Exception] = []

    @functools.cached_property
    def available(self) -> set[str]:
        """The name of every SLS of ordinary pillar."""
        return {name for names in self.compiler.avail.values() for name in names}

    def take_override(self) -> Data:
        override, self.compiler.pillar_override = getattr(self.compiler, "pillar_override", {}), {}
        return override

    def merge(self, pillar: Data, override: Data) -> Data:
        options = self.opts.get("renderer", "yaml"), self.opts.get("pillar_merge_lists", False)
        return salt.utils.dictupdate.merge(pillar, override, self.compiler.merge_strategy, *options)


def faults(compiler: Any) -> list[Exception]:
    """What the guards found in this compiler's last run."""
    return getattr(compiler, "saltern_faults", [])


def install(
    around_compile: Callable[..., Data],
    around_file: Callable[..., Any],
    around_decrypt: Callable[..., list[str]],
    listener: Callable[[], Any],
) -> None:
    """Each `around` gets the Compile first, and last the step of Salt's that it must take.

    While `listener` returns an object, Salt's Jinja reports to it.
    """

    def compile_pillar(stock: Any, self: Any, *args: Any, **kwargs: Any) -> Data:
        step = functools.partial(stock, self, *args, **kwargs)
        if self.opts.get("__role") == "minion":
            return step()
        running, override = Compile(self), getattr(self, "pillar_override", {})
        token, self.saltern_faults = _running.set(running), running.faults
        try:
            return around_compile(running, step)
        finally:
            self.pillar_override = override
            _running.reset(token)

    def compile_template(stock: Any, path: str, renderers: Any, *args: Any, **kwargs: Any) -> Any:
        def step(chosen: Any) -> Any:
            return stock(path, chosen, *args, **kwargs)

        # After the default pipe, two lists and the environment comes the name of an SLS.
        running, is_top = _running.get(), len(args) < 5 and "sls" not in kwargs
        return around_file(running, path, is_top, renderers, step) if running else step(renderers)

    def decrypt_pillar(stock: Any, self: Any, pillar: Data) -> list[str]:
        running, step = _running.get(), functools.partial(stock, self, pillar)
        return around_decrypt(running, pillar, step) if running else step()

    # Salt makes a new Jinja environment for each file, and this extension is given each.
    def extend(stock: Any, self: Any, environment: Any) -> None:
        stock(self, environment)
        if found := listener():
            environment.code_generator_class, environment.listener = ReportingGenerator, found

    wrap(salt.pillar.Pillar, "compile_pillar", compile_pillar)
    if not hookable.failure:
        wrap(salt.pillar.Pillar, "decrypt_pillar", decrypt_pillar)
        wrap(salt.pillar, "compile_template", compile_template)
        wrap(salt.utils.jinja.SerializerExtension, "__init__", extend)
