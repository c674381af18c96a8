"""Merging and references, above all where the peer fails and so cannot be the oracle."""

import codecs

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from saltern.pillar import PillarError
from saltern.pillar.reclass import definition
from saltern.pillar.tracing import trace


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        (["k: '${unset}'", "k: 5"], 5),
        (["k: {x: 1}, o: {y: 2}", "~k: '${o}'"], {"y": 2}),
        (["k: '${unset}'", "~k: {a: 1}"], {"a": 1}),
        (["k: '${o}', o: {a: [1]}", "k: {a: [2], b: 2}"], {"a": [1, 2], "b": 2}),
        (["k: '${o}', o: {=a: 1}", "k: {a: 2}"], {"a": 2}),
        (["k: {a: [0]}, o: {~a: [1]}", "k: '${o}'"], {"a": [0, 1]}),
        (["k: {a: 1}", "k: {a: [clash]}", "~k: 1"], 1),
        (["k: '${l:0}', l: [x]"], "x"),
        ([r"k: '${a\:b}', 'a:b': 1"], 1),
        (["k: 'is ${m}', m: {a: '${b}'}, b: 1"], "is {'a': 1}"),
        (
            ["k: {'': 1, '~': 2, 80: [{80: a, ~b: c}]}"],
            {"": 1, "~": 2, "80": [{80: "a", "~b": "c"}]},
        ),
        (["k: [0644, 2024-01-02, {a: 1, a: 2}]"], [420, "2024-01-02", {"a": 2}]),
        (["a: &a {x: [1]}, k: *a", "a: {x: [2]}"], {"x": [1]}),
    ],
)
def test_layers(site, layers, expected):
    assert site.layers(*layers).parameters()["k"] == expected


@pytest.mark.parametrize(
    ("old", "new", "option", "expected"),
    [
        ("{a: 1}", "1", "allow_scalar_over_dict", 1),
        ("[1]", "1", "allow_scalar_over_list", 1),
        ("1", "[2]", "allow_list_over_scalar", [1, 2]),
        ("1", "{a: 1}", "allow_dict_over_scalar", {"a": 1}),
        ("[1]", "null", "allow_none_override", None),
    ],
)
def test_a_change_of_type_needs_its_option(site, old, new, option, expected):
    site.layers(f"m: {{k: {old}}}", f"m: {{k: {new}}}")
    message = rf"c1\.yml:1: m:k is .*Write ~k .*{option}\. .*c0\.yml:1\. \(node n, through c1\)"
    with pytest.raises(PillarError, match=message):
        site.pillar()
    assert site.parameters(**{option: True}) == {"m": {"k": expected}}


def test_constants(site):
    site.layers("=k: 1", "~k: 1, j: 2", "k: 3")
    with pytest.raises(PillarError, match=r"c1\.yml:1: k is constant.*c0\.yml:1"):
        site.pillar()
    assert site.parameters(strict_constant_parameters=False) == {"k": 1, "j": 2}


def test_an_overwritten_missing_reference_can_be_made_an_error(site):
    with pytest.raises(PillarError, match="unset"):
        site.layers("k: '${unset}'", "k: 5").pillar(ignore_overwritten_missing_references=False)


def test_errors_are_reported_together_and_once(site):
    site.layers("a: '${x}', c: '${a}'", "b: '${y}'")
    for grouped, count in ((True, 2), (False, 1)):
        with pytest.raises(PillarError) as caught:
            site.pillar(group_errors=grouped)
        assert str(caught.value).count("does not exist") == count


@pytest.mark.parametrize(
    "layers",
    [["a: '${b}', b: '${a}'"], ["a: {b: '${a}'}"], ["a: {b: {c: 1}}", "a: {b: '${a}'}"]],
)
def test_cycles(site, layers):
    with pytest.raises(PillarError, match="reference cycle"):
        site.layers(*layers).pillar()


@pytest.mark.one_salt
@pytest.mark.parametrize(
    ("first", "shape"), [("[x, x, x, x]", "'@'"), ("{a: x}", "{a: '@', b: '@'}"), ("xxxx", "'@@'")]
)
def test_references_cannot_blow_up_through_merging(site, first, shape):
    layer = ", ".join(f"k{n}: " + shape.replace("@", f"${{k{n - 1}}}") for n in range(1, 60))
    with pytest.raises(PillarError, match="MiB"):
        site.layers(f"k0: {first}", layer, layer).pillar()


