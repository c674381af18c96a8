"""Runs a file through its renderers. The usual ones are built in; any other is Salt's."""

import functools
import io
import os
from collections.abc import Container
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import salt.loader

from saltern.compat import jinja as salt_jinja
from saltern.pillar.errors import MissingFileError, MissingIncludeError, PillarError, kind_of
from saltern.pillar.guards import ciphertext, paths, time_limit
from saltern.pillar.guards.claims import strings
from saltern.pillar.jinja import failures
from saltern.pillar.jinja.templates import Scope, is_plain
from saltern.pillar.layers import MARKER, Origin
from saltern.pillar.references import References
from saltern.pillar.request import Request
from saltern.pillar.sources import files, limits, secrets
from saltern.pillar.tower import renderers
from saltern.pillar.tower.api import Inventory, Tower
from saltern.pillar.tracing.trace import Key
from saltern.pillar.yaml import parsing
from saltern.pillar.yaml.line_parser import Tag

# What Salt derives from the name of an SLS, which a tower file does not have.
_NO_SLS = dict.fromkeys(("sls", "tpldot", "slspath", "slsdotpath", "slscolonpath", "sls_path"), "")


@dataclass(slots=True)
class TowerFile(Origin):
    """A file on its way through the renderers."""

    base: str | None = None
    context: dict[str, Any] = field(default_factory=dict)
    why: str = "data"
    imported: list[str] = field(default_factory=list)
    # Whether the result is just what the YAML says: no tag, no other renderer, no marker.
    simple: bool = False


