"""What is kept of Salt's loaders follows the disk, and holds nothing of a minion."""

import pytest
import salt.loader

from saltern.compat.runs import loaders
from saltern.runs import speed_ups
from support import write_tree
from support.pillar import Site


@pytest.fixture(autouse=True)
def settled(monkeypatch):
    speed_ups.install({})
    monkeypatch.setattr(loaders, "SETTLE_NS", 0)


def test_a_module_that_comes_goes_or_is_disabled_is_noticed(store):
    def has(**options):
        return "new" in salt.loader.minion_mods(store.options(**options)).file_mapping

    write_tree(store.root, {"extmods/modules/other.py": ""})
    assert not has()
    write_tree(store.root, {"extmods/modules/new.py": ""})
    assert (has(), has(disable_modules=["new"]), has()) == (True, False, True)
    (store.root / "extmods/modules/new.py").unlink()
    assert not has()


def test_each_minion_is_matched_and_rendered_by_its_own_id_and_grains(tmp_path):
    top = "base: {'G@role:db and db*': [db], 'role:web': [match: grain, web], '*': [own]}"
    files = {
        "top": top,
        "db": "db: 1",
        "web": "web: 1",
        "own": "own: {{ salt.grains.get('role') }}",
    }
    site = Site(tmp_path).write({f"roots/{name}.sls": text for name, text in files.items()})
    for _ in range(2):
        for role in "db", "web":
            pillar = site.compile(minion=f"{role}1", grains={"id": f"{role}1", "role": role})
            assert pillar == {role: 1, "own": role}
