"""What a template or a `#!py` file raised, told without the data that it was working on."""

import re
import traceback
from collections.abc import Mapping

import jinja2
from salt.exceptions import TemplateError

from saltern.pillar.errors import PillarError

_FROM_A_QUOTE = re.compile(r"""\s*(?:\bb)?(?<!\w)['"].*""")
# A password with `{{` in it is a syntax error too, and Jinja quotes the word that it met.
_FOREIGN_WORD = re.compile(
    r"(?<!named) '(?!(?:end\w*|el(?:se|if)|if|for|in|set|block|macro|call|filter|with|import|as"
    r"|name|string|integer|(?:end|begin) of [a-z ]+|[\]\[(){}:,=|.])')[^']*'"
)
# These quote names of variables, keys, types and files only.
_NAMING = (jinja2.UndefinedError, AttributeError, ImportError, KeyError, NameError, TypeError)


def explain(error: Exception, path: str, templates: Mapping[str, str] | None = None) -> PillarError:
    """Place the error in the innermost of the file at `path` and the templates that it imported.

    `templates` gives the file of each name that stands for one in a traceback.
    """
    if isinstance(error, PillarError) and error.file:
        return error
    names = {**(templates or {}), path: path}
    file, line = path, None
    for frame, number in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_filename in names:
            file, line = names[frame.f_code.co_filename], number
    if isinstance(error, PillarError):
        return error.at(file, line)
    if isinstance(error, (SyntaxError, jinja2.TemplateSyntaxError)) and line is None:
        line = error.lineno
    return PillarError(_cause(error), file, line)


def _cause(error: Exception) -> str:
    kind = type(error).__name__
    if isinstance(error, jinja2.TemplateSyntaxError):
        return f"invalid Jinja: {_FOREIGN_WORD.sub('', error.message or '')}"
    if isinstance(error, jinja2.TemplateNotFound):
        return f"there is no template {error.name!r} to import"
    if isinstance(error, RecursionError):
        return "templates or functions call each other without end"
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    text = text.partition("\n")[0][:300]
    # TemplateError is `raise(...)`, whose message the author meant to be read.
    if not isinstance(error, _NAMING) and type(error) is not TemplateError:
        text = _FROM_A_QUOTE.sub("", text).rstrip(":")
    return f"{kind}: {text}" if text else kind
