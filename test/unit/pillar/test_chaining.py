"""Tower and stack among other pillars, through a whole compile."""

import copy

import pytest
import salt.pillar

from support.pillar import GRAINS, MINION, master_options

OTHER = {"cmd_json": """echo '{"other": {"l": ["o"]}}'"""}


def test_each_sees_those_before_it(site):
    site.roots("chain: roots").write(
        {
            "tower.sls": "base: [t]",
            "t.sls": "chain: {{ pillar.chain }} tower",
            "stack.cfg": "s.yml",
            "s.yml": "chain: {{ pillar.chain }} stack",
        }
    )
    assert site.compile(site.tower, site.stack) == {"chain": "roots tower stack"}
    assert site.compile(site.stack, site.tower) == {"chain": "roots stack tower"}


@pytest.mark.parametrize("merge_lists", [False, True])
@pytest.mark.parametrize("before", [[], [OTHER]])
def test_tower_removes_and_overwrites_earlier_data(site, before, merge_lists):
    site.roots("gone: 1\nu: &u {old: 1}\ntwin: *u\nl: [a, b]\nm: [a]").write(
        {
            "tower.sls": "base: [a, b]",
            "a.sls": "{__: remove, gone: , other: }",
            "b.sls": "u: {__: overwrite, new: 1}\nl: [{__: remove}, a]\nm: [a]",
        }
    )
    result = site.compile(*before, site.tower, pillar_merge_lists=merge_lists)
    assert result == {"u": {"new": 1}, "twin": {"old": 1}, "l": ["b"], "m": ["a", "a"]}


def test_a_failing_tower_leaves_earlier_data_alone(site):
    site.roots("u: {old: 1}").write({"a": "u: {__: overwrite}", "b": "["})
    result = site.write({"tower.sls": "base: [a, b]"}).compile(site.tower)
    assert result.pop("_errors")
    assert result == {"u": {"old": 1}}


@pytest.mark.parametrize(("first", "port"), [(False, 2), (True, 1)])
def test_ext_pillar_first(site, first, port):
    site.roots("port: 1").write({"stack.cfg": "a", "a": "port: 2"})
    assert site.compile(site.stack, ext_pillar_first=first) == {"port": port}


@pytest.mark.parametrize("before", [[], [OTHER]])
def test_a_compile_that_is_handed_the_last_one_gives_the_same(site, before):
    """A masterless minion keeps its pillar in its options."""
    layer = "dns: [a]\nl: [t]\nother: {l: [t]}\ndeep: {l: [t]}"
    site.roots("l: [r]").write({"tower.sls": "base: [a]", "a.sls": layer})
    opts = master_options(site.root, ext_pillar=[*before, site.tower])
    results = []
    for _ in range(3):
        opts["pillar"] = salt.pillar.Pillar(opts, dict(GRAINS), MINION, "base").compile_pillar()
        results.append(copy.deepcopy(opts["pillar"]))
    other = {"l": ["o", "t"] if before else ["t"]}
    assert results == [{"dns": ["a"], "l": ["r", "t"], "other": other, "deep": {"l": ["t"]}}] * 3


def test_tower_is_called_again_with_its_own_output(tower):
    tree = {"tower.sls": "base: [a, b]", "a": "dns: [a]", "b": "n: {l: [{__: merge-first}, b]}"}
    first = tower(tree, incoming={"n": {"l": ["earlier"]}})
    assert tower(tree, incoming=first) == first == {"dns": ["a"], "n": {"l": ["b", "earlier"]}}


@pytest.mark.parametrize("role", ["master", "minion"])
def test_salt_ssh_hands_a_compile_the_last_one(site, role):
    """In the options, and on early releases of 3006 as `pillar=` too."""
    site.write({"tower.sls": "base: [a]", "a.sls": "dns: [a]"})
    for override in ({}, {"dns": ["a"]}):
        opts = master_options(
            site.root, ext_pillar=[site.tower], pillar={"dns": ["a"]}, __role=role
        )
        compiler = salt.pillar.Pillar(opts, dict(GRAINS), MINION, "base", pillar_override=override)
        assert compiler.compile_pillar() == {"dns": ["a"]}
