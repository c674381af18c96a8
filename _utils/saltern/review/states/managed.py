"""What one state does that can be known here: the files that it writes, and its faults."""

import functools
import hashlib
import marshal
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import salt.utils.data
import salt.utils.files
import salt.utils.stringutils
import salt.utils.url

from saltern.compat import versions
from saltern.compat.compiler import states as salts
from saltern.errors import suggestion
from saltern.pillar import PillarError
from saltern.review.states import arguments
from saltern.review.states.chunks import Chunk
from saltern.review.states.form import Flaw
from saltern.review.states.inputs import file_server
from saltern.review.states.inputs.cases import Reading
from saltern.review.states.templates import rendering
from saltern.review.states.templates.functions import Functions
from saltern.review.states.templates.rendering import Stop
from saltern.review.states.unknown import OnlyTheMinionKnows, Unknowable

_CONTENTS = ("contents", "contents_pillar", "contents_grains")
_SERIALIZER_OPTIONS: dict[str, dict[str, Any]] = {
    "yaml": {"default_flow_style": False},
    "json": {"indent": 2, "separators": (",", ": "), "sort_keys": True},
}
_WITH_AN_ENCODING = {"yaml": {"allow_unicode": True}, "json": {"ensure_ascii": False}}
_ABSENT = object()


class Copy(NamedTuple):
    """A file of the file server, as it is."""

    env: str
    name: str


@dataclass(eq=False)
class Effects:
    """`files` has the contents for each path. A path that could not be rendered is in `stops`."""

    files: dict[str, str | Copy] = field(default_factory=dict)
    stops: dict[str, Stop] = field(default_factory=dict)
    flaws: list[Flaw] = field(default_factory=list)
    size: int = 0
    asked: tuple[Any, ...] = ()

    @functools.cached_property
    def has_copies(self) -> bool:
        return any(isinstance(each, Copy) for each in self.files.values())


class _MissingSourceError(PillarError):
    """`file` is the URL as the state has it."""


def examine(reading: Reading, frozen: bytes, accumulates: bool) -> Effects:
    """Of a `Chunk.frozen`. It `accumulates` if `file.accumulated` gathers lines for its file."""
    effects, chunk = Effects(), Chunk(low := marshal.loads(frozen))
    more = {"accumulator": Unknowable("file.accumulated")} if accumulates else {}

    def write(path: str, step: Any, *given: Any) -> None:
        # A template may change its context.
        result = rendering.attempt(reading, lambda f: step(f, marshal.loads(frozen), *given))
        if isinstance(result, Stop):
            effects.stops[path] = result
        elif result is not None:
            effects.files[path] = result

    try:
        if chunk.function == "file.recurse":
            for path, source in _below(reading, chunk):
                write(path, _from_source, source, {"name": path, "mode": low.get("file_mode")})
        elif chunk.function == "file.serialize":
            write(chunk.name, _serialized)
        elif chunk.function != "file.managed":
            _require_sources(reading, chunk)
        elif low.get("source"):
            write(chunk.name, _from_source, _first(reading, low, low["source"]), more)
        if chunk.function == "file.managed" and any(low.get(k) is not None for k in _CONTENTS):
            write(chunk.name, _from_contents, more)
    except OnlyTheMinionKnows as unknown:
        if chunk.function in ("file.managed", "file.recurse"):
            write(chunk.name, functools.partial(_raise, unknown))
    except _MissingSourceError as error:
        effects.flaws.append(Flaw((chunk.id, error.file), error.cause, "missing-source"))
    read = (reading.ask(*each) for each in [*reading.asked] if each[0] == "source")
    texts = "".join(text for text in read if isinstance(text, str)) if low.get("template") else ""
    effects.flaws += arguments.flaws(reading, chunk, texts)
    effects.size = len(frozen) + sum(200 + len(each) for each in effects.files.values())
    return effects


def _raise(error: BaseException, *_: Any) -> None:
    raise error


def _located(low: dict[str, Any], url: str) -> Copy:
    name, env = salt.utils.url.parse(url)
    return Copy(env or str(low.get("saltenv") or low["__env__"]), name.strip("/"))


def _first(reading: Reading, low: dict[str, Any], given: Any, *, folders: bool = False) -> str:
    """The first source that exists."""
    entries = given if isinstance(given, list) else [given]
    urls = [str(next(iter(each), "") if isinstance(each, dict) else each) for each in entries]
    for url in urls:
        if not url.startswith("salt://"):
            raise OnlyTheMinionKnows("a source that is not on the file server")
        env, name = _located(low, url)
        if (
            reading.ask("listing", env, f"{name}/", False)
            if folders
            else reading.ask("exists", env, name)
        ):
            return url
    hint = suggestion(name, reading.master.files.paths(env)) if len(urls) == 1 else ""
    cause = f"{urls[0]} does not exist.{hint}" if len(urls) == 1 else "none of the sources exists"
    raise _MissingSourceError(cause, urls[0] if len(urls) == 1 else "source")


