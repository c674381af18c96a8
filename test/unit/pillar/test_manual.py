"""The manual's trees give the results that it prints."""

import pytest
import yaml

from saltern.pillar import PillarError
from support import write_tree
from support.manual import examples

REFERENCES = {"saltern.references": True}


def tree_and_result(page, heading):
    *blocks, result = examples(f"docs/{page}.md", heading)
    files = dict(block.removeprefix("# ").split("\n", 1) for block in blocks)
    return files, yaml.safe_load(result)


@pytest.mark.parametrize("heading", ["The top file", "Merging", "Templates", "Renderers"])
def test_tower(heading, tower):
    files, result = tree_and_result("tower", heading)
    assert tower({"tower.sls": "base: [a, b]", **files}) == result


@pytest.mark.parametrize("heading", ["The config", "Merging"])
def test_stack(heading, stack):
    files, result = tree_and_result("stack", heading)
    assert stack(files) == result


def test_selectors(site):
    text = examples("docs/stack.md", "Selectors")[0].replace("/srv/stack", str(site.root))
    files = {"debian.cfg": "d", "live.cfg": "l", "d": "from: [debian]", "l": "from: [live]"}
    site.write(files).roots("tier: live")
    assert site.compile(*yaml.safe_load(text)["ext_pillar"])["from"] == ["debian", "live"]


@pytest.mark.parametrize(
    ("page", "heading"), [("pillar", "Branches"), ("stack", "stack and gitstack")]
)
def test_the_masters_config(site, page, heading):
    text = examples(f"docs/{page}.md", heading)[0].replace("/srv", str(site.root))
    tower = {"salt/envs/base/pillar/tower.sls": "base: [a]", "salt/envs/base/pillar/a": "a: 1"}
    site.write({**tower, "stack/stack.cfg": "a", "stack/a": "a: 1"})
    assert site.compile(*yaml.safe_load(text)["ext_pillar"]) == {"a": 1}


def test_references(either):
    files, result = tree_and_result("references", "Writing them")
    assert either(files, options=REFERENCES) == result


def test_the_error_of_a_reference(either, tmp_path):
    with pytest.raises(PillarError) as error:
        either({"a.sls": "host: a\nurl: x${hots}\n"}, options=REFERENCES)
    printed = examples("docs/references.md", "Errors")[0].strip()
    assert str(error.value) == printed.replace("/srv/pillar", str(tmp_path))


def test_the_error_of_a_file(site):
    write_tree(site.root, {"tower.sls": "base: [db]", "db.sls": "a: 1\nb: 2\nc: [hunter2\n"})
    printed = examples("docs/pillar.md", "Errors")[0].strip().replace("/srv/pillar", str(site.root))
    assert site.compile(site.tower) == {"_errors": [printed]}
