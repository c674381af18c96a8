"""Runs a file through its renderers. The usual ones are built in; any other is Salt's."""

import contextlib
import functools
import io
import os
from dataclasses import dataclass, field
from types import CodeType
from typing import TYPE_CHECKING, Any

import salt.loader
import salt.template

from saltern.pillar.errors import MissingFileError, PillarError, kind_of
from saltern.pillar.jinja import failures, source_lines
from saltern.pillar.jinja.templates import Scope, is_plain
from saltern.pillar.request import Request
from saltern.pillar.sources import files, limits, paths
from saltern.pillar.sources.cache import Cache
from saltern.pillar.tower import renderers, salt_jinja
from saltern.pillar.tower.api import Inventory, Tower
from saltern.pillar.tracing.layers import MARKER, Origin
from saltern.pillar.tracing.trace import Key
from saltern.pillar.yaml import documents, parsing
from saltern.pillar.yaml.line_parser import Tag

if TYPE_CHECKING:
    from saltern.pillar.references import References

# What Salt derives from the name of an SLS, which a tower file does not have.
_NO_SLS = dict.fromkeys(("sls", "tpldot", "slspath", "slsdotpath", "slscolonpath", "sls_path"), "")

# Texts that are known to need nothing but a YAML parser.
_static: Cache[bool] = Cache(4)
_programs: Cache[CodeType] = Cache(2)


@dataclass(slots=True)
class Page(Origin):
    """A file on its way through the renderers."""

    base: str | None = None
    context: dict[str, Any] = field(default_factory=dict)
    why: str = "data"
    imported: list[str] = field(default_factory=list)
    # Whether the result is just what the YAML says: no tag, no other renderer, no marker.
    simple: bool = False


