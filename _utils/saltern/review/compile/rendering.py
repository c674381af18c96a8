"""Spare Salt's renderers the work that is the same for every minion, and keep errors discreet."""

import io
import pickle
import re
from typing import Any

from saltern.compat.compiler.pillars import Step
from saltern.pillar import PillarError
from saltern.pillar.jinja import failures, source_lines
from saltern.pillar.sources import files
from saltern.pillar.sources.cache import Cache
from saltern.pillar.yaml import documents

_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_PERSONAL = re.compile(
    r"\b(grains|pillar|opts|salt|proxy|context|show_full_context|import\w*|include|extends)\b"
)

_rendered: Cache[str] = Cache(8)
_parsed: Cache[bytes] = Cache(8)


def parsed_once(text: str, step: Step) -> Any:
    if (frozen := _parsed.get(text)) is None:
        frozen = pickle.dumps(step())
        _parsed.put(text, frozen, len(text) + len(frozen))
    return pickle.loads(frozen)


def rendered_once(text: str, place: Any, step: Step) -> Any:
    if (output := _rendered.get((text, place))) is None:
        if not _is_impersonal(text):
            return step()
        output = step().getvalue()
        _rendered.put((text, place), output, len(text) + len(output))
    return io.StringIO(output)


def _is_impersonal(source: str) -> bool:
    """Whether the template cannot tell one minion from another."""
    if "#jinja2:" in source:
        return False
    # A delimiter inside a string ends a match early, and then leaves an odd quote in it.
    return not any(
        _PERSONAL.search(code)
        or code.count("'") % 2
        or code.count('"') % 2
        or code.count("{", 2) != code.count("}", 0, -2)
        for code in _JINJA.findall(source)
    )


def discreet(error: Exception, renderer: str, path: str, yaml: str | None) -> PillarError:
    """Salt's own message quotes the lines around the fault, secrets included."""
    if renderer == "yaml" and yaml is not None:
        try:
            documents.parse(yaml, path, rendered=True)
        except PillarError as parsed:
            line = source_lines.of_line(files.read(path) or "", yaml, parsed.line)
            return PillarError(parsed.cause, path, line)
    original = error.__context__
    if renderer == "jinja" and isinstance(original, Exception):
        found = failures.explain(original, path)
        inner = getattr(original, "filename", None)
        file = inner if isinstance(inner, str) and files.is_file(inner) else path
        return PillarError(found.cause, file, found.line or getattr(error, "line_num", None))
    if isinstance(error, PillarError):
        return error.at(path)
    # The py renderer's message is a traceback.
    lines = re.findall(rf'File "{re.escape(path)}", line (\d+)', str(error))
    kinds = re.findall(r"^(\w+(?:Error|Exception))\b", str(error), re.MULTILINE)
    cause = f"the {renderer} renderer failed: {kinds[-1] if kinds else type(error).__name__}"
    return PillarError(cause, path, int(lines[-1]) if lines else None)
