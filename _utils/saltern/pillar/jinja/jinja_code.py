"""Jinja source to Python code, compiled once per arrangement of tags.

Files that differ only in their static text, as per-host files and two commits of one file mostly
do, share one compilation. It is made with a slot in the place of each piece of text, and with
token positions for line numbers. Each file then gets a copy with its own text and lines.
"""

import itertools
import os
import re
from types import CodeType
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.lexer import TOKEN_DATA, Token, TokenStream
from jinja2.parser import Parser

from saltern.pillar.sources.cache import Cache

_MARK = f"<{os.urandom(8).hex()}:"
_SLOT = re.compile(rf"{_MARK}(\d+)>")
_POSITION = re.compile(r"\d+(?==)")

_by_source: Cache[CodeType] = Cache(6)
_by_tags: Cache[tuple[CodeType, str]] = Cache(6)
_serial = itertools.count()


def of(shared: jinja2.Environment, source: str, name: str | None) -> CodeType:
    """The code of a template. Its `co_filename` tells it from every other in a traceback."""
    code = _by_source.get((shared, source, name))
    if code is None:
        tokens = list(shared.lexer.tokenize(source, name))
        tags = tuple(None if kind == TOKEN_DATA else (kind, value) for _, kind, value in tokens)
        size = 3000 + 100 * len(tokens)
        general = _by_tags.get((shared, tags, name))
        if general is None:
            general = _by_tags.put((shared, tags, name), _compile(shared, tokens, name), 2 * size)
        code = _fill(*general, tokens, f"<template {next(_serial)}>")
        _by_source.put((shared, source, name), code, size + 2 * len(source))
    return code


def _compile(
    shared: jinja2.Environment, tokens: list[Token], name: str | None
) -> tuple[CodeType, str]:
    """The code with slots, and the constant in it that maps its lines to token positions."""
    slotted = (
        Token(position, kind, f"{_MARK}{position}>" if kind == TOKEN_DATA else value)
        for position, (_, kind, value) in enumerate(tokens, 1)
    )
    parser = Parser(shared, "", name)
    parser.stream = TokenStream(slotted, name, None)
    try:
        tree = parser.parse()
        # Jinja runs a filter on constants while compiling. Cached, `16 | random_str` would be
        # the same for every minion, and `'/a/file' | file_hashsum` would never change.
        for node in tree.find_all((nodes.Filter, nodes.Test)):
            vars(node)["as_const"] = _not_constant
        python = shared.compile(tree, name, raw=True)
    except jinja2.TemplateSyntaxError as error:
        error.lineno = tokens[min(error.lineno, len(tokens)) - 1].lineno
        raise
    python, _, positions = python.rpartition("debug_info = ")
    code = compile(f"{python}debug_info = {_MARK!r}", "<template>", "exec", dont_inherit=True)
    return code, positions.strip("'\n")


def _fill(code: CodeType, positions: str, tokens: list[Token], filename: str) -> CodeType:
    def filled(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _fill(constant, positions, tokens, filename)
        if isinstance(constant, tuple):
            return tuple(map(filled, constant))
        if not isinstance(constant, str) or _MARK not in constant:
            return constant
        if constant == _MARK:
            return _POSITION.sub(lambda found: str(tokens[int(found[0]) - 1].lineno), positions)
        return _SLOT.sub(lambda found: tokens[int(found[1]) - 1].value, constant)

    return code.replace(co_consts=filled(code.co_consts), co_filename=filename)


def _not_constant(*_: Any) -> NoReturn:
    raise nodes.Impossible
