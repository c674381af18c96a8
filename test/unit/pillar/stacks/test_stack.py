"""Stack's selectors, and where it departs from Salt's own."""

import pytest

from saltern.pillar import PillarError
from support import write_tree


@pytest.fixture
def configs(tmp_path):
    names = ["one", "two", "base"]
    write_tree(tmp_path, {f"{name}.cfg": f"{name}.yml" for name in names})
    write_tree(tmp_path, {f"{name}.yml": f"from: [{name}]" for name in names})
    return {name: str(tmp_path / f"{name}.cfg") for name in [*names, "__env__"]}


def test_selectors_like_salts(ours, theirs, configs):
    selectors = {
        "pillar:a:b": {"1": configs["base"], 1: [configs["two"], configs["one"]]},
        "grains:os": {"Debian": configs["one"], "debian": configs["base"]},
        "grains:nothing": {"x": "/absent.cfg"},
        "opts:id": {"master": configs["__env__"]},
        "pillar:env": {"__env__": configs["two"]},
    }
    incoming = {"a": {"b": 1}, "env": "base"}
    result = ours("stack", incoming=incoming, **selectors)
    assert result["from"] == ["two", "one", "one", "base", "two"]
    assert result == theirs("stack", incoming=incoming, **selectors)


def test_a_selector_on_a_list_tries_each_item(ours, configs):
    choices = {"web": configs["one"], "db": configs["base"], "Cache": configs["two"]}
    assert ours("stack", **{"grains:roles": choices}) == {"from": ["one", "two"]}


@pytest.mark.parametrize("selector", [{"grain:os": {}}, {"grains": {}}, {"grains:os": "a.cfg"}])
def test_a_wrong_selector(ours, selector):
    with pytest.raises(PillarError, match="must be pillar:KEY"):
        ours("stack", **selector)


def test_indented_entries_and_folders(stack):
    config = "{% if true %}\n    d/*  \n{% endif %}"
    assert stack({"stack.cfg": config, "d/a": "a: 1", "d/sub/b": "b: 1"}) == {"a": 1}


@pytest.mark.parametrize("config", ["- a\n- [b", "- a\n- {b: c}"])
def test_a_broken_list_is_an_error(stack, config):
    with pytest.raises(PillarError, match=r"stack\.cfg:2: "):
        stack({"stack.cfg": config})


def test_towers_tags_mean_nothing(stack):
    with pytest.raises(PillarError, match="invalid YAML"):
        stack({"a.sls": "a: !read stack.cfg"})
