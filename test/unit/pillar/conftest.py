import pytest

from support import write_tree
from support.pillar import THEIRS, Loaded, Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="session")
def ours(tmp_path_factory):
    return Loaded(tmp_path_factory.mktemp("ours"), nodegroups=NODEGROUPS)


@pytest.fixture(scope="session")
def theirs(tmp_path_factory):
    return Loaded(tmp_path_factory.mktemp("theirs"), THEIRS, nodegroups=NODEGROUPS)


NODEGROUPS = {"webs": "web* or db*", "listed": ["a", "web1.example.org"], "both": "N@webs and L@b"}


@pytest.fixture
def tower(tmp_path, ours):
    """Write a tree and compile it. Unless it has a top file, `a.sls` is loaded."""

    def compile_tree(files, *, options=None, **arguments):
        write_tree(tmp_path, {"tower.sls": "base: [a]", **files})
        pillars = Loaded(tmp_path, **options) if options else ours
        return pillars("tower", tmp_path / "tower.sls", **arguments)

    return compile_tree


@pytest.fixture
def stack(tmp_path, ours):
    """Write a tree and compile it. Unless it has a config, each `*.sls` is loaded."""

    def compile_tree(files, *, options=None, **arguments):
        write_tree(tmp_path, {"stack.cfg": "*.sls", **files})
        pillars = Loaded(tmp_path, **options) if options else ours
        return pillars("stack", tmp_path / "stack.cfg", **arguments)

    return compile_tree


@pytest.fixture(params=["tower", "stack"])
def either(request):
    """As above, for what holds in both dialects. Each `*.sls` from `a` to `s` is loaded."""
    entry = {"tower.sls": "base: ['[a-s]*.sls']"} if request.param == "tower" else {}
    compile_tree = request.getfixturevalue(request.param)
    return lambda files, **arguments: compile_tree(entry | files, **arguments)
