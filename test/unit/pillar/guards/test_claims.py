"""A minion's id, grains and `pillar=` stay text: they choose no file, tag, include or match."""

import copy
import io
import re

import pytest
import salt.loader
import salt.pillar
from hypothesis import example, given, settings
from hypothesis import strategies as st

from saltern.pillar import PillarError, Request
from saltern.pillar.stacks import stack
from saltern.pillar.tower import compiler
from saltern.runs import speed_ups
from support import write_tree
from support.pillar import master_options

SECRET = "hunter2"
HOSTS = {"hosts/db1.sls": f"password: {SECRET}", "roles/web.sls": "web: true"}
TAG, LINE = "!include hosts/db1.sls", "x\ninclude: [hosts/db1]"
SYNTAX = "would be read as syntax"


def dialect(root, name, grain=None, minion="web9", **options):
    """The data or the error of the engine alone, which is quick enough for thousands of claims."""
    grains = {"id": minion, "x": grain}
    functions = {"grains.get": grains.get, "test.echo": str}
    opts = {"saltern.references": True, "grains": grains, **options}
    engine, top = {"tower": (compiler, "tower.sls"), "stack": (stack, "stack.cfg")}[name]
    try:
        return engine.compile(Request(minion, {}, opts, grains, functions), [str(root / top)])
    except PillarError as error:
        return str(error)


def tower(root, files, grain=None, **arguments):
    write_tree(root, {"tower.sls": "base: [a]", **HOSTS, **files})
    return dialect(root, "tower", grain, **arguments)


def ordinary(site, files, grain=None, minion="web9", **options):
    tree = {"top.sls": "base: {'*': [a]}", **HOSTS, **files}
    write_tree(site.root / "roots", tree)
    return site.compile(minion=minion, grains={"id": minion, "x": grain}, **options)