def _require_sources(reading: Reading, chunk: Chunk) -> None:
    """For states such as `cmd.script`, `archive.extracted` and `file.append`."""
    low = chunk.low
    given = [
        low.get("source")
        or (chunk.name.partition(" ")[0] if chunk.function.endswith("script") else None)
    ]
    given += [low.get(name) for name in ("requirements", "key_url")]
    for each in low["sources"] if isinstance(low.get("sources"), list) else ():
        # `pkg.installed` maps each package to its file.
        given += each.values() if isinstance(each, dict) and chunk.module == "pkg" else [each]
    for source in filter(None, given):
        try:
            _first(reading, low, source)
        except _MissingSourceError as error:
            try:
                _first(reading, low, source, folders=True)
            except _MissingSourceError:
                raise error from None


def _below(reading: Reading, chunk: Chunk) -> Iterator[tuple[str, str]]:
    """Each path that `file.recurse` writes, and its source."""
    low = chunk.low
    if low.get("keep_symlinks") or low.get("merge"):
        raise OnlyTheMinionKnows("file.recurse with keep_symlinks or merge")
    if not low.get("source"):
        return
    env, folder = _located(low, _first(reading, low, low["source"], folders=True))
    depth, patterns = low.get("maxdepth"), (low.get("include_pat"), low.get("exclude_pat"))
    for name in reading.ask("listing", env, f"{folder}/", False).splitlines():
        relative = name.removeprefix(f"{folder}/")
        is_near = not isinstance(depth, int) or relative.count("/") <= depth
        if is_near and salt.utils.stringutils.check_include_exclude(relative, *patterns):
            yield posixpath.join(chunk.name, relative), salt.utils.url.create(name, env)


def _from_source(functions: Functions, low: dict[str, Any], url: str, more: Any) -> str | Copy:
    source, reading = _located(low, url), functions.reading
    if not low.get("template") or (text := reading.ask("source", *source)) is True:
        return source
    signature = reading.ask("signature", "states", f"file.{low['fun']}")
    others = {k: v for k, v in low.items() if k not in {*signature.arguments, *salts.KEYWORDS}}
    own = {key: low.get(key) for key in ("name", "user", "group", "mode", "attrs")} | more
    own |= {"source": url, "mode": salt.utils.files.normalize_mode(own["mode"])}
    variables = _variables(low, others | own)
    env = _located(low, "salt://").env
    return rendering.template(functions, text, env, source.name, variables)


def _variables(low: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    if low["template"] != "jinja":
        raise OnlyTheMinionKnows(f"template: {low['template']}")
    for name in ("defaults", "context"):
        _require_no_slot(low.get(name))
        if not isinstance(low.get(name) or {}, dict):
            raise PillarError(f"{name} must be a mapping: indent its keys by four spaces")
        given |= low.get(name) or {}
    return given


def _require_no_slot(value: Any) -> None:
    if "__slot__:" in str(value):
        raise OnlyTheMinionKnows("a slot")


def _from_contents(functions: Functions, low: dict[str, Any], more: Any) -> str:
    given = [key for key in ("source", *_CONTENTS) if low.get(key) is not None]
    if len(given) > 1:
        raise PillarError(f"{given[0]} and {given[1]} cannot both be given")
    _require_no_slot(contents := low[given[0]])
    if given != ["contents"]:
        source, delimiter = given[0].removeprefix("contents_"), low.get("contents_delimiter", ":")
        get, keys = functions.find(f"{source}.get"), contents
        parts = []
        for key in keys if isinstance(keys, list) else [keys]:
            parts.append(get(key, _ABSENT, delimiter=delimiter))
            if parts[-1] is _ABSENT:
                raise PillarError(f"{given[0]} names {key}, which is not in {source}")
        contents = "\n".join(parts) if isinstance(keys, list) else parts[0]
    if isinstance(contents, bytes):
        try:
            contents = contents.decode()
        except UnicodeDecodeError:
            return file_server.binary(len(contents), hashlib.sha256(contents).hexdigest())
    parts = contents if isinstance(contents, list) else [] if contents is None else [contents]
    text = "".join(f"{line}\n" for part in parts for line in str(part).splitlines())
    text = text if low.get("contents_newline", True) else text.rstrip("\n")
    if not low.get("template"):
        return text
    return rendering.template(
        functions, text, _located(low, "salt://").env, "", _variables(low, more)
    )


def _serialized(functions: Functions, low: dict[str, Any]) -> str:
    if low.get("merge_if_exists"):
        raise OnlyTheMinionKnows("merge_if_exists")
    name = str(low.get("serializer") or low.get("formatter") or "yaml").lower()
    _require_no_slot(data := low.get("dataset"))
    if low.get("dataset_pillar"):
        data = versions.plain(functions.find("pillar.get")(low["dataset_pillar"]))
    elif data is None:
        raise PillarError("file.serialize needs dataset or dataset_pillar")
    else:
        data = salts.ordered(data)
    options = _SERIALIZER_OPTIONS.get(name, {}) | (
        _WITH_AN_ENCODING.get(name, {}) if low.get("encoding") else {}
    )
    options |= salt.utils.data.repack_dictlist(low.get("serializer_opts") or {})
    output = functions.serializer(name, "serialize")(data, **options)
    if isinstance(output, bytes):
        return file_server.binary(len(output), hashlib.sha256(output).hexdigest())
    return f"{output}\n"