class Renderer:
    """Renders the files of one compile."""

    def __init__(self, request: Request, tower: Tower, references: "References | None") -> None:
        self.request, self.tower, self.references = request, tower, references
        self.open: list[Page] = []
        self._count = self._included_size = 0
        self._settings = salt_jinja.settings(request.opts)
        self._keeps_plain_text = salt_jinja.keeps_plain_text(self._settings)
        self._inventory = request.opts.get("salt_tower.enable_inventory")
        self._saltenv = (
            tower.env if request.opts.get("salt_tower.unstable_enable_saltenv") else None
        )

    def render(self, page: Page, default: str = renderers.DEFAULT_PIPE) -> Any:
        """The file's data or text, which the caller owns."""
        source = page.source
        self._count += 1
        if self._count > limits.FILES:
            raise PillarError(f"more than {limits.FILES:,} files are loaded", page.file)
        if len(self.open) > limits.INCLUDE_DEPTH:
            cause = f"files include each other in a circle, or over {limits.INCLUDE_DEPTH} deep"
            raise PillarError(cause, page.file)
        usual = default == renderers.DEFAULT_PIPE and self._keeps_plain_text
        if usual and _static.get(source):
            page.yaml, page.simple = source, True
            return documents.parse(source, page.file)
        if not source or source.isspace():
            return {}
        if source.startswith("#!") and not source.startswith("#!/"):
            default = source.partition("\n")[0][2:].strip()
        self.open.append(page)
        try:
            data: Any = source
            for name, arguments in _pipe(default):
                page.simple = False
                data = self._step(name, arguments, data, page)
            if usual and page.simple and _is_static(source):
                _static.put(source, True, len(source))
            return data
        except Exception as error:
            raise failures.explain(error, page.file) from None
        finally:
            self.open.pop()

    def confine(self, name: str, folder: str, page: Page) -> None:
        sources = (text for each in (page, *self.open) for text in (each.source, *each.imported))
        paths.confine(name, folder, page.base or folder, sources, self.request)

    def _step(self, name: str, arguments: str, data: Any, page: Page) -> Any:
        if name == "jinja" and not arguments:
            return self._jinja(_text(data), page)
        if name == "yamlet" or (name == "yaml" and not self.request.opts.get("use_yamlloader_old")):
            return self._yaml(_text(data), page, tags=name == "yamlet")
        if name == "text":
            data = renderers.text(_text(data), arguments)
            if self.references:
                self.references.literal(data)
            return data
        if name == "filter":
            return renderers.choose(data, arguments, self.request.grains, self.tower)
        if name == "py":
            return parsing.copy(self._python(page))
        return parsing.copy(self._ask_salt(name, arguments, data, page))

    def _jinja(self, source: str, page: Page) -> str:
        source, settings = salt_jinja.with_header(source, self._settings)
        if is_plain(source) and salt_jinja.keeps_plain_text(settings):
            return source
        context = self._context(page)
        folder, name = context["tmpldir"], page.file.rpartition("/")[2]
        variables = {
            **self._arguments(page),
            **_NO_SLS,
            "salt": self._functions,
            "proxy": {},
            "tplpath": page.file,
            "tplfile": name,
            "tpldir": ".",
            **context,
        }
        opts, folders = self.request.opts, [folder]
        if page.why == "tag":
            folders += opts.get("file_roots", {}).get("base", [])
        elif variables["saltenv"]:
            roots = opts.get("pillar_roots", {})
            roots = roots.get(self.tower.env, roots.get("__env__", []))
            folders = [self.request.resolve(root) for root in roots]
        shared, relative = salt_jinja.environment(settings), bool(variables["saltenv"])
        scope = Scope(shared, variables, folders, self.request.trace, relative=relative)
        page.imported = scope.imported
        return scope.render(source, page.file) + ("\n" if source.endswith("\n") else "")

    def _yaml(self, text: str, page: Page, *, tags: bool) -> Any:
        page.yaml, rendered = text, text is not page.source
        try:
            if not tags:
                data = documents.parse(text, None, rendered=rendered) or {}
            else:
                evaluate = functools.partial(self._tag, page)
                data = renderers.yamlet(text, None, evaluate, rendered=rendered)
        except PillarError as error:
            raise error.at(page.file, source_lines.of_line(page.source, text, error.line)) from None
        page.simple = MARKER not in text and "!include" not in text
        return data

    def _tag(self, page: Page, tag: Tag, key: Key) -> Any:
        if tag.name == "!optional" and page.why == "top":
            return tag
        trace = self.request.trace
        try:
            name, default, added = renderers.tag_arguments(tag)
            self.confine(name, os.path.dirname(page.file), page)
            file = renderers.tag_file(name, page.file)
            line = page.line(key) if trace and trace.keys else None
            with trace.loading(file, "tag", name, line) if trace else _UNTRACED:
                if tag.name == "!read":
                    content = files.read_bytes(file)
                    self._count_included(len(content))
                    return content
                return self._nested(file, default, page, added, "tag")
        except PillarError as error:
            raise error.at(page.file, page.line(key)) from None

    def _render_for_template(
        self, page: Page, path: str, context: Any = None, renderer: str = "text"
    ) -> Any:
        added = context if isinstance(context, dict) else {}
        base = added.get("basedir", page.base) or ""
        self.confine(path, base, page)
        file = os.path.abspath(os.path.join(base, path))
        if not files.is_file(file):
            raise MissingFileError(f"the file {file} does not exist")
        trace = self.request.trace
        with trace.loading(file, "render", path) if trace else _UNTRACED:
            return self._nested(file, renderer, page, added, "render")

    def _nested(
        self, file: str, default: str, parent: Page, added: dict[str, Any], why: str
    ) -> Any:
        context = {**parent.context, **added}
        page = Page(file, files.read(file) or "", base=parent.base, context=context, why=why)
        data = self.render(page, default)
        self._count_included(len(data if isinstance(data, str) else page.yaml or page.source))
        if self.references:
            if isinstance(data, str) and page.yaml is None:
                self.references.literal(data)
            elif why == "tag":
                self.references.watch(data, file, page.line)
        return data

    def _count_included(self, size: int) -> None:
        self._included_size += size
        if self._included_size > limits.EXPANDED_SIZE:
            raise PillarError(f"included files add more than {limits.EXPANDED_SIZE >> 20} MiB")

    def _python(self, page: Page) -> Any:
        key = (page.source, page.file)
        code = _programs.get(key)
        if code is None:
            code = compile(page.source, page.file, "exec", dont_inherit=True)
            _programs.put(key, code, 2000 + 6 * len(page.source))
        module: dict[str, Any] = {"__name__": "saltern_tower_file", "__file__": page.file}
        exec(code, module)
        if not callable(module.get("run")):
            raise PillarError("a #!py file must define run()")
        # As in Salt, these arrive after the file's top level has run, and win over it.
        given = {**self._arguments(page), "salt": self.request.salt, "sls": ""}
        module.update(given, context=self._context(page), __env__=given["saltenv"])
        for name in ("salt", "grains", "opts", "pillar", "sls"):
            module[f"__{name}__"] = given[name]
        return module["run"]()

    def _ask_salt(self, name: str, arguments: str, data: Any, page: Page) -> Any:
        if name not in self._loader:
            raise PillarError(f"the renderer {name[:40]!r} is not available", page.file, 1)
        options = self._arguments(page)
        for packed in ("grains", "opts", "pillar"):
            del options[packed]
        if arguments:
            options["argline"] = arguments
        result = self._loader[name](
            io.StringIO(data) if isinstance(data, str) else data,
            options.pop("saltenv"),
            "",
            renderers=self._loader,
            tmplpath=page.file,
            context=self._context(page),
            **options,
        )
        return result.getvalue() if isinstance(result, io.StringIO) else result

    def _arguments(self, page: Page) -> dict[str, Any]:
        request = self.request
        return {
            "grains": request.grains,
            "opts": request.opts,
            "pillar": self.tower,
            "tower": self.tower,
            "minion_id": request.minion_id,
            "saltenv": "base" if page.why == "tag" else self._saltenv,
            "_pillar_rend": True,
        }

    def _context(self, page: Page) -> dict[str, Any]:
        own = {
            "minion_id": self.request.minion_id,
            "pillar": self.tower,
            "tower": self.tower,
            "env": self.tower.env,
            "render": functools.partial(self._render_for_template, page),
        }
        if self._inventory:
            own["inventory"] = Inventory(self.tower)
        # The context of an `!include` may hide these names; that of `render` may not.
        names = {**own, **page.context} if page.why == "tag" else {**page.context, **own}
        place = {"tmplpath": page.file, "tmpldir": os.path.dirname(page.file)}
        return {"basedir": page.base, **names, **place}

    @functools.cached_property
    def _functions(self) -> Any:
        return salt_jinja.functions(self.request.salt)

    @functools.cached_property
    def _loader(self) -> Any:
        request = self.request
        opts = {**request.opts, "grains": request.grains, "pillar": self.tower}
        return salt.loader.render(opts, request.salt)


_UNTRACED = contextlib.nullcontext()


@functools.lru_cache(maxsize=256)
def _pipe(shebang: str) -> tuple[tuple[str, str], ...]:
    steps = salt.template.OLD_STYLE_RENDERERS.get(shebang, shebang).split("|")
    parts = (step.strip().partition(" ") for step in steps)
    return tuple((name, arguments.strip()) for name, _, arguments in parts)


def _is_static(source: str) -> bool:
    own_rules = source.startswith(("#!", "#jinja2:"))
    return is_plain(source) and not own_rules and not documents.has_tags(source)


def _text(data: Any) -> str:
    if not isinstance(data, str):
        raise PillarError(f"a renderer that needs text is given {kind_of(data)}")
    return data
