"""Pipes of renderers, and what stopped a render, with its place."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jinja2

from saltern.compat import jinja
from saltern.compat.compiler import states as salts
from saltern.errors import SalternError, suggestion
from saltern.pillar import PillarError
from saltern.pillar.jinja import failures, source_lines
from saltern.pillar.yaml import documents
from saltern.review.problem import Problem
from saltern.review.states.inputs.cases import Reading
from saltern.review.states.inputs.catalog import Missing
from saltern.review.states.inputs.master import DeadlineError
from saltern.review.states.inputs.watched import Watched
from saltern.review.states.templates import environment
from saltern.review.states.templates.environment import LoadError
from saltern.review.states.templates.functions import Functions
from saltern.review.states.unknown import OnlyTheMinionKnows
from saltern.review.verdict import GAVE_UP

Output = TypeVar("Output")

# A file that reads the minion's id would otherwise cost the whole time for each minion.
MOST_TIMEOUTS = 3
_NO_FILTER = re.compile(r"No (?:filter|test) named '(\w+)'")


class Stop(NamedTuple):
    """An error or, if it `is_unknown`, the call that only the minion can answer."""

    problem: Problem
    is_unknown: bool = False


def attempt(reading: Reading, step: Callable[[Functions], Output]) -> Output | Stop:
    """Run one render. A stop outside any template has no place."""
    if reading.timeouts >= MOST_TIMEOUTS:
        reading.ask("value", "opts", "id")
        return Stop(Problem("", 0, GAVE_UP))
    try:
        with reading.master.deadline(), salts.unmasked():
            return step(Functions(reading, pipe))
    except OnlyTheMinionKnows as unknown:
        return Stop(_problem(reading, *jinja.place_reached(unknown), str(unknown)), True)
    except DeadlineError as error:
        reading.timeouts += 1
        return Stop(_problem(reading, *jinja.place_reached(error.__cause__ or error), error.cause))
    except Exception as error:
        if type(error) is SalternError:  # A probe has failed.
            raise
        problem, lacking = _explained(reading, error), _NO_FILTER.match(str(error))
        if lacking and reading.ask("adds_filter", lacking[1]):
            return Stop(problem._replace(message=f"the filter {lacking[1]}"), True)
        return Stop(problem)


def template(functions: Functions, text: str, env: str, name: str, variables: Any) -> str:
    """Render a file's text or, if it has no `name`, a text that a file spells.

    Any other text could be a minion's claim, and the master must not run that.
    """
    if not name and environment.is_plain(functions.reading, text):
        return text
    if not name and not functions.reading.ask("is_authored", text):
        raise OnlyTheMinionKnows("a template that no file spells out")
    return environment.render(functions, text, env, name, variables)


def pipe(
    functions: Functions, text: str, env: str, name: str, default: str, variables: Any
) -> tuple[Any, str]:
    """What the renderers make of the text, and the last text on the way there."""
    first = text.partition("\n")[0].strip()
    named = first[2:] if first.startswith("#!") and not first.startswith("#!/") else default
    stages = [stage.strip() for stage in jinja.OLD_PIPES.get(named, named).split("|")]
    if stages[0] == "jinja":
        text = template(functions, text, env, name, variables)
        del stages[0]
    if stages not in ([], ["yaml"], ["json"]):
        other = next((stage for stage in stages if stage not in ("yaml", "json")), stages[0])
        other = other.partition(" ")[0]
        found = functions.reading.ask("signature", "renderers", f"{other}.render")
        if isinstance(found, Missing) and (hint := suggestion(other, found.names)):
            raise PillarError(f"there is no renderer {other!r}.{hint}")
        raise OnlyTheMinionKnows(f"the renderer {other}")
    try:
        if stages == ["json"]:
            data = text.partition("\n")[2] if text.startswith("#!") else text
            return json.loads(data) if data.strip() else {}, text
        return (documents.parse(text, None, rendered=True) or {}) if stages else text, text
    except PillarError as error:
        raise LoadError(error.cause, f"{env}:salt://{name}", error.line, text) from None
    except json.JSONDecodeError as error:
        line = error.lineno + text.startswith("#!")
        raise LoadError(f"invalid JSON: {error.msg}", f"{env}:salt://{name}", line, text) from None


def _explained(reading: Reading, error: Exception) -> Problem:
    code, line = jinja.place_reached(error)
    if isinstance(error, jinja2.TemplateSyntaxError):
        code, line = error.filename or code, error.lineno
    if isinstance(error, LoadError):
        if (file := environment.file_of(error.imported or "")) and file[1]:
            source = reading.master.files.source(*file)
            code = error.imported or ""
            line = source_lines.of_line(str(source), error.text, error.line) or 0
        return _problem(reading, code, line, error.cause)
    cause = failures.explain(error, _path(reading, code)).cause
    return _problem(reading, code, line, cause.replace(f"{Watched.__module__}.Watched", "dict"))


def _problem(reading: Reading, code: str, line: int, message: str) -> Problem:
    path = _path(reading, code)
    return Problem(reading.master.files.tree.short(path), line if path else 0, message)


def _path(reading: Reading, code: str) -> str:
    file = environment.file_of(code)
    return (file and file[1] and reading.master.files.path(*file)) or ""
