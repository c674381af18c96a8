"""What is cached is a function of file content: edits show, and minions share nothing."""

import os

import pytest

from saltern.common import disk
from saltern.compat import jinja
from saltern.errors import SalternError
from saltern.pillar import PillarError, Request
from saltern.pillar.sources import cache, files
from saltern.pillar.stacks import stack
from support import write_tree


@pytest.fixture(params=["just written", "settled"])
def age(request, monkeypatch):
    """Files of a test are too new to be remembered, unless we pretend otherwise."""
    if request.param == "settled":
        monkeypatch.setattr(files, "SETTLE_NS", -(10**12))
    return request.param


def let_the_clock_tick(folder):
    probe = folder / ".tick"
    probe.touch()
    before = probe.stat().st_ctime_ns
    while probe.stat().st_ctime_ns == before:
        probe.touch()


@pytest.mark.parametrize("dialect", ["tower", "stack"])
def test_an_edited_added_or_removed_file_shows_next_time(ours, tmp_path, age, dialect):
    tree = tmp_path / "tree"
    top = "base: [d/*]" if dialect == "tower" else "d/*"
    imports = "{% import_yaml 'lib' as lib %}a: {{ lib }}"
    write_tree(tree, {"top": top, "d/a": imports, "d/b": "b: 1", "lib": "1", "d/lib": "1"})

    def compiled():
        result = ours(dialect, tree / "top")
        if age == "settled":
            let_the_clock_tick(tmp_path)
        return result

    assert compiled() == {"a": 1, "b": 1}
    before = (tree / "d/b").stat()
    write_tree(tree, {"d/b": "b: 2", "lib": "2", "d/lib": "2"})
    os.utime(tree / "d/b", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert compiled() == {"a": 2, "b": 2}
    write_tree(tree, {"d/c": "c: 3"})
    assert compiled() == {"a": 2, "b": 2, "c": 3}
    (tree / "d/b").unlink()
    assert compiled() == {"a": 2, "c": 3}


def test_templates_that_change_data_in_place_leave_no_trace(either, age):
    tree = {
        "a.sls": "seen: {by: []}\nflow: [[]]",
        "b.sls": """
            {% set so_far = stack if stack is defined else tower %}
            {% import_yaml 'data' as data %}{% from 'lib' import state, who %}
            {% for target in (so_far.seen.by, so_far.flow[0], data.by, state) %}
            {% do target.append(minion_id) %}
            {% endfor %}
            others: {{ [data.by, state, [who]] }}
        """,
        "data": "by: []",
        "lib": "{% set state = [] %}{% set who = minion_id %}",
    }
    for minion in ("one", "two", "one", "two"):
        result = either(tree, minion=minion)
        assert result == {"seen": {"by": [minion]}, "flow": [[minion]], "others": [[minion]] * 3}
        result["seen"]["by"].append("the caller")


def test_python_starts_afresh(tower):
    source = "#!py\nseen = []\ndef run():\n    seen.append(minion_id)\n    return {'seen': seen}"
    for minion in ("one", "two"):
        assert tower({"a.sls": source}, minion=minion) == {"seen": [minion]}


def test_a_filter_on_constants_runs_for_each_minion(tower):
    tree = {"a.sls": "password: '{{ 9999999999 | random_hash }}'"}
    assert tower(tree, minion="one") != tower(tree, minion="two")


def test_aliases_are_copies(either):
    tree = {"a.sls": "x: &x {l: [1]}\ny: *x\nz: {<<: *x}", "b.sls": "x: {l: [2], n: 1}"}
    assert either(tree) == {"x": {"l": [1, 2], "n": 1}, "y": {"l": [1]}, "z": {"l": [1]}}


def test_a_cache_keeps_what_is_in_use_and_drops_the_rest():
    kept = cache.Cache(1)
    kept.put("hot", "value", 1000)
    for number in range(10_000):
        cache.begin_compile()
        kept.put(number, number, 1000)
        assert kept.get("hot") == "value"
    assert 100 < len(kept._young) + len(kept._old) < 1100


@pytest.mark.parametrize(("count", "size"), [(1, 5_000_000), (3000, 1000)])
def test_a_cache_grows_to_what_one_compile_needs(count, size):
    kept = cache.Cache(1)
    for compile_number in range(4):
        cache.begin_compile()
        missing = [number for number in range(count) if not kept.get(number)]
        assert len(missing) == (0 if compile_number else count)
        for key in (*missing, f"host {compile_number}"):
            kept.put(key, "value", size if key in missing[:1] or count > 1 else 1000)


class TestBranches:
    @pytest.fixture
    def site(self, site):
        for name, value in {"base": 1, "feature/x": 2}.items():
            checkout = {"tower.sls": "base: [a]", "stack.cfg": "a", "a": f"v: {value}"}
            write_tree(site.root / f"commits/{value}", checkout)
            disk.point(site.root / "envs" / name, site.root / f"commits/{value}")
        return site

    @pytest.mark.parametrize(("dialect", "file"), [("tower", "tower.sls"), ("stack", "stack.cfg")])
    def test_a_branch_brings_its_own_tree(self, site, dialect, file):
        config = {dialect: f"{site.root}/envs/__env__/{file}"}
        assert site.compile(config) == {"v": 1}
        assert site.compile(config, pillarenv="feature/x") == {"v": 2}
        assert "unknown pillar environment 'no'" in str(site.compile(config, pillarenv="no"))

    @pytest.mark.parametrize("name", ["../commits/2", "base/sub", "*", "/tmp", "feature/../base"])
    def test_an_environment_cannot_name_another_folder(self, site, name):
        (site.root / "commits/1/sub").mkdir()
        with pytest.raises(SalternError, match="environment"):
            Request("m", {}, {"pillarenv": name}, {}).resolve(f"{site.root}/envs/__env__/a")

    def test_a_deploy_during_a_compile_does_not_mix_commits(self, site):
        deploy = f"""
            #!py
            import os
            def run():
                os.remove("{site.root}/envs/base")
                os.symlink("../commits/2", "{site.root}/envs/base")
        """
        site.write({"commits/1/tower.sls": "base: [deploy, a]", "commits/1/deploy": deploy})
        tower, stack = (f"{site.root}/envs/__env__/{file}" for file in ("tower.sls", "stack.cfg"))
        assert site.compile({"tower": tower}, {"stack": stack}) == {"v": 1}
        assert site.compile({"stack": stack}) == {"v": 2}

    def test_salts_own_pillar_can_span_a_deploy(self, site):
        """The limit in docs/scale.md. None of Saltern's modules is loaded."""
        link = site.root / "envs/base"
        deploy = f"import os; os.remove('{link}'); os.symlink('../commits/2', '{link}')"
        site.write(
            {
                "commits/1/top.sls": "base: {'*': [first, second]}",
                "commits/1/first.sls": f"#!py\n{deploy}\nrun = lambda: {{'first': 1}}",
                **{f"commits/{n}/second.sls": f"second: {n}" for n in (1, 2)},
            }
        )
        pillar = site.compile(modules={}, pillar_roots={"base": [str(link)]})
        assert pillar == {"first": 1, "second": 2}

    def test_a_new_checkout_compiles_only_what_changed(self, site, monkeypatch):
        site.write({f"commits/{n}/a": "v: {{ ymlpath[-3] }}" for n in (1, 2)})
        config = f"{site.root}/envs/__env__/stack.cfg"
        assert stack.compile(Request("m", {}, {}, {}), [config]) == {"v": 1}
        monkeypatch.setattr(jinja, "parse", None)
        assert stack.compile(Request("m", {}, {"pillarenv": "feature/x"}, {}), [config]) == {"v": 2}


def test_files_with_the_same_tags_keep_their_own_text_and_lines(either):
    tags = "{%% set t %%}%s{%% endset %%}{%% raw %%}%s{%% endraw %%}: {{ t }}{{ 1 // pillar.n }}"
    tree = {"a.sls": tags % ("x\\1", "a"), "b.sls": tags % ("y", "\n\n\nb")}
    assert either(tree, incoming={"n": 1}) == {"n": 1, "a": "x\\11", "b": "y1"}
    with pytest.raises(PillarError, match=r"b\.sls:4: ZeroDivisionError"):
        either({"a.sls": ""}, incoming={"n": 0})
