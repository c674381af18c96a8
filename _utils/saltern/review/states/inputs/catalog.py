"""Which functions and arguments exist. Modules are only read, since few would load on a master."""

import ast
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from saltern.compat.compiler import states as salts
from saltern.review.states.inputs.file_server import FileServer

_VIRTUAL_NAME = re.compile(rb"""^__virtualname__\s*=\s*["'](\w+)""", re.MULTILINE)
_MAKES_FUNCTIONS = re.compile(r"globals\(\)(\[|\.update)|setattr\(\s*sys\.modules|import \*")


class Signature(NamedTuple):
    """`takes_more` if it has `**kwargs`. `words` are the texts in its module, which it may take."""

    arguments: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    takes_more: bool = True
    words: frozenset[str] = frozenset()


class Missing(NamedTuple):
    """The names that do exist: the module's functions or, if it is missing itself, the modules."""

    has_module: bool
    names: tuple[str, ...]


class Catalog:
    """Salt's own modules of one kind, such as `states`, its extensions', and the tree's."""

    def __init__(self, kind: str, files: FileServer) -> None:
        folders = salts.module_folders(kind)
        paths = [path for folder in folders for path in Path(folder).glob("*.py")]
        paths += [
            Path(path)
            for env in files.roots
            for name, path in files.paths(env).items()
            if re.fullmatch(rf"_{kind}/\w+(/__init__)?\.py", name)
        ]
        self._files: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            virtual = _VIRTUAL_NAME.search(path.read_bytes())
            own = os.path.basename(str(path).removesuffix(".py").removesuffix("/__init__"))
            self._files[virtual[1].decode() if virtual else own].append(path)
        self.signature = functools.cache(self._signature)

    def _signature(self, function: str) -> Signature | Missing:
        module, _, name = function.partition(".")
        if module not in self._files:
            return Missing(False, tuple(sorted(self._files)))
        modules = [_read(path) for path in self._files[module]]
        found = [functions[name] for functions in modules if functions and name in functions]
        # Which of several modules of one name a minion loads is its own matter.
        if None in modules or len(set(found)) > 1:
            return Signature()
        names = {name for functions in modules for name in functions or ()}
        return found[0] if found else Missing(True, tuple(sorted(names)))


@functools.cache
def _read(path: Path) -> dict[str, Signature] | None:
    """None for a module whose functions cannot be told from its text."""
    try:
        module = ast.parse(source := path.read_text("utf-8-sig"))
    except (SyntaxError, ValueError):
        return None
    if _MAKES_FUNCTIONS.search(source):
        return None
    words = frozenset(re.findall(r"""["'](\w+)["']""", source))
    found, aliases = {}, {}
    for node in _top_level(module):
        if isinstance(node, ast.FunctionDef):
            found[node.name] = Signature() if node.decorator_list else _of(node.args, words)
        elif isinstance(node, ast.ImportFrom):
            found |= {alias.asname or alias.name: Signature() for alias in node.names}
        elif isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            found[target.id] = Signature()
            if target.id == "__func_alias__":
                aliases = dict(re.findall(r"'(\w+)': '(\w+)'", ast.unparse(node.value)))
    return {aliases.get(name, name): each for name, each in found.items() if name[0].islower()}


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if isinstance(child, ast.If | ast.Try | ast.ExceptHandler):
            yield from _top_level(child)


def _of(arguments: ast.arguments, words: frozenset[str]) -> Signature:
    names = tuple(each.arg for each in arguments.args)
    required = names[: len(names) - len(arguments.defaults)]
    names += tuple(each.arg for each in arguments.kwonlyargs)
    return Signature(names, required, bool(arguments.kwarg), words)
