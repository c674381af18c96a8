"""An easy mistake is read as it was meant, or is an error with its file and line."""

import pytest

from saltern.pillar import PillarError

pytestmark = pytest.mark.one_salt


@pytest.mark.parametrize("place", ["n", "c"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Parameters:\n  a: hunter2", "1: 'Parameters' is no section. Did you mean 'parameters'"),
        ("exports: {}\nPARAMETERS: {a: 1}", "2: .* mean 'parameters'"),
        ("paramters: &p {a: 1}", "1: .* mean 'parameters'"),
        ("parameters: {}\nclass: [a]", "2: .* mean 'classes'"),
        ("parameters: {}\napplication: [a]", "2: .* mean 'applications'"),
        ("parameters: {}\nexport: {a: 1}", "2: .* mean 'exports'"),
        ("parameters: {}\nenviroment: lab", "2: .* mean 'environment'"),
        ("parameters\u00a0: {a: 1}", "1: .* mean 'parameters'"),
        ("classes: []\npillar: {a: 1}", "2: .* calls it 'parameters'"),
        ("classes: []\nStates: [a]", "2: .* calls it 'applications'"),
        ("parameters:\nhunter2: 1", "2: this key must be indented to be part of parameters"),
        ("# note\nhunter2: {a: 1}", "2: pillar data belongs under the key 'parameters'"),
        ("parameters: {a: 1}\nexports: {}\nparameters: {b: 2}", "3: parameters stands twice"),
        ("parameters:\n  q: $[ if exports:a == ${hunter2} ]", "2: q has a reference in an inv"),
        ("#!jinja|yaml\nparameters:\n  a: '{{ hunter2 }}'", "1: .* Jinja"),
    ],
)
def test_a_mistake_in_a_file_is_an_error(site, place, text, message):
    site.write(**{"n": "classes: [c]", place: text})
    with pytest.raises(PillarError, match=rf"/{place}\.yml:{message}") as caught:
        site.pillar()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "other",
    [
        "description: The shop",
        "_parameters: {k: 2}",
        "parameters_old: {k: 2}",
        "env: &shared\n  k: 1",
        "vars:\n  one: &one 1",
    ],
)
def test_other_keys_are_still_ignored(site, other):
    assert site.write(n=f"{other}\nparameters: {{k: 1}}").parameters() == {"k": 1}


@pytest.mark.parametrize("name", ["1.10", "010", "42", "no", "2024-01-02"])
def test_an_environment_is_read_as_it_was_typed(site, name):
    assert site.write(n=f"environment: {name}").summary()["environment"] == name


def test_a_space_after_the_tilde_still_removes_the_application(site):
    site.write(n="classes: [c]\napplications:\n- ~ b", c="applications: [a, b]")
    assert site.summary()["applications"] == ["a"]


def test_a_quoted_value_in_a_query_is_text(site):
    site.write({"nodes/a.yml": "exports: {e: db}", "nodes/b.yml": "exports: {e: '1'}"})
    site.write(n="""parameters:\n  q: $[ if exports:e == "db" or exports:e == '1' ]""")
    assert site.parameters() == {"q": ["a", "b"]}


@pytest.mark.parametrize("ending", [".YML", ".sls", ".yml.txt", ".json"])
def test_a_file_with_the_wrong_ending_is_not_an_absent_one(site, ending):
    lenient = {"ignore_node_notfound": True, "ignore_class_notfound": True}
    site.write({f"nodes/a{ending}": "", f"classes/c{ending}": "", f"nodes/b{ending}": ""})
    site.write({"nodes/b.yml": "parameters: {k: 1}", "nodes/d.yml.off": ""}, n="classes: [c]")
    for node, stem in (("a", "a"), ("n", "c")):
        with pytest.raises(PillarError, match=rf"/{stem}{ending}: the name must end in \.yml"):
            site.pillar(node, **lenient)
    assert [site.parameters(node, **lenient) for node in "bd"] == [{"k": 1}, {}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_mapping": ["* a"]}, "class_mapping is unknown. Did you mean 'class_mappings'"),
        ({"Nodes-URI": "hosts"}, "Did you mean 'nodes_uri'"),
        ({"inventory_base_url": "/x"}, "Did you mean 'inventory_base_uri'"),
        ({"default_environment": 1.1}, "default_environment must be a string. Quote"),
        ({"class_mappings": ["web*"]}, "names no class"),
        ({"class_mappings": ["web*: a"]}, "can match no node"),
        ({"class_mappings": ["web*, db* a"]}, "can match no node"),
        ({"class_mappings": ["^web.* a"]}, "can match no node"),
    ],
)
def test_a_mistake_in_an_option_is_an_error(site, options, message):
    with pytest.raises(PillarError, match=message):
        site.write(n="").pillar(**options)


def test_any_other_option_is_logged(site, caplog):
    site.write(n="").pillar(colour="red", reclass_source_path="/x")
    assert caplog.messages == ["The reclass option colour is unknown, and is ignored"]


def test_the_spelling_in_reclasss_manual_works(site):
    with pytest.raises(PillarError, match="unset"):
        site.layers("k: '${unset}'", "k: 5").pillar(ignore_overwritten_missing_reference=False)
