"""Faults name their place and quote no data; limits hold; a minion cannot steer a path."""

import codecs
import pickle

import pytest
from salt.exceptions import SaltRenderError

from saltern.pillar import PillarError
from saltern.pillar.sources import limits
from support import write_tree

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("x: [hunter2", "invalid YAML"),
        ("x: 'hunter2", "invalid YAML"),
        ("\ty: hunter2", "not with a tab"),
        ("x:\u00a0hunter2", "no-break space"),
        ("x: a: hunter2", "mapping values are not allowed"),
        ("x: *hunter2", "undefined alias"),
        ("x: !hunter2", "constructor"),
        ("x: @hunter2", "cannot start any token"),
        ("[hunter2]: x", "a list as a key"),
        ("x: hunter2\x01", "control character"),
        ("password: hunter2", "the key on this line stands twice"),
        ("x: {hunter2: 1, hunter2: 2}", "stands twice"),
        ("x: {{ {}['hunter2'].y }}", "'dict object' has no attribute (not shown)"),
        ("{% set p = 'hunter2' %}x: {{ pillar[p].y }}", "has no attribute (not shown)"),
        ("""x: {{ {}["it's \\"hunter2"].y }}""", "has no attribute (not shown)"),
        ("x: {{ {}.pop('hunter2') }}", "KeyError: (not shown)"),
        ("x: {{ range(**{'hunter2': 1}) }}", "TypeError"),
        ("x: {{ pillar['site'].y }}", "has no attribute 'site'"),
        ("x: {{ pillar.site.y }}", "has no attribute 'site'"),
        ("x: a{{b hunter2", "invalid Jinja"),
        ("x: a{%hunter2 %}", "invalid Jinja"),
        ("x: {{ nothing.here }} hunter2", "'nothing' is undefined"),
        ("x: {{ 1 | nofilter }}", "nofilter"),
        ("x: {{ 1 / 0 }} hunter2", "ZeroDivisionError"),
        ("x: {{ ['a'].index('hunter2') }}", "ValueError"),
        ("x: {{ 'a: [hunter2' | load_yaml }}", "invalid YAML"),
        ("x: {{ 'hunter2' | load_json }}", "Unable to load json from (not shown"),
        ("x: {{ 'hunter2' | strftime }}", "Unable to parse (not shown"),
        ("{% import 'gone' as gone %}", "no template 'gone'"),
        ("users: {__: merge_lsat, bob: hunter2}", "for users; the valid names are merge-last, "),
        ("users: [{__: [hunter2]}]", "unknown merge strategy"),
    ],
)
def test_a_fault_has_its_file_and_line_and_no_data(either, tmp_path, fault, cause):
    loop = "{% for n in range(4) %}\nk{{ n }}: 1\n{% endfor %}\n"
    with pytest.raises(SaltRenderError) as error:
        either({"a.sls": f"password: {SECRET}\n{loop}{fault}\n"})
    assert str(error.value).startswith(f"{tmp_path}/a.sls:5: ")
    assert cause in str(error.value)
    assert SECRET not in str(error.value)
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)


@pytest.mark.parametrize("fault", ["{{ 1 / 0 }}", "{{ 1 +"])
def test_a_fault_in_an_imported_template_is_placed_there(either, fault):
    macro = "{% macro m() %}\n" + fault + "\n{% endmacro %}"
    with pytest.raises(PillarError, match=r"/lib:[23]: "):
        either({"a.sls": "\na: 1\n{% from 'lib' import m %}b: {{ m() }}", "lib": macro})


@pytest.mark.parametrize(
    "body",
    ["float('hunter2')", "'hunter2' +", "tower.get('hun' 'ter2', require=True)", "{}['hunter2']"],
)
def test_a_fault_in_python(tower, body):
    with pytest.raises(PillarError, match=r"a\.sls:3: ") as error:
        tower({"a.sls": f"#!py\ndef run():\n    return {body}\n"})
    assert SECRET not in str(error.value)


@pytest.mark.parametrize("dialect", ["tower", "stack"])
def test_the_minion_gets_errors_and_none_of_the_data(site, dialect, caplog):
    site.write({"tower.sls": "base: [absent, a, b]", "stack.cfg": "absent\na.sls\nb.sls"})
    site.write({"a.sls": "a: 1", "b.sls": f"password: {SECRET}\na: [\n"})
    pillar = site.compile(getattr(site, dialect))
    assert list(pillar) == ["_errors"]
    assert "b.sls:2: invalid YAML" in pillar["_errors"][0]
    assert SECRET not in f"{pillar}{caplog.text}"


@pytest.mark.parametrize("dialect", ["tower", "stack"])
def test_a_missing_config_is_an_error(ours, tmp_path, dialect):
    with pytest.raises(PillarError, match=r"gone: .* does not exist"):
        ours(dialect, tmp_path / "gone")


CLEAN = "a: é\ntext: |\n  one\n  two\nlist:\n  - {{ 1 + 1 }}\n"


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.rstrip().encode(),
        codecs.BOM_UTF8 + f"#!jinja|yaml\n---\n{CLEAN}...\n".replace("\n", "\r\n").encode(),
    ],
)
def test_files_as_people_save_them(either, saved):
    blanks = {"b.sls": b"", "c.sls": "# Only a comment", "d.sls": "---\n", "e.sls": b" \r\n"}
    assert either({"a.sls": saved, **blanks}) == {"a": "é", "text": "one\ntwo\n", "list": [2]}


