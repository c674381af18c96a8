"""Whether a top file parses, as far as that can be known without a minion."""

from typing import Any

import jinja2
import jinja2.sandbox
import yaml

from saltern.common import isolated

# Of CPU time, and one more for each 50 kB of the file.
DEADLINE_SECONDS = 10

_EXTENSIONS = ["jinja2.ext.do", "jinja2.ext.loopcontrols", "salt.utils.jinja.SerializerExtension"]


def problem(text: str, renderers: list[str]) -> str | None:
    """Return ":line: cause" if no minion could use this top file."""
    if not set(renderers) <= {"jinja", "yaml", "yamlet"}:
        return None
    seconds = DEADLINE_SECONDS + len(text) // 50_000
    # Each fork would otherwise import the extensions.
    _sandbox(jinja2.Undefined)
    try:
        return isolated.limited(lambda: _problem_or_excess(text, renderers), seconds)
    except TimeoutError:
        return f": it does not render within {seconds:g} seconds"


def _problem_or_excess(text: str, renderers: list[str]) -> str | None:
    try:
        return _problem(text, renderers)
    except MemoryError:
        return f": it does not render within {isolated.MAX_BYTES >> 30} GiB of memory"
    except RecursionError:
        return ": it is nested too deeply"


def _problem(text: str, renderers: list[str]) -> str | None:
    if renderers and "jinja" not in renderers:
        return _yaml_problem(text, final=True)
    try:
        _sandbox(jinja2.Undefined).parse(text)
    except jinja2.TemplateSyntaxError as error:
        return f":{error.lineno}: Jinja syntax error: {error.message}"
    if (rendered := _render(text, jinja2.StrictUndefined)) is not None:
        return _yaml_problem(rendered, final=True)
    # The text depends on the minion. An unknown value may be a word or a whole block of YAML.
    attempts = [_render(text, _stand_in(word)) for word in ("word", "")]
    problems = [attempt and _yaml_problem(attempt, final=False) for attempt in attempts]
    return problems[0] if all(problems) else None


def _sandbox(undefined: type[jinja2.Undefined]) -> jinja2.Environment:
    return jinja2.sandbox.SandboxedEnvironment(extensions=_EXTENSIONS, undefined=undefined)


def _render(text: str, undefined: type[jinja2.Undefined]) -> str | None:
    try:
        return _sandbox(undefined).from_string(text).render(saltenv="base", env="base")
    except MemoryError:
        raise
    except Exception:  # Whatever needs a real minion or Salt's filters proves nothing.
        return None


def _stand_in(word: str) -> type[jinja2.Undefined]:
    class StandIn(jinja2.ChainableUndefined):
        def __call__(self, *_: Any, **__: Any) -> Any:
            return self

        def __str__(self) -> str:
            return word

    return StandIn


def _yaml_problem(text: str, *, final: bool) -> str | None:
    """Only a `final` text, the one that Salt will see, has to have the right shape."""
    try:
        top = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        return f":{line}: YAML syntax error: {error.problem}"
    except (yaml.YAMLError, RecursionError):
        return ": not YAML"
    if not final or top is None or top.tag.endswith(":null"):
        return None
    if not isinstance(top, yaml.MappingNode):
        return f":{top.start_mark.line + 1}: a top file is a mapping of environments"
    for mapping in [top, *(value for _, value in top.value if isinstance(value, yaml.MappingNode))]:
        seen = set()
        for key, _ in mapping.value:
            if str(key.value) in seen:
                return f":{key.start_mark.line + 1}: {key.value!r} stands twice"
            seen.add(str(key.value))
    return None