def test_an_alias_bomb_is_refused(site):
    bomb = ", ".join(f"k{n}: &k{n} [*k{n - 1}, *k{n - 1}]" for n in range(1, 40))
    with pytest.raises(PillarError, match=r"c0\.yml:1: the YAML expands"):
        site.layers(f"k0: &k0 x, {bomb}").pillar()


def test_other_notation(site):
    site.layers("m: {a: [1]}, k: '<<m.a>> ${x} ^<<'", "m: {'!a': [2]}")
    options = {"reference_sentinels": ["<<", ">>"], "delimiter": ".", "escape_character": "^"}
    assert site.parameters(**options, dict_key_override_prefix="!")["k"] == "[2] ${x} <<"


def test_earlier_pillar_can_be_the_lowest_layer(site):
    site.layers("l: [2], k: '${raw}'")
    incoming = {"l": [1], "raw": "${kept}"}
    result = site.parameters(incoming=incoming, propagate_pillar_data_to_reclass=True)
    assert result == {"l": [1, 2], "raw": "${kept}", "k": "${kept}"}


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + b"---\r\nparameters:\r\n  k: |\r\n    a\r\n  j: 1",
        'parameters: {k: "a\\n", j: 1}\n...\n'.encode("utf-16"),
        b"# note\n---\nclasses:\nexports:\nparameters:\n  k: >\n    a\n  j: 1\n\n",
    ],
)
def test_files_as_people_save_them(site, content):
    assert site.write(n=content).parameters() == {"k": "a\n", "j": 1}


WORDS = ["0", "00", "010", "-010", "0_7", "0x1f", "0b1", "1_0", "1:30", "0.5", "01.5", "1e3", "no"]
WORDS += ["2024-01-02", "2024-1-2 3:04:05", "!!str 1", "!!binary aGk=", "[010]", "~", "a!", "<<"]


@given(st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(WORDS)), min_size=1, max_size=2))
def test_the_quick_parser_reads_what_pyyaml_reads(pairs):
    text = "".join(f"{key}: {value}\n" for key, value in pairs)
    try:
        expected = yaml.safe_load(text)
    except yaml.YAMLError:
        with pytest.raises(PillarError):
            definition._load_yaml(text, "file")
    else:
        assert repr(definition._load_yaml(text, "file")) == repr(expected)


def test_the_trace(site):
    site.write(
        n="classes:\n- gone\n- web\nparameters:\n  m: {l: [2]}\n  ~port: ${other}\n  other: 2",
        web="classes: [base]\nenvironment: lab\nnotes: {}",
        base="parameters:\n  port: 1\n  m: ${o}\n  o: {l: [1]}",
        everyone="",
    )
    with trace.tracing() as record:
        site.pillar(class_mappings=["* everyone"], ignore_class_notfound=True)

    def name(file):
        return file.rpartition("/")[2]

    def tree(loads):
        return [(name(x.file), x.why, x.detail, x.line, *tree(x.children)) for x in loads]

    assert tree(record.loads) == [
        ("everyone.yml", "mapping", "* everyone", None),
        (
            "n.yml",
            "node",
            "n",
            None,
            ("web.yml", "class", "web", 3, ("base.yml", "class", "base", 1)),
        ),
    ]
    touches = [
        (t.key, name(t.file), t.line, t.strategy, t.action, t.previous, t.value)
        for t in record.touches
        if t.key[0] in ("m", "port")
    ]
    assert touches == [
        (("port",), "base.yml", 2, "merge", "set", trace.ABSENT, 1),
        (("m",), "base.yml", 3, "merge", "set", trace.ABSENT, "${o}"),
        (("m",), "n.yml", 5, "merge", "merge", "${o}", {"l": [2]}),
        (("m", "l"), "n.yml", 5, "merge", "extend", [1], [2]),
        (("port",), "n.yml", 6, "overwrite", "replace", 1, "${other}"),
    ]
    assert [(f.key, f.target, f.line) for f in record.followed] == [
        (("port",), ("other",), 6),
        (("m",), ("o",), 3),
    ]
    assert [(m.name, m.line, m.optional) for m in record.misses] == [("gone", 2, True)]
    assert [(q.kind, q.line) for q in record.quirks] == [
        ("class environment", 2),
        ("ignored key", 3),
    ]
