"""What is remembered between compiles never shows."""

import os
import shutil

import pytest

from saltern.pillar import PillarError, Request, reclass
from saltern.pillar.reclass import exports, storage

pytestmark = pytest.mark.usefixtures("settled")


def tick(folder):
    """A folder's time may be too coarse to move between two steps of a test."""
    os.utime(folder, ns=(0, folder.stat().st_mtime_ns + 10**9))


@pytest.fixture
def examined(monkeypatch):
    names, examine = [], exports._examine

    def counting(storage, name, *rest):
        names.append(name)
        return examine(storage, name, *rest)

    monkeypatch.setattr(exports, "_examine", counting)
    return names


@pytest.mark.parametrize("limit", [1, 512])
def test_edited_added_moved_and_removed_files(site, monkeypatch, limit):
    monkeypatch.setattr(storage, "FOLDERS_PER_COMPILE", limit)
    site.write({f"classes/{name}/x.yml": "" for name in "cdefg"}, n="classes: [g.a]")
    options, folder = {"ignore_class_notfound": True}, site.root / "classes/g"
    assert site.parameters(**options) == {}
    for value in (1, 22):
        site.write({"classes/g/a.yml": f"parameters: {{k: {value}}}"})
        tick(folder)
        assert site.parameters(**options) == {"k": value}
    (folder / "a.yml").rename(folder / "a.yaml")
    tick(folder)
    assert site.parameters(**options) == {"k": 22}
    (folder / "a.yaml").unlink()
    tick(folder)
    assert site.parameters(**options) == {}


def test_a_pillar_shares_nothing(site):
    site.write(
        n="{classes: [c], parameters: {q: '$[ exports:e ]'}}",
        c="{parameters: {m: {l: [1]}, r: '${m}'}, exports: {e: [1]}}",
    )
    for _ in range(2):
        pillar = site.pillar()
        for items in (pillar["m"]["l"], pillar["r"]["l"], pillar["q"]["n"]):
            assert items == [1]
            items.append(2)


def test_a_query_merges_only_the_nodes_that_changed(site, examined):
    site.write(
        {"nodes/a.yml": "classes: [one]", "nodes/b.yml": "classes: [two]"},
        n="parameters: {q: '$[ exports:e ]'}",
        one="exports: {e: 1}",
        two="exports: {e: 2}",
    )

    def step():
        examined.clear()
        tick(site.root / "nodes")
        return site.parameters()["q"], list(examined)

    assert step() == ({"a": 1, "b": 2}, ["a", "b", "n"])
    assert step() == ({"a": 1, "b": 2}, [])
    site.write(two="exports: {e: 22}")
    assert step() == ({"a": 1, "b": 22}, ["b"])
    site.write({"nodes/a.yml": "exports: {e: 3333}", "nodes/c.yml": "classes: [one]"})
    assert step() == ({"a": 3333, "b": 22, "c": 1}, ["a", "c"])
    (site.root / "nodes/b.yml").unlink()
    assert step() == ({"a": 3333, "c": 1}, [])
    site.write(one="[")
    with pytest.raises(PillarError, match=r"one\.yml"):
        step()
    examined.clear()
    assert site.parameters(inventory_ignore_failed_node=True)["q"] == {"a": 3333}
    assert site.parameters(inventory_ignore_failed_node=True)["q"] == {"a": 3333}
    assert examined.count("c") == 1
    site.write(one="exports: {e: 444}")
    assert step() == ({"a": 3333, "c": 444}, ["c"])


def test_a_new_checkout_keeps_the_exports_of_unchanged_nodes(site, examined, tmp_path):
    site.write({"nodes/a.yml": "exports: {e: 1}"}, n="parameters: {q: '$[ exports:e ]'}")
    link, options = tmp_path / "base", {"inventory_base_uri": f"{tmp_path}/__env__"}
    link.symlink_to(site.root)
    assert reclass.compile(Request("n", {}, {}, {}), options)["q"] == {"a": 1}
    shutil.copytree(site.root, tmp_path / "next")
    (tmp_path / "next/nodes/a.yml").write_text("exports: {e: 2}")
    link.unlink()
    link.symlink_to(tmp_path / "next")
    assert reclass.compile(Request("n", {}, {}, {}), options)["q"] == {"a": 2}
    assert examined == ["a", "n", "a"]
