"""Tower's features that generated trees do not reach, and where it departs from salt-tower."""

import pytest
import salt.loader
import salt.template

from saltern.pillar import PillarError
from support import write_tree
from support.pillar import GRAINS, THEIRS, Loaded, master_options

LIKE_THE_PEER = {
    "python's names": {
        "a.sls": """
            #!py
            def run():
                __pillar__.get("x")
                return {"v": [minion_id, grains["os"], __grains__["os"], salt["test.echo"]("e"),
                    context["env"], context["basedir"], context["tmpldir"], "basedir" in globals(),
                    context["render"]("t", {"n": 1}), __env__, opts["cachedir"][-5:]]}
        """,
        "t": "#!jinja|text\n{{ n }} {{ tmplpath }}",
    },
    "jinja's names": {
        "a.sls": """
            v: {{ [saltenv, sls, tplfile, tpldir, slspath, tmplpath, pillar.env, opts.id] | json }}
            w: {{ salt.test.echo('a,b') | regex_replace(',', '-') }}
            x: {{ [1] is list }}{% for n in [1, 2] %}{% break %}{% endfor %}
        """
    },
    "the api": {
        "tower.sls": "base: [{'*': [{l: [{k: 1}], m: {80: x}, n: 7}]}, a]",
        "a.sls": """
            get: {{ [tower.get('l:0:k'), tower.get('m:80'), tower.get('m.x', 2, delimiter='.')] }}
            merged: {{ tower.merge({'a': [1]}, {'a': [2]}, {'a': [3]}, strategy='merge-first') }}
            list: {{ tower.merge([1, 2], [{'__': 'remove'}, 1]) }}
            found: {{ tower.lookup('t*', basedir) }}
            {% do tower.update({'m': {'y': 1}}, merge=False) %}
            {% do tower.update({'n': 8}, strategy='merge-first') %}
            {% do tower.load('b', basedir) %}
        """,
        "b.sls": "b: {{ tower.m }}",
    },
    "format": {
        "tower.sls": "base: [{'*': [{n: 7, s: '{n}', z: null, l: [a]}]}, a]",
        "a.sls": """
            #!py
            def run():
                return tower.format({"{n}": ["{n:03d}", "{s}", "{z}{no}", "{{n}}", "{n} {",
                    "{l.0!r}",
                    "{n:>{w}}", "${n}", "{n} ${A:-b}", "{n} {no:d}", "{l[0]}", b"{n}", 1]}, w=4)
        """,
    },
    "includes": {
        "tower.sls": "base: [!optional d/a, d/a]",
        "d/a.sls": "include: [./b, ../c, d/a, 'd/{k}']\nl: [a]",
        "d/b.sls": "l: [b]\nk: e",
        "d/e/init.sls": "l: [e]",
        "c.sls": "l: [c]",
    },
    "other renderers": {
        "tower.sls": "base: [a, b, c, d]",
        "a.sls": '#!jinja|yaml\na: {{ "{}" }}',
        "b.sls": "b: !include {source: b.json, default: jinja|json}",
        "b.json": '{"id": "{{ minion_id }}"}',
        "c.sls": "#!yaml_jinja\nc: {{ 1 }}",
        "d.sls": "#!/bin/false\nd: !include {source: b.json, default: jinja}",
    },
    "filter": {
        "tower.sls": "base: [{'*': [{p: {q: abc}}]}, 'f*']",
        "f1": "#!yaml|filter\nweb*: {one: 1}\n'*': {one: 2}",
        "f2": "#!yaml | filter pillar=p:q key=a:b\na*: 2",
        "f3": "#!yaml|filter grain=no default='a b' key=c\na b: 3",
        "f4": "#!yaml|filter grain=os key=d\nother: 4",
        "f5": "#!yaml|filter grain=no key=e\n'*': 5",
    },
    "a header": {"a.sls": '#jinja2: {"variable_start_string": "<<"}\na: << 1 }} {{'},
    "no such environment": {"tower.sls": "other: [a]", "a.sls": "a: 1"},
}


@pytest.mark.parametrize("name", LIKE_THE_PEER)
def test_like_the_peer(tower, theirs, tmp_path, name):
    result = tower(LIKE_THE_PEER[name])
    assert result == theirs("tower", tmp_path / "tower.sls")
    assert result or name == "no such environment"


WITH_OPTIONS = [
    (
        {"salt_tower.include_directory_mode": "all-sls"},
        {"a/2.sls": "l: [2]", "a/init.sls": "l: [i]", "a/x.txt": "l: [x]", "a/b/c.sls": "l: [c]"},
    ),
    (
        {"salt_tower.enable_inventory": True},
        {
            "tower.sls": "base: [{'*': [{inventory: {web1.example.org: {a: 1}, db: {a: 2}}}]}, a]",
            "a.sls": "l: {{ [inventory.get('a'), inventory.get('a', 'db'),"
            " inventory.get('b', require=False, default=3)] }}",
        },
    ),
    (
        {"salt_tower.unstable_enable_saltenv": True},
        {"a.sls": "{% import_yaml 'lib/x' as x %}l: {{ x }}", "roots/lib/x": "[{{ saltenv }}]"},
    ),
    ({"jinja_env": {"line_statement_prefix": "%"}}, {"a.sls": "% if true\nl: 1\n% endif\n"}),
    ({"allow_undefined": True}, {"a.sls": "l: x{{ nothing }}"}),
    ({"pillarenv": "dev"}, {"tower.sls": "base: []\ndev: [a]", "a.sls": "l: {{ env }}"}),
]