def test_a_file_that_is_not_text(either):
    with pytest.raises(PillarError, match=r"a\.sls:2: the file is not UTF-8"):
        either({"a.sls": b"a: 1\nb: \xe9\n"})


def test_a_file_without_a_mapping_is_skipped(either, caplog):
    assert either({"a.sls": "Some notes.", "b.sls": "- x", "c.sls": "c: 1"}) == {"c": 1}
    assert "a.sls is skipped" in caplog.text


def alias_bomb(first, levels):
    rest = (f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]\n" for n in range(levels))
    return f"k0: &k0 {first}\n" + "".join(rest)


TOO_MUCH = {
    "larger than 16 MiB": lambda: b"#" * (limits.FILE_SIZE + 1),
    "deeper than 100": lambda: "a: " + "[" * 150 + "]" * 150,
    "(deeper|depth)": lambda: "a: " + "[" * 200_000,
    "nested deeper": lambda: "".join(f"{' ' * n}a:\n" for n in range(101)),
    "nested deeper than": lambda: (
        "k0: &k0 []\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}]\n" for n in range(120))
    ),
    "expands to more": lambda: alias_bomb("x", 12),
    "expands to more than": lambda: alias_bomb("x" * 100_000, 4),
    "inside its own anchor": lambda: "a: &a [*a]",
    "renders to more": lambda: "{% for n in range(99999) %}{{ 'x' * 99999 }}{% endfor %}",
    "without end": lambda: "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
}


@pytest.mark.parametrize("cause", TOO_MUCH)
def test_limits(either, cause):
    with pytest.raises(PillarError, match=rf"a\.sls.*{cause}"):
        either({"a.sls": TOO_MUCH[cause]()})


def test_limits_on_includes(tower, monkeypatch):
    chain = {f"{n}.sls": f"include: '{n + 1}'" for n in range(60)}
    with pytest.raises(PillarError, match="includes are over 50 deep"):
        tower({"a.sls": "include: '0'", **chain})
    with pytest.raises(PillarError, match="in a circle"):
        tower({"a.sls": "a: !include a.sls"})
    doubling = {f"{n}.sls": f"[!include {n + 1}.sls, !include {n + 1}.sls]" for n in range(40)}
    monkeypatch.setattr(limits, "FILES", 200)
    with pytest.raises(PillarError, match="more than 200 files"):
        tower({"a.sls": "a: !include 0.sls", **doubling, "40.sls": "x"})


def test_aliases_do_not_multiply_an_included_file(tower):
    with pytest.raises(PillarError, match=r"a\.sls.*expands to more"):
        tower({"a.sls": alias_bomb("!include big", 5), "big": alias_bomb("x", 4)})


@pytest.fixture
def steer(tmp_path, ours):
    """Compile a tree with one entry, in which ID is the minion's id."""
    secret = f"secret: {SECRET}"
    files = {"secret.sls": secret, "shared/a.sls": "shared: 1", "tree/hosts/db.sls": secret}

    def compile_entry(dialect, entry, minion, data=""):
        entry = entry.replace("ID", "{{ minion_id }}").replace("ROOT", str(tmp_path))
        top = f"base:\n  - '{entry}'\n" if dialect == "tower" else entry
        write_tree(tmp_path, {**files, "tree/top": top, "tree/data": data})
        return ours(dialect, tmp_path / "tree/top", minion=minion.replace("ROOT", str(tmp_path)))

    return compile_entry


@pytest.mark.parametrize("dialect", ["tower", "stack"])
class TestPaths:
    @pytest.mark.parametrize(
        ("entry", "minion"),
        [
            ("hosts/ID.sls", "../../secret"),
            ("ID.sls", "ROOT/secret"),
            ("ID/secret.sls", ".."),
            ("../shared/ID.sls", "../secret"),
            ("ROOT/shared/ID.sls", "../secret"),
            ("hosts/ID.sls", "../hosts/db"),
            ("hosts/{{ minion_id | lower }}.sls", "../../SECRET"),
        ],
    )
    def test_a_minion_cannot_climb(self, steer, dialect, entry, minion):
        with pytest.raises(PillarError, match=r"top:\d: the computed path leaves"):
            steer(dialect, entry, minion)

    @pytest.mark.parametrize("entry", ["../shared/ID.sls", "ROOT/shared/ID.sls", "../shared/*"])
    def test_the_author_can(self, steer, dialect, entry):
        assert steer(dialect, entry, "a") == {"shared": 1}

    @pytest.mark.parametrize("minion", ["*", "d?", "[d]b", "x" * 5000])
    def test_an_id_is_no_pattern(self, steer, dialect, minion):
        assert steer(dialect, "hosts/ID.sls", minion) == {}


@pytest.mark.parametrize(
    "data",
    [
        "include: hosts/{{ minion_id }}",
        "x: !include hosts/{{ minion_id }}",
        "x: !read hosts/{{ minion_id }}",
        "x: {{ render('hosts/' ~ minion_id) }}",
        "{% do tower.load('hosts/' ~ minion_id, basedir) %}",
        "{% do tower.update({'m': minion_id}) %}include: hosts/{m}",
    ],
)
def test_a_minion_cannot_climb_from_a_data_file(steer, data):
    with pytest.raises(PillarError, match=r"data(:1)?: the computed path"):
        steer("tower", "data", "../../secret.sls", data)
