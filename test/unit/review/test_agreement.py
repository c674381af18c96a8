"""One set of loaders serves many minions here. Each must still get what Salt would give it."""

import pytest

from saltern.review import on_master, pillar_values
from saltern.review.compile import workers
from saltern.review.compile.compiler import Compiler
from saltern.review.sources import fleet, tree
from support import fleet as generated
from support.review import Master, compile_through_salt

FILES = {
    "pillar/top.sls": """
        base:
          '*': [common, fixed]
          'G@roles:web and not L@web2': [web.*]
          'db1,web2': [{match: list}, listed]
          'roles:db': [{match: grain}, db]
          'I@from_tower:True': [after_tower]
          'N@fronts': [{ignore_missing: true}, nowhere, front]
          {{ grains.id }}: [own]
        """,
    "pillar/common.sls": """
        {% from 'macros.jinja' import greet with context %}
        include: [{nested: {key: 'deep:er', defaults: {given: 7}}}]
        shared: {list: [common], from: common, kept: 1}
        greeting: {{ greet() }}
        cpus: {{ salt['grains.get']('cpus') }}
        ids: [{{ opts.id }}, {{ salt['config.get']('id') }}, {{ salt['match.glob']('web1') }}]
        seen: {{ pillar.get('from_tower', 'no') }} {{ salt['pillar.get']('own', 'nothing') }}
        counted: {{ salt['counter.next']() }}
        family: {{ salt['family.name']() }}
        {% do grains.roles.append('changed') %}
        """,
    "pillar/macros.jinja": "{% macro greet() %}hello {{ grains.id }}{% endmacro %}",
    "pillar/nested.sls": "given: {{ given }}",
    "pillar/fixed.sls": "fixed: {env: {{ saltenv }}, list: [1]}",
    "pillar/web/a.sls": "shared: {list: [web], from: web}\nfixed: {list: [2]}",
    "pillar/listed.sls": "#!py\ndef run():\n    return {'listed': __grains__['id']}",
    "pillar/db.sls": "shared: {from: {db: true}}",
    "pillar/front.sls": "front: true",
    "pillar/own.sls": "own: {{ grains.id }}",
    "pillar/after_tower.sls": "after_tower: true",
    "tower/tower.sls": "base: [all, {'web*': [web]}]",
    "tower/all.sls": """
        from_tower: true
        shared: {list: [tower], from: tower}
        roles: {{ grains.roles }}
        asked: {{ salt['pillar.get']('own', 'nothing') }} {{ salt['grains.get']('id') }}
        """,
    "tower/web.sls": "__: remove\ncpus:",
    "stack/stack.cfg": "all.yml",
    "stack/all.yml": "shared: {list: [stack]}\nstack: {{ __grains__.cpus }} {{ __opts__.id }}",
    "code/_pillar/theirs.py": """
        def ext_pillar(minion_id, pillar, word):
            __context__["calls"] = __context__.get("calls", 0) + 1
            facts = [minion_id, __grains__["cpus"], __opts__["grains"]["id"], __context__["calls"]]
            return {"theirs": facts, "shared": {"list": [word]}, "saw": sorted(pillar)}
        """,
    "code/_modules/counter.py": """
        def next():
            __context__["counter"] = __context__.get("counter", 0) + 1
            return __context__["counter"]
        """,
    "code/_modules/family.py": """
        def __virtual__():
            global FAMILY
            FAMILY = __grains__["os_family"]
            return True

        def name():
            return FAMILY
        """,
}
SOURCES = [{"tower": "ROOT/tower/tower.sls"}, {"theirs": "word"}, {"stack": "ROOT/stack/stack.cfg"}]


def reviewed(master, trace, reuse=True):
    opts = master.opts
    with tree.scratch() as space:
        compiler = Compiler(
            on_master.mount(opts, space, "base"), fleet.of_master(opts), reuse=reuse
        )
        results = workers.apart(lambda: [compiler.pillar(m, trace) for m in master.minions])
    assert [result.errors for result in results] == [[]] * len(results)
    return [result.pillar for result in results]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ext_pillar_first": True},
        {"pillar_merge_lists": True, "pillar_includes_override_sls": True},
        {"pillar_source_merging_strategy": "overwrite", "ext_pillar": SOURCES[::-1]},
    ],
    ids=lambda options: next(iter(options), "defaults"),
)
def test_each_minion_gets_what_salt_compiles(tmp_path, options):
    master = Master(
        tmp_path, FILES, **{"ext_pillar": SOURCES, "nodegroups": {"fronts": "web*"}, **options}
    )
    real = [master.served(minion) for minion in master.minions]
    assert [pillar["greeting"] for pillar in real] == ["hello web1", "hello db1", "hello web2"]
    assert reviewed(master, None) == reviewed(master, "keys") == real
    # With plain options, Salt 3008 too hides from external pillars what a template did to grains.
    plain = [compile_through_salt(master.opts, *minion) for minion in master.minions.items()]
    assert reviewed(master, "keys", reuse=False) == plain


@pytest.mark.parametrize("dialect", ["tower", "stack", "reclass"])
def test_a_generated_fleet_gets_what_salt_compiles(tmp_path, dialect):
    minions = generated.write_fleet(tmp_path, minions=4, dialects=[dialect])
    source = {dialect: generated.config(dialect, tmp_path)}
    master = Master(tmp_path, {}, minions, ext_pillar=[source])
    real = [master.served(minion) for minion in minions]
    assert all(len(pillar) > 10 for pillar in real)
    assert reviewed(master, "files") == real

    # Each value is blamed on a line that really sets it.
    report = master.explain(next(iter(minions)), "shared0")
    for leaf in report["below"]:
        *_, name = key = ("shared0", *leaf["key"].split(":"))
        line = (tmp_path / leaf["file"]).read_text().splitlines()[leaf["line"] - 1]
        assert leaf["value"] == pillar_values.dig(real[0], key)
        assert line.strip().startswith(f"{name}:")
        assert name != "timeout" or line.endswith(f" {leaf['value']}")


def test_no_question_writes_to_the_masters_cache(tmp_path):
    files = {
        "pillar/top.sls": "base: {'*': [a]}",
        "pillar/a.sls": """
            a: {{ salt.cp.get_file_str('salt://note') }}{{ salt.cp.list_master() | length }}
            """,
        "states/note": "text",
        "states/top.sls": "base: {'*': []}",
    }
    master = Master(tmp_path, files, pillar_cache=True, pillar_cache_backend="disk")

    def cache():
        found = (tmp_path / "master.d").rglob("*")
        return {path: path.read_bytes() for path in found if path.is_file()}

    before = cache()
    assert master.explain("web1", "a")["value"] == "text2"
    assert master.check()["errors"] == []
    assert master.diff("base", "base")["result"] == "same"
    assert cache() == before