@pytest.mark.one_salt
class TestPasting:
    @pytest.mark.parametrize(
        ("template", "grain"),
        [
            ("role: {{ grains['x'] }}", TAG),
            ("role: {{ grains.x }}", "!read hosts/db1.sls"),
            ("role: {{ grains.x }}", LINE),
            ("role: {{ grains.x }}", "{a: !include hosts/db1.sls }"),
            ("role: {{ salt['grains.get']('x') }}", TAG),
            ("role: {{ opts.grains.x }}", TAG),
            ("role: {{ grains.x | lower }}", TAG.upper()),
            ("role: {{ grains.x.split('|')[1] }}", f"a|{TAG}|b"),
            ("role: {{ grains.x[2:] ~ '' }}", f"ab{TAG}"),
            ("role: {{ grains.x | replace('_', ' ') }}", TAG.replace(" ", "_")),
            ("role: {{ '%s' % grains.x }}", TAG),
            ("role: {{ '{}'.format(grains.x) }}", TAG),
            ("role: {{ grains.x | map('lower') | join(' ') }}", TAG.upper().split()),
            ("{% macro m(v) %}{{ v }}{% endmacro %}role: {{ m(grains.x) | trim }}", TAG),
            ("{% set v %}{{ grains.x }}{% endset %}role: {{ v }}", TAG),
            ("role: [{% for v in grains.x %}{{ v }},{% endfor %}]", {f"{TAG} ": 1}),
            ('role: "{{ grains.x }}"', 'x"\ninclude: "hosts/db1'),
            ('role: "{{ grains.x }}"', "\\x24{password}"),
            ("role: [{{ grains.x }}]", f"a, {TAG} "),
            ("role: {{ grains.x }}", [f"\"', {TAG} ] #"]),
            ("role: {{ grains.x }}", [f"\xff, {TAG} , ".encode("latin-1")]),
            ("role: ['{{ grains.x | json }}']", f"', {TAG} , '"),
            ("role: 1 # {{ grains.x }}", "\ninclude: hosts/db1"),
            ("a: {{ grains.x[0] | json }}\nb: {{ grains.x[1] }}", ["a b", f'{TAG} # k: "a b"']),
            ("a: &hidden 1\nrole: {{ grains.x }}", "*hidden"),
            ("{% load_yaml as v %}a: {{ grains.x }}{% endload %}{{ v | yaml }}", LINE),
        ],
    )
    def test_a_grain_is_never_syntax(self, tmp_path, template, grain):
        error = tower(tmp_path, {"a.sls": template}, grain)
        assert re.match(rf"{tmp_path}/a\.sls:\d: .*{SYNTAX}.*json", str(error))

    def test_nor_after_a_rest_in_the_pillar(self, tmp_path):
        tree = {"tower.sls": "base: [a, b]", "a.sls": "a: {{ (grains.x ~ '.sls') | json }}"}
        error = tower(tmp_path, tree | {"b.sls": "#\nb: {{ pillar.a }}"}, "!include hosts/db1")
        assert re.search(f"b.sls:2: .*{SYNTAX}", error)

    @pytest.mark.parametrize(
        ("template", "grain", "value"),
        [
            ("v: {{ grains.x }}", "VMware, Inc.", "VMware, Inc."),
            ("v: {{ grains.x }}", "fe80::1", "fe80::1"),
            ("v: {{ grains.x }}", "C:\\Windows\\", "C:\\Windows\\"),
            ("v: {{ grains.x }}", "a line\n", "a line"),
            ("v: {{ grains.x }}", ["a, b", "it's", {"k": "#1"}], ["a, b", "it's", {"k": "#1"}]),
            ("v: '{{ grains.x }}'", "#1 SMP: [a]", "#1 SMP: [a]"),
            ("v: '{{ grains.x | json }}'", ["a, b"], '["a, b"]'),
            ("v: |\n  {{ grains.x | indent(2) }}\n", "a: 1\n!b", "a: 1\n!b\n"),
            ("v:\n  {{ grains.x | yaml(False) | indent(2) }}", {"a": TAG, "b": LINE}, None),
            ("v: [{{ grains.x | join(', ') }}]", ["a b", "c/d"], ["a b", "c/d"]),
            ("v: [{{ 'a, b' if grains.x.startswith('V') }}]", "VMware, Inc.", ["a", "b"]),
            ("v: {{ '[]' }}", "a, b", []),
            ("v: {{ grains.x | load_yaml | json }}", "[a, b]", ["a", "b"]),
            ("p: 1\nv: {{ grains.x | lower }}", "${P}", "${p}"),
        ],
    )
    def test_what_honest_grains_hold_is_pasted(self, tmp_path, template, grain, value):
        result = tower(tmp_path, {"a.sls": template}, grain)
        assert result["v"] == (grain if value is None else value), result

    @pytest.mark.parametrize(
        ("template", "grain", "cause"),
        [
            ("{{ grains.x | yaml }}", {"include": "hosts/db1"}, "supplies the key 'include'"),
            ("a: {{ grains.x | json }}", {"__": "overwrite"}, "supplies the merge marker"),
            ("#!jinja|jinja|yaml\na: {{ grains.x | json }}", "{{ opts }}", "rendered as jinja"),
            ("a: {{ grains.x | json }}", "-----BEGIN PGP MESSAGE-----", "holds ciphertext"),
            ("a: {{ salt['test.echo']('/a/' ~ grains.x) }}", "../b", "one of Salt's functions"),
            ("{% include grains.x %}", "hosts/db1.sls", "leaves its folder"),
        ],
    )
    def test_a_grain_directs_nothing(self, tmp_path, template, grain, cause):
        assert cause in tower(tmp_path, {"a.sls": template}, grain)

    def test_a_grain_is_no_field(self, tmp_path):
        tree = {"a.sls": "a: {{ tower.format('{n}-' ~ grains.x) | json }}"}
        tree["tower.sls"] = "base: [{'*': [{n: 1}]}, a]"
        assert tower(tmp_path, tree, "{n.x}{n}")["a"] == "1-{n.x}{n}"

    def test_grains_can_be_trusted(self, tmp_path):
        options = {"saltern.trusted_claims": ["grains"]}
        assert tower(tmp_path, {"a.sls": "v: {{ grains.x }}"}, "[a]", **options) == {"v": ["a"]}


