"""Jinja that tells `environment.listener` of each value that a template prints or works on.

The listener's methods return the value that they were given last, so the result does not change.
"""

from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator

from saltern.compat.probes import probe

_IMPORTS = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends)
# These hand back the author's own data, in which references are meant.
_AUTHORS_FUNCTIONS = ("slsutil", "defaults")


class ReportingGenerator(CodeGenerator):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._roles: dict[int, tuple[nodes.Node, list[str]]] = {}

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> None:
        calls = [f"{role}(" for role in self._roles.pop(id(node), (node, []))[1]]
        kind, parts = _parts(node)
        for role, part in parts:
            if part is not None and not isinstance(part, (nodes.Const, nodes.TemplateData)):
                self._roles.setdefault(id(part), (part, []))[1].append(role)
        if kind:
            calls.append(f"result({kind!r}, environment.listener.mark(), ")
        for call in calls:
            self.write(f"environment.listener.{call}")
        super().visit(node, *args, **kwargs)
        if calls:
            self.write(")" * len(calls))


def _parts(node: nodes.Node) -> tuple[str | None, list[tuple[str, Any]]]:
    """The kind of operation, if the node is one, and the listener's method for each part."""
    if isinstance(node, nodes.Output):
        return None, [("printed", child) for child in node.nodes]
    if isinstance(node, _IMPORTS):
        return None, [("imported", node.template)]
    if isinstance(node, nodes.Concat):
        return "operator", [("operand", child) for child in node.nodes]
    if isinstance(node, (nodes.Add, nodes.Mod)):
        return "operator", [("operand", node.left), ("operand", node.right)]
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice):
        return "operator", [("operand", node.node)]
    if not isinstance(node, (nodes.Filter, nodes.Call)):
        return None, []
    arguments = [*node.args, *(keyword.value for keyword in node.kwargs), node.dyn_args]
    parts = [("operand", argument) for argument in arguments]
    if isinstance(node, nodes.Filter):
        if node.name == "load_yaml":
            return None, [("loaded", node.node)]
        return node.name, [("operand", node.node), *parts]
    if _is_salts(node.node):
        return "salt", parts
    if isinstance(node.node, nodes.Getattr):
        return "method", [("receiver", node.node.node), *parts]
    return "function", parts


def _is_salts(callee: Any) -> bool:
    name = ""
    while isinstance(callee, (nodes.Getitem, nodes.Getattr)):
        if isinstance(callee, nodes.Getattr):
            name = callee.attr
        else:
            name = str(getattr(callee.arg, "value", ""))
        callee = callee.node
    is_salt = isinstance(callee, nodes.Name) and callee.name in ("salt", "__salt__")
    return is_salt and not name.startswith(_AUTHORS_FUNCTIONS)


@probe("Jinja reports", "pillar templates are refused: what a minion claims cannot be followed")
def reports() -> bool:
    environment = jinja2.Environment()
    environment.code_generator_class = ReportingGenerator
    code = environment.compile("{% include a %}{{ b.c(d) | lower }}", raw=True)
    return all(
        f"listener.{name}(" in code for name in ("imported", "printed", "receiver", "result")
    )
