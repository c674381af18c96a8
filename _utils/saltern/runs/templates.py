"""Compiled Jinja and parsed YAML, kept by their text."""

from __future__ import annotations

import collections
import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any

import jinja2

from saltern.runs import cache

MOST_BYTES = 16 * 2**20

# What shapes the code, besides the text.
_SETTINGS = (
    *("block_start_string", "block_end_string", "variable_start_string", "variable_end_string"),
    *("comment_start_string", "comment_end_string", "line_statement_prefix", "line_comment_prefix"),
    *("trim_blocks", "lstrip_blocks", "newline_sequence", "keep_trailing_newline", "autoescape"),
    *("undefined", "code_generator_class"),
)


class _Recent:
    """The values that were last used, up to a total size of the texts that they came from."""

    def __init__(self) -> None:
        self._values: collections.OrderedDict[str, tuple[Any, int]] = collections.OrderedDict()
        self._size = 0

    def get(self, key: str) -> Any:
        with contextlib.suppress(KeyError):
            self._values.move_to_end(key)
            return self._values[key][0]
        return None

    def put(self, key: str, value: Any, size: int) -> None:
        self._values[key] = value, size
        self._size += size
        while self._size > MOST_BYTES and self._values:
            self._size -= self._values.popitem(last=False)[1][1]


_recent = _Recent()


def compiled(
    opts: Mapping[str, Any],
    compile_it: Callable[[], CodeType],
    environment: jinja2.Environment,
    source: str,
    names: tuple[Any, ...],
) -> CodeType:
    settings = [getattr(environment, name) for name in _SETTINGS]
    versions = sys.version, jinja2.__version__, len(environment.filters), len(environment.tests)
    key = _digest(repr([versions, settings, names]) + source)
    if code := _recent.get(key):
        return code
    # A minion's job is a new process. A master's pillar holds secrets, and stays off the disk.
    on_disk = opts.get("__role") == "minion" and opts.get("file_client") == "remote"
    if not (on_disk and (code := cache.template(opts, key))):
        # Jinja works out `{{ 16 | random_str }}` as it compiles, and that must happen each time.
        with noting_filters(environment) as called:
            code = compile_it()
        if called:
            return code
        if on_disk:
            cache.keep_template(opts, key, code)
    _recent.put(key, code, 8 * len(source) + 2000)
    return code


def parsed(parse_it: Callable[[], Any], text: str) -> Any:
    """Each caller gets a copy of its own, since a template may change it."""
    key = _digest(f"yaml {text}")
    if frozen := _recent.get(key):
        return pickle.loads(frozen)
    data = parse_it()
    frozen = pickle.dumps(data)
    _recent.put(key, frozen, len(frozen) + 200)
    return data


# Salt's filters that only reshape their arguments. Of Jinja's own, all but `random` do.
_PURE = {
    *("json", "tojson", "yaml", "yaml_encode", "yaml_dquote", "yaml_squote", "python", "quote"),
    *("load_json", "load_text", "load_yaml", "traverse", "to_bool", "sequence", "is_list", "list"),
    *("unique", "union", "intersect", "difference", "flatten", "min", "max", "path_join"),
    *("regex_match", "regex_replace", "regex_search", "regex_escape", "match", "equalto"),
}


@contextlib.contextmanager
def noting_filters(environment: Any) -> Iterator[set[str]]:
    """Yield the names of the filters and tests that are called and may answer differently later."""
    called: set[str] = set()

    class Noting(dict):  # type: ignore[type-arg]
        def __getitem__(self, name: str) -> Any:
            function = super().__getitem__(name)
            is_jinjas = str(getattr(function, "__module__", "")).startswith(_JINJAS)
            if name in _PURE or (is_jinjas and name != "random"):
                return function

            @functools.wraps(function)
            def noted(*args: Any, **kwargs: Any) -> Any:
                called.add(name)
                return function(*args, **kwargs)

            return noted

        def get(self, name: str, default: Any = None) -> Any:
            return self[name] if name in self else default  # noqa: SIM401

    before = environment.filters, environment.tests
    environment.filters, environment.tests = map(Noting, before)
    try:
        yield called
    finally:
        environment.filters, environment.tests = before


_JINJAS = ("jinja2.", "markupsafe", "builtins", "_operator")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:40]