class Renderer:
    """Renders the files of one compile."""

    def __init__(self, request: Request, tower: Tower, references: References | None) -> None:
        self.request, self.tower, self.references = request, tower, references
        self.open: list[TowerFile] = []
        self._count = self._included_size = 0
        self._settings = salt_jinja.settings(request.opts)
        self._inventory = request.opts.get("salt_tower.enable_inventory")
        self._saltenv = (
            tower.env if request.opts.get("salt_tower.unstable_enable_saltenv") else None
        )

    def render(self, sls: TowerFile, default: str = renderers.DEFAULT_PIPE) -> Any:
        """The file's data or text, which the caller owns."""
        source = sls.source
        self._count += 1
        if self._count > limits.FILES:
            raise PillarError(f"more than {limits.FILES:,} files are loaded", sls.file)
        if len(self.open) > limits.INCLUDE_DEPTH:
            cause = f"files include each other in a circle, or over {limits.INCLUDE_DEPTH} deep"
            raise PillarError(cause, sls.file)
        if not source or source.isspace():
            return {}
        if source.startswith("#!") and not source.startswith("#!/"):
            default = source.partition("\n")[0][2:].strip()
        self.open.append(sls)
        try:
            with time_limit.reading(sls.file), self.request.claims.following(sls.pasted):
                return self._run(_pipe(default), sls)
        except Exception as error:
            raise failures.explain(error, sls.file) from None
        finally:
            self.open.pop()

    def confine(self, name: str, folder: str, sls: TowerFile) -> str:
        """Refuse a name that a claim has steered. Return it as a glob."""
        sources = (text for each in (sls, *self.open) for text in (each.source, *each.imported))
        paths.confine(name, folder, sls.base or folder, sources, self.request.claims)
        return paths.pattern(name, sls.pasted, sls.source)

    def is_anothers(self, name: str, sls: TowerFile) -> bool:
        return paths.ends_in_the_id(name, sls.pasted, sls.source, str(self.request.minion_id))

    def _run(self, pipe: tuple[tuple[str, str], ...], sls: TowerFile) -> Any:
        data: Any = sls.source
        written: Container[str] | None = None
        for name, arguments in pipe:
            sls.simple = False
            if isinstance(data, str):
                sls.check_pasted(data, name)
            if name in ciphertext.DECRYPTORS and written is None:
                written = data if isinstance(data, str) else set(strings(data))
            expected = ciphertext.messages(data) if name == "gpg" else set()
            data = self._step(name, arguments, data, sls)
            ciphertext.check_decrypted(data, expected)
        if sls.why == "data" and isinstance(data, dict) and "include" in data:
            sls.pasted.refuse_key("include", sls.source)
        if written is None and sls.why == "data":
            ciphertext.check_shebangs(data, [sls.source, *sls.imported], self.request.opts)
        elif written is not None and self.references:
            self.references.literal([text for text in strings(data) if text not in written])
        return data

    def _step(self, name: str, arguments: str, data: Any, sls: TowerFile) -> Any:
        if name == "jinja" and not arguments and not salt_jinja.same_as_salts.failure:
            return self._jinja(_text(data), sls)
        if name == "yamlet" or (name == "yaml" and not self.request.opts.get("use_yamlloader_old")):
            return self._yaml(_text(data), sls, tags=name == "yamlet")
        if name == "text":
            data = renderers.text(_text(data), arguments)
            if self.references:
                self.references.literal(data)
            return data
        if name == "filter":
            return renderers.choose(data, arguments, self.request.grains, self.tower)
        if name == "gpg":
            return self._gpg(data)
        if name == "py":
            self.request.claims.guess(sls.source)
            return parsing.copy(self._python(sls))
        data = parsing.copy(self._ask_salt(name, arguments, data, sls))
        if isinstance(data, str) and name not in ciphertext.DECRYPTORS:
            self.request.claims.guess(sls.source, data)
        return data

    def _jinja(self, source: str, sls: TowerFile) -> str:
        source, settings = salt_jinja.with_header(source, self._settings)
        if is_plain(source) and salt_jinja.keeps_plain_text(settings):
            return source
        context = self._context(sls)
        folder, name = context["tmpldir"], sls.file.rpartition("/")[2]
        variables = {
            **self._arguments(sls),
            **_NO_SLS,
            "salt": salt_jinja.functions(self.request.salt),
            "proxy": {},
            "tplpath": sls.file,
            "tplfile": name,
            "tpldir": ".",
            **context,
        }
        opts, folders = self.request.opts, [folder]
        if sls.why == "tag":
            folders += opts.get("file_roots", {}).get("base", [])
        elif variables["saltenv"]:
            roots = opts.get("pillar_roots", {})
            roots = roots.get(self.tower.env, roots.get("__env__", []))
            folders = [self.request.resolve(root) for root in roots]
        shared, relative = salt_jinja.environment(settings), bool(variables["saltenv"])
        scope = Scope(shared, variables, folders, self.request, relative=relative)
        sls.imported = scope.imported
        return scope.render(source, sls.file) + ("\n" if source.endswith("\n") else "")

    def _yaml(self, text: str, sls: TowerFile, *, tags: bool) -> Any:
        sls.yaml, rendered = text, text is not sls.source
        yamlet = functools.partial(renderers.yamlet, evaluate=functools.partial(self._tag, sls))
        data = sls.parse(yamlet, rendered=rendered) if tags else sls.parse(rendered=rendered) or {}
        sls.simple = MARKER not in text and "!include" not in text
        return data

    def _tag(self, sls: TowerFile, tag: Tag, key: Key) -> Any:
        if tag.name == "!optional" and sls.why == "top":
            return tag
        trace = self.request.trace
        try:
            name, default, added = renderers.tag_arguments(tag)
            self.confine(name, os.path.dirname(sls.file), sls)
            if self.is_anothers(name, sls):
                raise MissingIncludeError("the minion id cannot supply a file's extension")
            file = renderers.tag_file(name, sls.file)
            line = sls.line(key) if trace and trace.keys else None
            with self.request.loading(file, "tag", name, line):
                if tag.name == "!read":
                    content = files.read_bytes(file)
                    self._count_included(len(content))
                    return content
                return self._nested(file, default, sls, added, "tag")
        except PillarError as error:
            raise error.at(sls.file, sls.line(key)) from None

    def _render_for_template(
        self, sls: TowerFile, path: str, context: Any = None, renderer: str = "text"
    ) -> Any:
        added = context if isinstance(context, dict) else {}
        base = added.get("basedir", sls.base) or ""
        self.confine(path, base, sls)
        file = os.path.abspath(os.path.join(base, path))
        if not files.is_file(file) or self.is_anothers(path, sls):
            raise MissingFileError(f"the file {file} does not exist")
        with self.request.loading(file, "render", path):
            return self._nested(file, renderer, sls, added, "render")

    def _nested(
        self, file: str, default: str, parent: TowerFile, added: dict[str, Any], why: str
    ) -> Any:
        context = {**parent.context, **added}
        sls = TowerFile(file, files.read(file) or "", base=parent.base, context=context, why=why)
        data = self.render(sls, default)
        parent.imported += [sls.source] if ciphertext.BEGIN in sls.source else []
        self._count_included(len(data if isinstance(data, str) else sls.yaml or sls.source))
        if self.references:
            if isinstance(data, str) and sls.yaml is None:
                self.references.literal(data)
            elif why == "tag":
                self.references.watch(data, file, sls.line)
        return data

    def _count_included(self, size: int) -> None:
        self._included_size += size
        if self._included_size > limits.EXPANDED_SIZE:
            raise PillarError(f"included files add more than {limits.EXPANDED_SIZE >> 20} MiB")

    def _gpg(self, data: Any) -> Any:
        """Salt's loader costs more than the rest of a compile, and only a new message needs it."""
        request = self.request
        module = {
            "__opts__": request.opts,
            "__grains__": request.grains,
            "__pillar__": self.tower,
            "__salt__": request.salt,
        }
        return secrets.render(data, lambda message: self._loader["gpg"](message), module, {})

    def _python(self, sls: TowerFile) -> Any:
        module: dict[str, Any] = {"__name__": "saltern_tower_file", "__file__": sls.file}
        exec(_program(sls.source, sls.file), module)
        if not callable(module.get("run")):
            raise PillarError("a #!py file must define run()")
        # As in Salt, these arrive after the file's top level has run, and win over it.
        given = {**self._arguments(sls), "salt": self.request.salt, "sls": ""}
        module.update(given, context=self._context(sls), __env__=given["saltenv"])
        for name in ("salt", "grains", "opts", "pillar", "sls"):
            module[f"__{name}__"] = given[name]
        return module["run"]()

    def _ask_salt(self, name: str, arguments: str, data: Any, sls: TowerFile) -> Any:
        if name not in self._loader:
            raise PillarError(f"the renderer {name[:40]!r} is not available", sls.file, 1)
        options = self._arguments(sls)
        for packed in ("grains", "opts", "pillar"):
            del options[packed]
        if arguments:
            options["argline"] = arguments
        result = self._loader[name](
            io.StringIO(data) if isinstance(data, str) else data,
            options.pop("saltenv"),
            "",
            renderers=self._loader,
            tmplpath=sls.file,
            context=self._context(sls),
            **options,
        )
        return result.getvalue() if isinstance(result, io.StringIO) else result

    def _arguments(self, sls: TowerFile) -> dict[str, Any]:
        request = self.request
        return {
            "grains": request.grains,
            "opts": request.opts,
            "pillar": self.tower,
            "tower": self.tower,
            "minion_id": request.minion_id,
            "saltenv": "base" if sls.why == "tag" else self._saltenv,
            "_pillar_rend": True,
        }

    def _context(self, sls: TowerFile) -> dict[str, Any]:
        own = {
            "minion_id": self.request.minion_id,
            "pillar": self.tower,
            "tower": self.tower,
            "env": self.tower.env,
            "render": functools.partial(self._render_for_template, sls),
        }
        if self._inventory:
            own["inventory"] = Inventory(self.tower)
        # The context of an `!include` may hide these names; that of `render` may not.
        names = {**own, **sls.context} if sls.why == "tag" else {**sls.context, **own}
        place = {"tmplpath": sls.file, "tmpldir": os.path.dirname(sls.file)}
        return {"basedir": sls.base, **names, **place}

    @functools.cached_property
    def _loader(self) -> Any:
        request = self.request
        opts = {**request.opts, "grains": request.grains, "pillar": self.tower}
        return salt.loader.render(opts, request.salt)


@functools.lru_cache(maxsize=256)
def _pipe(shebang: str) -> tuple[tuple[str, str], ...]:
    steps = salt_jinja.OLD_PIPES.get(shebang, shebang).split("|")
    parts = (step.strip().partition(" ") for step in steps)
    return tuple((name, arguments.strip()) for name, _, arguments in parts)


@functools.lru_cache(maxsize=256)
def _program(source: str, file: str) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True)


def _text(data: Any) -> str:
    if not isinstance(data, str):
        raise PillarError(f"a renderer that needs text is given {kind_of(data)}")
    return data
