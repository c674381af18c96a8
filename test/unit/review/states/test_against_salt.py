"""What is rendered on the master is what Salt compiles and writes on the minion."""

import json
import os
import random
from pathlib import Path

import pytest
import salt.state

from saltern.review import on_master
from saltern.review.pillar_values import plain
from support import formulas
from support.platforms import Site
from support.review import Master

COMPILER = {
    "states/shapes/init.sls": """
        include: [.first, 'shapes.glob*', {base: shapes.other}]
        extend:
          lent:
            test.nop: [note: extended, require: [test: early]]
          by_name: {test.nop: [more: 1]}
        exclude: [id: dropped, sls: shapes.glob_gone]
        short: test.nop
        long:
          test: [nop, order: last, use: [test: lent], require_in: [test: borrower]]
        many:
          test.nop:
            - names: [one, two: [note: own], three]
            - watch: [lent]
            - onchanges_in: [sls: shapes.other]
        borrower: {test.nop: [order: -1, listen: [test: one], require: [sls: shapes.first]]}
    """,
    "states/shapes/first.sls": """
        include: [..formula00.folders]
        lent: {test.nop: [note: first, colour: blue]}
        early: {test.nop: [order: 1, prereq: [test: named]]}
        named: {test.nop: [name: by_name]}
        dropped: test.nop
    """,
    "states/shapes/glob_kept.sls": '#!json\n{"from_json": {"test.nop": [{"n": 1.5}]}}',
    "states/shapes/glob_gone.sls": "gone: test.nop",
    "states/shapes/other.sls": "#!yaml\nplain: {test.nop: [text: '{{ kept }}']}",
}
EXPRESSIONS = [
    *("[sls, tpldir, tpldot, tplfile, slspath, slsdotpath, sls_path, saltenv]", "grains.os"),
    *("pillar.app", "pillar.get('none', {}) | length", "'app' in pillar", "pillar.app.db | yaml"),
    *("dict(pillar.app.db, x=1)", "pillar.app.db == {'port': 5432}", "pillar.app.keys() | list"),
    *("pillar.app | dictsort", "grains.disk ~ ''", "pillar | traverse('app:list:0')", "opts.id"),
    *("opts.get('nothing', 1)", "opts['pillar']['app']['list']", "pillar.app.empty or 'none'"),
    *("salt['pillar.get']('app:db', {'host': 'a'}, merge=True)", "salt.pillar.get('app:no', 1)"),
    *("salt['pillar.item']('app:db', 'no')", "salt['pillar.keys']('app')"),
    *("salt['pillar.filter_by']({5432: 'pg'}, 'app:db:port')", "salt['grains.item']('os', 'no')"),
    *("salt['grains.has_value']('roles')", "salt['grains.get']('roles:0')"),
    *("salt['config.get']('app:db:port')", "salt['config.get']('os')"),
    *("salt['config.get']('app|no', 'd', delimiter='|')", "salt['config.option']('app')"),
    *("salt['config.get']('app', merge='recurse')", "salt['config.get']('os', omit_grains=True)"),
    *("salt['defaults.get']('library:size')", "salt['defaults.merge']({'a': 1}, pillar.app.db)"),
    *("salt['slsutil.merge'](pillar.app, {'list': [3]}, merge_lists=True)", "imported"),
    *("salt['slsutil.serialize']('json', pillar.app.db)", "salt['slsutil.boolstr'](1)"),
    *("salt['slsutil.renderer']('salt://library/data.jinja', size=3)", "macro(2)"),
    *("salt['slsutil.file_exists']('library/none')", "salt['slsutil.dir_exists']('library')"),
    *("salt['match.compound']('web* and I@app:db:port:5432')", "salt['match.glob']('db*')"),
    *("salt['match.grain']('os:Deb*')", "salt['match.filter_by']({'db*': 1, 'web*': 2})"),
    *("salt['cp.list_master'](prefix='library/tree')", "salt['cp.list_master_dirs'](prefix='lib')"),
    *("salt['cp.get_file_str']('salt://library/copied')", "salt['file.join']('/a', 'b')"),
    *("salt['hashutil.md5_digest']('a')", "'10.0.0.1' | is_ipv4", "'a' | sha256 | upper"),
]
TEMPLATES = {
    "pillar/app.sls": 'app: {db: {port: 5432}, list: [1, 2], empty: {}, key: "a\\nb"}',
    "states/library/defaults.yaml": "size: 7",
    "states/library/data.jinja": "size: {{ size }}",
    "states/library/macros.jinja": "{% macro macro(n) %}{{ grains.os * n }}{% endmacro %}",
    "states/library/copied": b"{{ as it is }}\r\n",
    "states/library/variables.jinja": "{{ name }} {{ source }} {{ mode }} {{ saltenv }}\n"
    "{{ own }} {{ given }} {{ extra }} {{ pillar.app.db }}\n{% include 'library/data.jinja' %}\n",
    "states/library/tree/a.conf": "{{ name }} {{ size }}",
    "states/library/tree/.hidden/b.conf": "b\n",
    "states/library/tree/skipped.txt": "",
    "states/library/init.sls": """
        {% from './macros.jinja' import macro %}
        {% import_yaml 'library/defaults.yaml' as imported %}
        {% do salt['log.debug']('nothing') %}
        {% set to = grains.target %}
        expressions: {test.nop: [values: {{ [EXPRESSIONS] | json }}]}
        {{ to }}/copied: {file.managed: [source: [salt://no, 'salt://library/copied?saltenv=base']]}
        {{ to }}/variables:
          file.managed:
            - source: salt://library/variables.jinja
            - template: jinja
            - mode: 644
            - defaults: {own: 1, given: 1, size: 0}
            - context: {given: 2}
            - extra: 3
        {{ to }}/list: {file.managed: [contents: [a, 1, "b\\r\\nc"]]}
        {{ to }}/bare: {file.managed: [contents: 'a', contents_newline: false]}
        {{ to }}/pillar: {file.managed: [contents_pillar: app:key]}
        {{ to }}/grains: {file.managed: [contents_grains: [os, os_family]]}
        {{ to }}/inline:
          file.managed:
            - template: jinja
            - contents: |{% raw %}
                {% for role in grains.roles %}
                  {{ role }}
                {% endfor %}{% endraw %}
        {{ to }}/yaml: {file.serialize: [dataset: {b: [1], a: {d: 1, c: é}}]}
        {{ to }}/json: {file.serialize: [dataset_pillar: app, serializer: json]}
        {{ to }}/tree:
          file.recurse:
            - source: salt://library/tree/
            - template: jinja
            - exclude_pat: '*.txt'
            - context: {size: 1}
    """.replace("EXPRESSIONS", ", ".join(EXPRESSIONS)),
}
TOPS = {
    "pillar/top.sls": "base: {'*': [everyone, app], 'G@roles:role1': [roles.role1]}",
    "states/top.sls": "base: {'*': [shapes, library, 'formula0?']}",
}


