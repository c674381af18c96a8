"""Everything in this repository declares its platforms."""

import inspect

import pytest
import salt.loader

from saltern.platforms import Minion, declared_by, read_header
from support import REPO
from support.platforms import Site


def test_every_sls_declares():
    files = list(REPO.glob("states/[!_]*/**/*.sls"))
    files += [path for path in REPO.glob("states/*.sls") if path.name != "top.sls"]
    assert files
    assert [path for path in files if not read_header(path)] == []
    for path in files:
        Minion({}).validate(read_header(path).platforms, str(path))


@pytest.mark.parametrize("folder", ["_modules", "_states"])
def test_every_function_declares(tmp_path, folder):
    opts = Site(tmp_path, {}).opts
    # Without `__virtual__`, so that a module for another platform is loaded too.
    loader = salt.loader.LazyLoader(
        [str(REPO / folder)], opts, tag=folder[1:], virtual_enable=False
    )
    functions = {name: loader[name] for name in loader}
    files = {inspect.unwrap(function).__globals__["__file__"] for function in functions.values()}
    assert files == {str(path) for path in (REPO / folder).glob("[!_]*.py")}
    assert [name for name, function in functions.items() if not declared_by(function)] == []
    for name, function in functions.items():
        Minion({}).validate(declared_by(function), name)
