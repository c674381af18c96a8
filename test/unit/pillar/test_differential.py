"""Generated trees give what salt-tower and Salt's own stack give, key order included."""

import glob
import json
import random

import pytest
import salt.loader
import salt.utils.data
import yaml

from saltern.pillar import Request
from saltern.pillar.sources import files
from saltern.pillar.tower import matchers
from saltern.pillar.tracing import trace
from support import fleet, write_tree
from support.pillar import GRAINS, MINION, THEIRS, master_options

STRATEGIES = ["merge-last", "merge-first", "remove", "overwrite"]
TERMS = [
    *["*", "web*", "db?", "G@os:deb*", "G@os:debian", "G@roles:cache", "G@roles:db", "G@cpus:4"],
    *["G@disks:sda", "G@disks:sda:kind:ssd", "G@nope:x", "G@os", "G;@os;Debian", "G@*:ssd"],
    *["P@os:(De|Ub)", "I@a:1", "I@b:*", "I@l:x", "J@a:\\d", "L@a,web1.example.org", "L@web1"],
    *["E@web\\d", "E@eb", "S@192.0.2.0/24", "S@192.0.2.8", "N@webs", "N@listed", "N@both", "N@no"],
]


def value(chance, depth):
    kind = chance.random()
    if depth and kind < 0.45:
        return mapping(chance, depth - 1)
    if depth and kind < 0.75:
        items = [
            mapping(chance, 0) if chance.random() < 0.15 else chance.choice("xyz")
            for _ in range(chance.randrange(4))
        ]
        return [{"__": chance.choice(STRATEGIES)}, *items] if chance.random() < 0.4 else items
    return chance.choice([1, 2, "x", "", None, True, 1.5])


def mapping(chance, depth, marked=0.25):
    data = {"__": chance.choice(STRATEGIES)} if chance.random() < marked else {}
    return data | {key: value(chance, depth) for key in chance.sample("abcl", chance.randrange(4))}


def layer(chance, templates, **more):
    data = mapping(chance, 3, marked=0.15) | {"d": chance.randrange(3)} | more
    text = yaml.safe_dump(data, sort_keys=False, default_flow_style=chance.choice([False, None]))
    if text[0] != "{":
        text += "".join(chance.sample(templates, chance.choice([0, 0, 1, 2])))
    return text


def matcher(chance):
    terms = [chance.choice(TERMS) for _ in range(3)]
    shape = chance.choice(["{}"] * 4 + ["not {}", "{} and {}", "{} not {}", "( {} or {} ) and {}"])
    return shape.format(*terms)


def same(ours, theirs):
    assert json.dumps(ours, default=repr) == json.dumps(theirs, default=repr)


TOWER_TEMPLATES = [
    "t1: {{ pillar.get('a:b', 'none') | json }}\n",
    "t2: {{ tower.format('{d}-{a.b}-{who}', who=minion_id) | json }}\n",
    "{% for role in grains.roles %}\nt_{{ role }}: [{{ loop.index }}]\n{% endfor %}\n",
    "{% do tower.update({'l': ['u'], 'c': {'u': env}}) %}\n",
    "t3: !include {source: ../part.yml, context: {n: 3}}\n",
    "t4: !read ../note.txt\n",
    "t5: {{ render('note.txt') | json }}\n",
    "{% import_yaml 'shared.yml' as shared %}\nt6: {{ shared }}\n",
    "t7: |\n  {{ salt['test.echo']('hi') }}\n",
]


@pytest.mark.parametrize("seed", range(60))
def test_tower(seed, tmp_path, ours, theirs):
    chance = random.Random(seed)
    names = ["x/one", "x/two", "x/*", "y", "y/0", "y/{d}", "y/*.sls", "nothing", "?/one.sls"]
    tree = {
        "part.yml": "n: {{ n }}\nid: {{ minion_id }}\n",
        "note.txt": "#!text strip\n a {note} \n",
        "x/shared.yml": "s: [{{ minion_id }}]\n",
        "y/shared.yml": "s: 0644\n",
    }
    for name in ["x/one", "x/two", "y/init", "y/0", "y/1"]:
        includes = {"include": chance.sample(names, 2)} if chance.random() < 0.3 else {}
        tree[f"{name}.sls"] = layer(chance, TOWER_TEMPLATES, **includes)
    items = [
        {matcher(chance): [chance.choice(names), mapping(chance, 2)]}
        if chance.random() < 0.4
        else chance.choice(names)
        for _ in range(7)
    ]
    top = write_tree(tmp_path, tree | {"tower.sls": yaml.safe_dump({"base": items})}) / "tower.sls"
    # No layer has this key, since our `remove` reaches earlier pillars and the peer's does not.
    incoming = {} if "overwrite" in f"{items}{tree}" else {"earlier": {"k": [1]}}
    expected = theirs("tower", top, incoming=incoming)
    same(ours("tower", top, incoming=incoming), expected)
    with trace.tracing():
        same(ours("tower", top, incoming=incoming), expected)