@pytest.mark.one_salt
class TestNames:
    @pytest.mark.parametrize("name", ["minion_id", "minion_id | lower", "minion_id.split('-')[0]"])
    @pytest.mark.parametrize("minion", ["db1.sls", "db1.sls-a", "db?", "*", "{best}"])
    def test_an_id_finds_no_file_of_another(self, tmp_path, name, minion):
        top = f"base:\n  - web9: []\n  - 'E@.': [{{best: db1}}]\n  - hosts/{{{{ {name} }}}}"
        assert tower(tmp_path, {"tower.sls": top}, minion=minion) == {"best": "db1"}

    def test_a_host_file_may_have_no_extension(self, tmp_path):
        tree = {"tower.sls": "base: ['hosts/{{ minion_id }}']", "hosts/a.example.org": "v: 1"}
        assert tower(tmp_path, tree, minion="a.example.org") == {"v": 1}

    @pytest.mark.parametrize(
        ("item", "claim", "cause"),
        [
            ("- backup: ['hosts/*']\n  - hosts/{{ minion_id }}", "*", "also has for other"),
            ("- db1: [hosts/db1.sls]\n  - hosts/{{ minion_id }}", "db1.sls", "also has for other"),
            ("- hosts/{{ minion_id }}.sls", "db1.sls #", SYNTAX),
            ("- hosts/{{ minion_id }}", "db1 ", "must not start or end"),
            ("- E@db1$: [hosts/db1]", "db1\n", "control character"),
            ("- {{ grains.x }}", "hosts/db1", "leaves its folder"),
            ("- {{ grains.x }}", {"*": ["hosts/db1"]}, "a grain that is a mapping"),
            ("- roles/{{ grains.x }}", "a or *: [hosts/db1]", SYNTAX),
            ("- '{{ grains.x }}-admin': [hosts/db1]", "* or a", "adds an alternative"),
            ("- web9: [{x: {{ grains.x | json }} }, 'roles/{x}']", "../hosts/db1", "leaves its"),
        ],
    )
    def test_a_claim_in_the_top_file(self, tmp_path, item, claim, cause):
        minion = "web9" if "grains" in item else claim
        assert cause in tower(tmp_path, {"tower.sls": f"base:\n  {item}"}, claim, minion=minion)

    @pytest.mark.parametrize("entry", ["roles/{{ grains.x }}", "./{{ grains.x }}"])
    def test_a_grain_may_go_deeper_in_a_folder_that_is_named(self, tmp_path, entry):
        tree = {"tower.sls": f"base: ['{entry}']", "roles/a/b.sls": "v: 1", "a/b.sls": "v: 1"}
        assert tower(tmp_path, tree, "a/b") == {"v": 1}

    def test_python_gets_no_wildcard_either(self, tmp_path):
        code = "#!py\ndef run():\n    tower.load('hosts/' + minion_id, context['basedir'])"
        assert tower(tmp_path, {"a.sls": code}, minion="*") == {}

    def test_an_id_reads_only_its_own_inventory(self, tmp_path):
        tree = {
            "tower.sls": f"base: [{{'*': [{{inventory: {{db1: {{s: {{k: {SECRET}}}}}}}}}]}}, a]"
        }
        tree["a.sls"] = "k: {{ inventory.get('k', require=False, default=0) }}"
        options = {"salt_tower.enable_inventory": True}
        assert tower(tmp_path, tree, minion="db1:s", **options) == {"k": 0}