@pytest.mark.parametrize(("options", "tree"), WITH_OPTIONS)
def test_options_like_the_peer(tower, tmp_path, options, tree):
    result = tower(tree, options=options)
    assert list(result) == ["l"]
    assert result == Loaded(tmp_path, THEIRS, **options)("tower", tmp_path / "tower.sls")


def test_raise_on_missing_files(tower):
    options = {"salt_tower.raise_on_missing_files": True}
    assert tower({"tower.sls": "base:\n  - !optional no"}, options=options) == {}
    with pytest.raises(FileNotFoundError, match=r"tower.sls:2: File not found: none/\*"):
        tower({"tower.sls": "base:\n  - none/*"}, options=options)


@pytest.mark.parametrize(
    ("tree", "kind", "message"),
    [
        ({"tower.sls": "base:\n  - db*: a"}, PillarError, "sls:2: the entries of a matcher must"),
        ({"tower.sls": "base:\n  - 1"}, PillarError, "sls:2: an entry must be a path"),
        (
            {"tower.sls": "base:\n  - E@(: [a]"},
            PillarError,
            "sls:2: the matcher 'E@\\(' is invalid",
        ),
        ({"a.sls": "include: [{a: b}]"}, PillarError, "sls:1: an include must be a path"),
        ({"a.sls": "a: !optional b"}, PillarError, "sls:1: !optional belongs in the top file"),
        ({"a.sls": "a: !include gone"}, ValueError, "sls:1: .*gone does not exist"),
        ({"a.sls": "a: !read gone"}, ValueError, "sls:1: .*gone does not exist"),
        ({"a.sls": "a: !read [b]"}, PillarError, "sls:1: .*needs a path"),
        ({"a.sls": "a: {{ render('gone') }}"}, FileNotFoundError, "sls:1: .*gone does not exist"),
        ({"a.sls": "{{ raise('no \"site\"') }}"}, PillarError, 'sls:1: .*no "site"'),
        ({"a.sls": "{{ tower.merge({}, []) }}"}, PillarError, "TypeError: cannot merge"),
        ({"a.sls": "#!yaml|gpgg\na: 1"}, PillarError, "sls:1: the renderer 'gpgg' is not"),
        ({"a.sls": "#!yaml|filter gran=os\na: 1"}, PillarError, "Unknown option 'gran'"),
        ({"a.sls": "#!yaml|filter key=\na: 1"}, PillarError, "needs a value"),
        ({"a.sls": "#!py\n"}, PillarError, "must define run"),
    ],
)
def test_errors(tower, tree, kind, message):
    with pytest.raises(kind, match=message):
        tower(tree)


def test_a_file_loads_once_by_any_path(tower):
    assert tower({"tower.sls": "base: [a, d/../a]", "a.sls": "l: [1]", "d/x": ""}) == {"l": [1]}


def test_all_sls_falls_back_on_the_file(tower):
    options = {"salt_tower.include_directory_mode": "all-sls"}
    assert tower({"a/notes": "", "a.sls": "a: 1"}, options=options) == {"a": 1}


@pytest.mark.parametrize("text", ["${HOME:5}", "{}", "{miss:.2}", '{"a": 1}', "{a:b}"])
def test_format_does_no_damage(tower, text):
    source = f"#!py\ndef run():\n    return {{'v': tower.format({text!r})}}"
    assert tower({"a.sls": source}, incoming={"a": {"k": 1}})["v"] == text


def test_format_cannot_fill_the_memory(tower):
    source = "#!py\ndef run():\n    return {'v': tower.format('{a:>999999}' * 20000)}"
    with pytest.raises(PillarError, match=r"a\.sls:3: .* over 16 MiB"):
        tower({"a.sls": source}, incoming={"a": 1})


def test_merging_leaves_the_callers_objects_alone(tower):
    source = """
        {% set layer = {'l': [{'__': 'overwrite'}, 2]} %}
        {% do tower.update(layer) %}{% do tower.merge({'l': []}, layer) %}
        items: {{ layer.l | length }}
    """
    assert tower({"a.sls": source}, incoming={"l": [1]}) == {"l": [2], "items": 2}


@pytest.mark.parametrize(("value", "entry"), [(0, 1), (False, 2), (80, 3), ("a=b", 4)])
def test_filter_matches_any_scalar(tower, value, entry):
    source = "#!yaml|filter pillar=p key=k default=a=b\n{0: 1, 'False': 2, 80: 3, a=b: 4}"
    assert tower({"a.sls": source}, incoming={} if entry == 4 else {"p": value})["k"] == entry


def test_the_renderers_outside_tower(tmp_path):
    tree = {
        "main": "#!jinja|yamlet\na: !include {source: d/a, context: {n: 1}}\nr: !read d/text",
        "d/a": "n: {{ n }}\ntext: !include text\nchoice: !include choice",
        "d/text": "#!text strip key=k\n hi \n",
        "d/choice": "#!yaml|filter grain=os\nDeb*: yes",
        "circle": "#!yamlet\na: !include circle",
        "missing": "#!yamlet\na: !include gone",
    }
    write_tree(tmp_path, tree)
    renderers = salt.loader.render(master_options(tmp_path, grains=GRAINS), {})

    def render(name):
        return salt.template.compile_template(str(tmp_path / name), renderers, "yaml", None, None)

    included = {"n": 1, "text": {"k": "hi"}, "choice": True}
    assert render("main") == {"a": included, "r": tree["d/text"].encode()}
    with pytest.raises(PillarError, match="circular"):
        render("circle")
    with pytest.raises(ValueError, match="gone does not exist"):
        render("missing")
