import pytest

from saltern.pillar import Request, reclass
from saltern.pillar.sources import files
from support import write_tree


class Site:
    """An inventory in a temporary folder. The usual node is called `n`."""

    def __init__(self, root):
        self.root = root
        for folder in ("nodes", "classes"):
            (root / folder).mkdir(parents=True)

    def write(self, tree=None, **classes):
        """Keyword arguments are classes, except that `n` is the node."""
        named = {
            f"{'nodes' if name == 'n' else 'classes'}/{name}.yml": text
            for name, text in classes.items()
        }
        write_tree(self.root, (tree or {}) | named)
        return self

    def options(self, **more):
        return {"inventory_base_uri": str(self.root), **more}

    def pillar(self, node="n", opts=None, incoming=None, **options):
        request = Request(node, incoming or {}, opts or {}, {})
        return reclass.compile(request, self.options(**options))

    def parameters(self, node="n", **options):
        pillar = self.pillar(node, **options)
        return {key: pillar[key] for key in pillar if key not in ("_reclass_", "__reclass__")}

    def summary(self, node="n", **options):
        return self.pillar(node, **options)["__reclass__"]

    def layers(self, *texts):
        """Give the node one class for each mapping of parameters."""
        classes = {f"c{index}": f"parameters: {{{text}}}" for index, text in enumerate(texts)}
        return self.write(n=f"classes: [{', '.join(classes)}]", **classes)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "inventory")


@pytest.fixture
def settled(monkeypatch):
    """Have the caches trust files at once. Each edit in such a test must change the size."""
    monkeypatch.setattr(files, "SETTLE_NS", -(10**9))