STACK_TEMPLATES = [
    "t1: {{ __stack__.traverse(stack, 'a:b', 'none') | json }}\n",
    't2: "{{ undefined }}{{ pillar.l }}{{ pillarenv }}"\n',
    "{% for role in __grains__.roles %}\nt_{{ role }}: [{{ loop.index }}]\n{% endfor %}\n",
    "{% do stack.update({'l': ['u']}) %}\n",
    "{% import_yaml 'shared.txt' as shared %}\nt3: {{ shared }}\n",
    "{% from 'macros.txt' import seen %}{% do seen.append(1) %}\nt4: {{ seen | length }}\n",
    "t5: |\n  {{ __salt__['test.echo'](ymlpath) }}\n",
    "t6: |\n  the last line\n",
]


@pytest.mark.parametrize("seed", range(150))
def test_stack(seed, tmp_path, ours, theirs):
    chance = random.Random(seed)
    tree = {"shared.txt": "s: [{{ minion_id }}]\n", "macros.txt": "{% set seen = [] %}"}
    for name in ["x/one", "x/two", "y/0", "y/1", "y/.hidden"]:
        tree[f"{name}.yml"] = layer(chance, STACK_TEMPLATES)
    names = ["x/one.yml", "x/*", "*/*.yml", "y/{{ stack.d }}.yml", "y/2", "y/.h*", "x/[t]wo.yml"]
    for config in ("one.cfg", "two.cfg"):
        entries = chance.choices(names, k=3)
        as_list = "".join(f"- '{entry}'\n" for entry in entries)
        tree[config] = chance.choice([as_list, "# A comment\n\n" + "\n".join(entries)])
    configs = [write_tree(tmp_path, tree) / "one.cfg", tmp_path / "two.cfg"]
    incoming = {"l": ["earlier"], "a": {"earlier": 1}}
    expected = theirs("stack", *configs, incoming=incoming)
    same(ours("stack", *configs, incoming=incoming), expected)
    with trace.tracing():
        same(ours("stack", *configs, incoming=incoming), expected)


def test_matchers_agree_with_salt(tmp_path):
    pillar = {"a": 1, "b": {"c": 2}, "l": ["X", {"y": 1}]}
    nodegroups = {"webs": "web* or db*", "listed": ["a", MINION], "both": "N@webs and L@b"}
    opts = master_options(tmp_path, id=MINION, grains=GRAINS, pillar=pillar, nodegroups=nodegroups)
    compound = salt.loader.matchers(opts)["compound_match.match"]
    request, chance = Request(MINION, {}, opts, GRAINS), random.Random(1)
    words = [*TERMS, *["and", "or", "not", "(", ")"] * 4]
    soup = [" ".join(chance.choices(words, k=chance.randrange(1, 6))) for _ in range(500)]
    for target in [*TERMS, *soup, *(matcher(chance) for _ in range(500))]:
        assert bool(matchers.matches(target, request, pillar)) == bool(compound(target)), target


@pytest.mark.parametrize("dialect", ["tower", "stack"])
def test_the_benchmark_fleet(dialect, site):
    config = {dialect: fleet.config(dialect, site.root)}
    for minion, grains in fleet.write_fleet(site.root, 2, dialects=[dialect]).items():
        expected = site.compile(config, minion=minion, grains=grains, modules=THEIRS)
        assert expected["shared0"]["host"] == minion
        same(site.compile(config, minion=minion, grains=grains), expected)


def test_matchers_on_nested_data_agree_with_salt():
    chance, hits = random.Random(1), 0
    for _ in range(4000):
        data = mapping(chance, 3, marked=0)
        words = [*"abclabclxX01*?", "none", "true", "1.5", "[ab]", ".", "(", ""]
        pattern, engine = (
            ":".join(chance.choices(words, k=chance.randrange(2, 4))),
            chance.choice("IJ"),
        )
        expected = salt.utils.data.subdict_match(data, pattern, regex_match=engine == "J")
        assert matchers.matches(f"{engine}@{pattern}", None, data) == expected, (pattern, data)
        hits += expected
    assert hits > 50


def test_globs_agree_with_pythons(tmp_path):
    names = ["a", "ab", "a.b", ".a", "b", "a[", "d/a", "d/.b", "d-e/a", ".h/a", "é"]
    write_tree(tmp_path, dict.fromkeys(names, ""))
    (tmp_path / "link").symlink_to("d")
    chance = random.Random(1)
    pieces = [*"aabd.**?[/é", "[ab]", "[!a]", "*/"]
    for _ in range(1000):
        pattern = "".join(chance.choices(pieces, k=chance.randrange(1, 4))).lstrip("/")
        if ".." not in pattern and "//" not in pattern:
            expected = sorted(filter(files.is_file, glob.glob(f"{tmp_path}/{pattern}")))
            assert list(filter(files.is_file, files.glob(str(tmp_path), pattern))) == expected
