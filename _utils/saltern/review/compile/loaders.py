"""Salt's loaders, kept from one minion to the next. Building them is most of a compile."""

import io
import itertools
import pickle
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import salt.loader.lazy
from salt.loader.context import NamedLoaderContext

from saltern.pillar import PillarError
from saltern.pillar.jinja import failures, source_lines
from saltern.pillar.sources import files
from saltern.pillar.sources.cache import Cache
from saltern.pillar.yaml import documents

# An execution module decides once, as it loads, whether it suits these.
_DECIDING = ("kernel", "os", "os_family", "osmajorrelease")
_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_PERSONAL = re.compile(
    r"\b(grains|pillar|opts|salt|proxy|context|show_full_context|import\w*|include|extends)\b"
)
_USUAL_ARGUMENTS = {"renderers", "tmplpath", "_pillar_rend"}

_rendered: Cache[str] = Cache(8)
_parsed: Cache[bytes] = Cache(8)


def system(grains: Mapping[str, Any]) -> str:
    """Minions with the same answer can share loaders."""
    return repr([grains.get(name) for name in _DECIDING])


class Namespace:
    """Keeps one set of loaders apart from the others in this process.

    Salt runs a module again in place for each loader that wants it, and hands it a copy of that
    loader's options. Loaders that take turns would therefore see each other's.
    """

    _numbers = itertools.count()

    def __init__(self) -> None:
        self._name = f"salt.loaded.review{next(self._numbers)}"
        self._modules: list[Any] = []
        self._imported = 0

    def enter(self) -> None:
        """The loaders that are built from now on belong here."""
        salt.loader.lazy.LOADED_BASE_NAME = self._name

    def turn_to(
        self, loaders: list[Any], grains: dict[str, Any], pillar: dict[str, Any]
    ) -> list[Any]:
        """Give the loaders another minion and an empty context. Return each copy of the options."""
        self.enter()
        if self._imported != len(sys.modules):
            self._imported, prefix = len(sys.modules), f"{self._name}."
            self._modules = [
                sys.modules[name] for name in [*sys.modules] if name.startswith(prefix)
            ]
        copies = [vars(module).get("__opts__") for module in self._modules]
        for loader in _with_their_own(loaders):
            loader.pack.update(__grains__=grains, __pillar__=pillar)
            context = loader.pack["__context__"]
            for key in [key for key in context if key != "matchers"]:
                del context[key]
            copies += [loader.opts, loader.pack["__opts__"]]
        real = (each for each in copies if not isinstance(each, NamedLoaderContext | None))
        return list({id(each): each for each in real}.values())


def _with_their_own(loaders: list[Any]) -> Iterator[Any]:
    """The loaders, and those that they hold."""
    seen = set()
    while loaders:
        loader = loaders.pop()
        if isinstance(loader, salt.loader.lazy.FilterDictWrapper):
            loader = loader._dict
        if id(loader) not in seen and isinstance(loader, salt.loader.lazy.LazyLoader):
            seen.add(id(loader))
            yield loader
            pack = loader.pack
            loaders += [pack.get("__salt__"), pack.get("__utils__")]
            loaders.append(pack["__context__"].get("matchers"))


@dataclass
class Page:
    """One file as it went through the renderers."""

    yaml: str | None = None
    data: Any = None


class Record:
    """What the renderers did for one minion. Data is kept only if it is `detailed`."""

    def __init__(self, *, detailed: bool = False) -> None:
        self.detailed = detailed
        self.pages: dict[str, Page] = {}
        self.errors: list[PillarError] = []
        self.unavailable: list[str] = []
        self.depth = 0


class Renderers(Mapping[str, Any]):
    """Salt's renderers, watched, and spared the work that comes out the same for every minion."""

    def __init__(self, loader: Any, opts: Mapping[str, Any], record: Callable[[], Record]) -> None:
        self.loader, self._record = loader, record
        self._usual_jinja = not (opts.get("jinja_env") or opts.get("jinja_sls_env"))

    def __iter__(self) -> Iterator[str]:
        return iter(self.loader)

    def __len__(self) -> int:
        return len(self.loader)

    def __getitem__(self, name: str) -> Any:
        if name not in self.loader:
            self._record().unavailable.append(name)
            raise KeyError(name)

        def render(data: Any, saltenv: str = "base", sls: str = "", **kwargs: Any) -> Any:
            return self._watch(name, data, saltenv, sls, kwargs)

        return render

    def _watch(self, name: str, data: Any, saltenv: str, sls: str, kwargs: dict[str, Any]) -> Any:
        record, path = self._record(), kwargs.get("tmplpath", "")
        text = data.getvalue() if isinstance(data, io.StringIO) else None
        page = record.pages.setdefault(path, Page())
        if name in ("yaml", "yamlet", "yamlex"):
            page.yaml = text
        # A state top file imports straight from the roots too, and not through a minion's cache.
        kwargs["_pillar_rend"] = True
        record.depth += 1
        try:
            result = self._render(name, data, text, (saltenv, sls), kwargs)
        except Exception as error:
            record.errors.append(_discreet(error, name, path, page.yaml))
            raise
        finally:
            record.depth -= 1
        if record.detailed and isinstance(result, dict):
            page.data = pickle.loads(pickle.dumps(result))
        return result

    def _render(
        self, name: str, data: Any, text: str | None, names: tuple[str, str], kwargs: dict[str, Any]
    ) -> Any:
        if text is not None and name == "yaml" and "argline" not in kwargs:
            if (frozen := _parsed.get(text)) is None:
                frozen = pickle.dumps(self.loader[name](data, *names, **kwargs))
                _parsed.put(text, frozen, len(text) + len(frozen))
            return pickle.loads(frozen)
        if text is not None and name == "jinja" and kwargs.keys() <= _USUAL_ARGUMENTS:
            key = (text, kwargs["tmplpath"], names)
            if (output := _rendered.get(key)) is not None:
                return io.StringIO(output)
            if self._usual_jinja and _is_impersonal(text):
                output = self.loader[name](data, *names, **kwargs).getvalue()
                return io.StringIO(_rendered.put(key, output, len(text) + len(output)))
        return self.loader[name](data, *names, **kwargs)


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


def _discreet(error: Exception, renderer: str, path: str, yaml: str | None) -> PillarError:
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