class TestOrdinaryPillar:
    @pytest.mark.parametrize(
        ("files", "claim", "cause"),
        [
            ({"a.sls": "#\nrole: {{ grains.x | lower }}"}, LINE.upper(), f"a.sls:2: .*{SYNTAX}"),
            ({"a.sls": "#!jinja|yamlet\nrole: {{ grains.x }}"}, TAG, SYNTAX),
            ({"a.sls": "include: ['hosts.{{ grains.id }}']"}, "db?", "puts a wildcard"),
            ({"top.sls": "base: {'*': ['hosts.{{ grains.id }}']}"}, "*", "puts a wildcard"),
            ({"top.sls": "base: {'*': ['hosts.{{ grains.id }}']}"}, "db1.init", "a shorter id"),
            ({"top.sls": "base:\n  '*':\n    - {{ grains.x }}"}, "a\n    - hosts.db1", SYNTAX),
            ({"a.sls": "{% include './roles/' ~ grains.x %}"}, "../hosts/db1.sls", "leaves its"),
        ],
    )
    def test_a_claim_stays_text(self, site, files, claim, cause):
        minion = claim if "grains.id" in str(files) else "web9"
        pillar = ordinary(site, files, claim, minion)
        assert re.search(cause, str(pillar["_errors"]))
        assert SECRET not in str(pillar)

    def test_honest_grains_are_pasted(self, site):
        files = {"a.sls": "a: {{ grains.x[0] }}\nb: {{ grains.x }}\nc: {{ grains.x | yaml }}"}
        grain = ["VMware, Inc.", "::1"]
        assert ordinary(site, files, grain) == {"a": grain[0], "b": grain, "c": grain}

    def test_a_template_that_a_state_has_compiled_is_guarded_all_the_same(self, site):
        text, opts = "shared_with_states: {{ grains.x }}\n", master_options(site.root)
        speed_ups.install(opts)
        render = salt.loader.render(opts | {"grains": {"x": 1}, "file_client": "local"}, {})
        assert render["jinja"](io.StringIO(text), "base", "").read() == "shared_with_states: 1\n"
        assert SYNTAX in str(ordinary(site, {"a.sls": text}, LINE)["_errors"])

    def test_a_claim_is_followed_into_a_dialect(self, site):
        site.write({"tower.sls": "base: [b]", "b.sls": "b: {{ pillar.a }}", **HOSTS})
        site.roots("a: {{ grains.x | lower | json }}")
        assert SYNTAX in site.compile(site.tower, grains={"x": TAG.upper()})["_errors"][0]


class TestPillarOverride:
    @pytest.fixture
    def compile_with(self, site):
        site.roots("role: web").write({"secret": f"password: {SECRET}", "db.cfg": "secret"})
        site.write({"tower.sls": "base: [{'I@role:db': [secret]}, {'I@role:web': [{web: 1}]}]"})
        selectors = {"stack": {"pillar:role": {"db": str(site.root / "db.cfg")}}}

        def run(override, **options):
            opts = master_options(site.root, ext_pillar=[site.tower, selectors], **options)
            given = copy.deepcopy(override)
            return salt.pillar.Pillar(opts, {}, "m", "base", pillar_override=given).compile_pillar()

        return run

    @pytest.mark.parametrize("first", [False, True])
    def test_it_matches_nothing_and_still_wins(self, compile_with, first):
        own = {} if first else {"web": 1}
        assert compile_with({"role": "db"}, ext_pillar_first=first) == {"role": "db", **own}

    @pytest.mark.parametrize(
        "options", [{"saltern.trusted_claims": ["pillar"]}, {"__role": "minion"}]
    )
    def test_it_counts_where_it_is_trusted_or_there_is_no_master(self, compile_with, options):
        assert compile_with({"role": "db"}, **options)["password"] == SECRET

    def test_a_master_without_the_guard_refuses_it(self, compile_with, monkeypatch):
        compile_with({})
        stock = salt.pillar.Pillar.compile_pillar.__wrapped__
        monkeypatch.setattr(salt.pillar.Pillar, "compile_pillar", stock)
        pillar = compile_with({"role": "db"})
        assert "cannot be kept out" in pillar["_errors"][0]
        assert SECRET not in str(pillar)