def sides(root, files):
    """A minion on plain Salt, and a master that knows its grains."""
    grains = {"roles": ["role1", "web"], "disk": {"size": 1}, "target": str(root / "written")}
    minion = Site(root, files, gate=False, grains=grains)
    return minion, Master(root, {}, {"web1": minion.grains})


def test_the_states_and_files_are_those_of_a_real_run(tmp_path):
    minion, master = sides(tmp_path, formulas.estate(2) | COMPILER | TEMPLATES | TOPS)
    report = on_master.render(master.opts, "web1", None, None, unmask=True)
    assert (report["errors"], report["warnings"], report["unknown"]) == ([], [], [])
    lows = plain(minion.call("state.show_lowstate"))
    values = (
        next(low["values"] for low in side if "values" in low) for side in (report["states"], lows)
    )
    assert [each for each in zip(EXPRESSIONS, *values, strict=True) if each[1] != each[2]] == []
    assert report["states"] == lows
    assert len({low["__id__"] for low in lows}) == 44
    (tmp_path / "written").mkdir()
    run = minion.apply("library,formula00,formula01")
    assert {name: state for name, state in run.items() if not state["result"]} == {}
    paths = (Path(at, name) for at, _, names in os.walk(tmp_path / "written") for name in names)
    assert report["files"] == {str(path): path.read_bytes().decode() for path in paths}
    assert len(report["files"]) == 25


def random_sls(pick):
    """A few states with requisites, some of which name nothing, form cycles or are malformed."""
    ids = ["a", "b", "c", "d"]

    def entry():
        target = pick.choice([*ids, *ids, *ids, "name_a", "name_b", "missing", "[ab]"])
        return pick.choice([target, {"test": target}, {"test": target}, {"test": target}])

    def arguments(name):
        hows = pick.sample(["require", "watch", "onchanges", "require_in", "onfail_any"], 1)
        found = [{"name": f"name_{name}"}, *({how: [entry()] for how in hows} for _ in hows)]
        slips = ["no colon", {"require": "a"}, {"names": "a"}, {"watch": [{"test.nop": "a"}]}]
        return found[: pick.choice([1, 1, 2])] + pick.sample(slips, pick.random() < 0.04)

    return json.dumps({name: {"test.nop": arguments(name)} for name in ids})


@pytest.mark.one_salt  # Before 3008, Salt finds these faults only as it runs the states.
def test_an_sls_has_errors_exactly_if_salt_refuses_it(tmp_path):
    pick = random.Random(1)
    names = [f"case{number:03}" for number in range(150)]
    files = {f"states/{name}.sls": random_sls(pick) for name in names}
    files["states/top.sls"] = "base: {'*': [{{ grains.id }}]}"
    minion = Site(tmp_path, files, gate=False)
    report = Master(tmp_path, {}, dict.fromkeys(names, minion.grains)).check()
    refused = set()
    with salt.state.HighState(minion.opts) as salts:
        salts.get_top = lambda **_: {}
        for name in names:
            salts.building_highstate.clear()
            salts.top_matches = lambda _, name=name: {"base": [name]}
            try:
                refused |= {name for each in salts.compile_low_chunks() if isinstance(each, str)}
            except AttributeError:  # Salt trips over some malformed requisites.
                refused.add(name)
    assert {name for error in report["errors"] for name in error["minions"]} == refused
    assert 30 < len(refused) < 120
