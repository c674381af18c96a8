"""Only `compat/` leans on Salt's internals."""

import ast
import re

import pytest

from support import REPO

COMPAT = REPO / "_utils/saltern/compat"
# Its private names are pyVmomi's.
WIRE = REPO / "_utils/saltern/vsphere/client/wire.py"
# What Salt documents for programs and extensions, and the helpers that its own modules call.
PUBLIC = re.compile(
    r"salt\.(client|config|exceptions|fileclient|loader|output|payload|serializers|syspaths"
    r"|template|utils)(?!\.(lazy|context|schedule|secret)\b)(\.|$)"
)
FRAMES = {"currentframe", "f_back", "f_globals", "f_locals", "__globals__"}
OWN = {"_asdict", "_replace", "_exit", "_fields"}


def leanings(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (prefix + alias.name for alias in node.names):
                if name.startswith("salt.") and ("._" in name or not PUBLIC.match(name)):
                    yield node.lineno, f"imports {name}"
        elif isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value)
            is_private = re.match(r"_[^_]", node.attr) and node.attr not in OWN
            if node.attr in FRAMES or (is_private and owner not in ("self", "cls")):
                yield node.lineno, f"reads {node.attr}"
            elif re.match(r"salt\b", owner) and isinstance(node.ctx, ast.Store):
                yield node.lineno, f"replaces {owner}.{node.attr}"
        elif isinstance(node, ast.ClassDef):
            for base in map(ast.unparse, node.bases):
                if base.startswith("salt.") and not base.startswith("salt.exceptions."):
                    yield node.lineno, f"extends {base}"


@pytest.mark.one_salt
def test_no_other_folder_uses_a_private_name_a_frame_or_salts_version():
    files = (path for path in REPO.glob("_*/**/*.py") if COMPAT not in path.resolve().parents)
    found = [
        f"{path.relative_to(REPO)}:{line} {what}"
        for path in files
        if path != WIRE
        for line, what in leanings(path.read_text())
    ]
    assert not found, "\n".join(sorted(found))


@pytest.mark.one_salt
@pytest.mark.parametrize(
    "source",
    [
        "import salt.version",
        "from salt.loader.lazy import LazyLoader",
        "from salt.utils.jinja import _private",
        "loader._dict",
        "inspect.currentframe()",
        "salt.loader.matchers = mine",
        "class Mine(salt.fileclient.RemoteClient): ...",
    ],
)
def test_each_kind_of_leaning_is_noticed(source):
    assert list(leanings(source))