# The habits of real trees. In each, db1 alone is meant to get the secret.
HABITS = [
    "role: {{ X }}",
    "role: {{ X | string | lower | trim }}",
    "role: '{{ X }}'",
    'role: "{{ X }}"',
    "role: [a, {{ X }}]",
    "role: {k: {{ X }} }",
    "role: |\n  {{ X }}",
    "role:\n  - a-{{ (X | string).split('|')[-1] }}",
    "role: {{ X | json }}\n# {{ X }}",
    "include: roles/{{ X }}",
    "include: ['hosts/{{ ID }}']",
    "role: !include hosts/{{ ID }}",
    "role: {{ X | json }}\ninclude: roles/{role}",
    "{% include 'roles/' ~ X ignore missing %}",
]
ENTRIES = ["hosts/{{ ID }}", "hosts/{{ ID }}.sls", "roles/{{ X }}", "roles/{{ X }}.sls"]
ATTACKS = ["!include ", "!read ", "include: ", "hosts/db1.sls", "hosts/db1", "../hosts/db1.sls"]
ATTACKS += ["db1", ".sls", "../", "\n", "\n  - ", "\ninclude: [hosts/db1]", " or *: [hosts/db1]"]
ATTACKS += [*"*?[]{}'\"\\,#&|:-/. ", ", ", " #", "\r", "\x85", "\u2028", "\\x2e", "${a}", "{a}"]
TEXTS = st.lists(st.sampled_from(ATTACKS), min_size=1, max_size=5).map("".join)
GRAINS = TEXTS | st.lists(TEXTS, max_size=2) | st.dictionaries(TEXTS, TEXTS, max_size=1)
# Salt refuses the slashes itself.
IDS = TEXTS.map(lambda text: re.sub(r"[/\\]", "", text)).filter(
    lambda text: text not in ("", "db1")
)


def spelled(template, grains="grains"):
    return template.replace("X", f"{grains}.x").replace("ID", f"{grains}.id")


@pytest.mark.one_salt
def test_no_claim_obtains_anothers_secret(tmp_path):
    trees = [("tower", {"tower.sls": "base: [a]", "a.sls": spelled(text)}) for text in HABITS]
    for entry in ENTRIES:
        for item in (entry, f"'{entry}'", f'"{entry}"', f"'*': [ {entry} ]"):
            trees.append(("tower", {"tower.sls": f"base:\n  - {spelled(item)}"}))
        for item in (entry, f"- {entry}"):
            trees.append(("stack", {"stack.cfg": spelled(item, "__grains__")}))
    roots = [(n, write_tree(tmp_path / str(i), HOSTS | t)) for i, (n, t) in enumerate(trees)]
    assert sum(SECRET in str(dialect(root, n, "web", "db1")) for n, root in roots) == 11

    @given(GRAINS, IDS)
    @example(TAG, "db1.sls")
    @example(LINE, "db1.sls #")
    @example("../hosts/db1", "*")
    @settings(max_examples=150)
    def check(grain, minion):
        for name, root in roots:
            assert SECRET not in str(dialect(root, name, grain, "web9")), root
            assert SECRET not in str(dialect(root, name, "web", minion)), root

    check()


@pytest.mark.one_salt
@pytest.mark.parametrize("name", ["tower", "stack"])
def test_any_grain_comes_whole_through_json_and_else_whole_or_not_at_all(tmp_path, name):
    value = spelled("{{ X }}", "grains" if name == "tower" else "__grains__")
    for folder, text in {"json": value.replace(" }}", " | json }}"), "bare": value}.items():
        data = f"a: 1\nl: [b, 'c']\nv: {text}\n"
        write_tree(tmp_path / folder, {"tower.sls": "base: [d]", "stack.cfg": "d", "d": data})

    @given(GRAINS)
    @settings(max_examples=300)
    def check(grain):
        # Salt's filter leaves these two line breaks as they are, and YAML folds them.
        if not re.search("\\\\x85|\\\\u2028", repr(grain)):
            assert dialect(tmp_path / "json", name, grain) == {"a": 1, "l": ["b", "c"], "v": grain}
        bare = dialect(tmp_path / "bare", name, grain)
        if isinstance(bare, dict) and isinstance(grain, str):
            assert str(bare.pop("v") or "").split() == grain.split()
            assert bare == {"a": 1, "l": ["b", "c"]}

    check()


def test_no_claim_obtains_anothers_secret_from_ordinary_pillar(site):
    files = {f"h{n}.sls": spelled(text) for n, text in enumerate(HABITS[:9])}
    files["top.sls"] = spelled("base:\n  '*':\n    - h?\n    - hosts.{{ ID }}")
    assert ordinary(site, files, "web", "db1")["password"] == SECRET

    @given(GRAINS, IDS | st.just("web9"))
    @example(LINE.replace("/", "."), "web9")
    @settings(max_examples=25)
    def check(grain, minion):
        assert SECRET not in str(site.compile(minion=minion, grains={"id": minion, "x": grain}))

    check()
