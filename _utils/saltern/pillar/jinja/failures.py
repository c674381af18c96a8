"""What a template or a `#!py` file raised, told without the data that it was working on."""

import re
import traceback
from collections.abc import Mapping
from types import CodeType

import jinja2
from salt.exceptions import TemplateError

from saltern.pillar.errors import PillarError
from saltern.pillar.sources import files

_FROM_A_QUOTE = re.compile(r"""\s*(?:\bb)?(?<!\w)['"].*""")
# A password with `{{` in it is a syntax error too, and Jinja quotes the word that it met.
_FOREIGN_WORD = re.compile(
    r"(?<!named) '(?!(?:end\w*|el(?:se|if)|if|for|in|set|block|macro|call|filter|with|import|as"
    r"|name|string|integer|(?:end|begin) of [a-z ]+|[\]\[(){}:,=|.])')[^']*'"
)
_WORD = re.compile(r"""(?<!\w)b?(?P<quote>['"])(.*?)(?P=quote)|(?<!\w)b?['"].*|\b\d{3,}\b""")
_TYPE = re.compile(
    r"(?:[\w.]+ object|None(?:Type)?|str|int|float|bool|list|dict|tuple|[<>=+*/%-]+)"
)
_NO_MATCHER = re.compile(r"'(\w+)_match\.match'")
_NO_FUNCTION = re.compile(r"(?:Loader|Wrapper) object' has no attribute '\w+(\.\w+)?'$")
# These quote names, of variables, keys and types. But a key that is looked up may be a secret.
_NAMING = (jinja2.UndefinedError, AttributeError, ImportError, KeyError, NameError, TypeError)


def explain(error: Exception, path: str, templates: Mapping[str, str] | None = None) -> PillarError:
    """Place the error in the innermost of the file at `path` and the templates that it imported.

    `templates` gives the file of each name that stands for one in a traceback.
    """
    if isinstance(error, PillarError) and error.file:
        return error
    names = {**(templates or {}), path: path}
    file, line = path, None
    raiser = None
    for frame, number in traceback.walk_tb(error.__traceback__):
        raiser = frame.f_code
        if raiser.co_filename in names:
            file, line, raiser = names[raiser.co_filename], number, None
    if isinstance(error, PillarError):
        return error.at(file, line)
    if isinstance(error, (SyntaxError, jinja2.TemplateSyntaxError)) and line is None:
        line = error.lineno
    return PillarError(_cause(error, file, raiser), file, line)


def _cause(error: Exception, file: str, raiser: CodeType | None) -> str:
    """`raiser` is the function that raised the error, unless a template itself did."""
    kind = type(error).__name__
    if isinstance(error, jinja2.TemplateSyntaxError):
        return f"invalid Jinja: {_FOREIGN_WORD.sub('', error.message or '')}"
    if isinstance(error, jinja2.TemplateNotFound):
        return f"there is no template {error.name!r} to import"
    if isinstance(error, KeyError) and (found := _NO_MATCHER.fullmatch(str(error))):
        return f"there is no matcher {found[1]!r}"
    if isinstance(error, RecursionError):
        return "templates or functions call each other without end"
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    text = text.partition("\n")[0][:300]
    # TemplateError is `raise(...)`, whose message the author meant to be read.
    if _NO_FUNCTION.search(text):
        text += ". A master runs base's modules only, so merge a new module into base first"
    elif isinstance(error, _NAMING):
        text = _names_only(re.sub(r"^(.)Pillar key missing: ", r"no key \1", text), file)
    elif type(error) is not TemplateError:
        text = _FROM_A_QUOTE.sub("", text).rstrip(":")
        if raiser and not isinstance(error, OSError):
            text = _own_words(text, raiser)
    return f"{kind}: {text}" if text else kind


def _own_words(text: str, raiser: CodeType) -> str:
    """The message up to the first word that the function's code does not spell."""
    spelled = " ".join(each for each in raiser.co_consts if isinstance(each, str))
    own = set(re.findall(r"\w+", spelled))
    for word in re.finditer(r"\S+", text):
        if not own.issuperset(re.findall(r"\w+", word[0])):
            return f"{text[: word.start()]}(not shown, from {raiser.co_name})"
    return text


def _names_only(text: str, file: str) -> str:
    """The message up to the first quoted word that the file does not spell as a name."""
    if re.fullmatch(r"(name )?'\w+' is (undefined|not defined)", text):
        return text
    source = (files.read(file) if file else None) or ""
    for found in _WORD.finditer(text):
        word = re.escape(found[2] or found[0])
        as_key = (
            rf"""(grains|pillar|opts|salt|stack|tower|inventory)[\w.\[\]'"]*[\[(]['"]{word}['"]"""
        )
        as_name = rf"(\.|import |from ){word}\b|{as_key}"
        if not (_TYPE.fullmatch(found[2] or "") or re.search(as_name, source)):
            return f"{text[: found.start()]}(not shown)"
    return text
