"""Names, inheritance, mappings and applications."""

import pytest
import yaml

from saltern.pillar import PillarError
from support.manual import examples


def test_ancestors_come_first_and_once(site):
    site.write(
        n="classes: [p, r]",
        p="{classes: [q], applications: [p], parameters: {l: [p]}}",
        q="{classes: [r], applications: [q], parameters: {l: [q]}}",
        r="{applications: [r], parameters: {l: [r]}}",
    )
    assert site.summary()["applications"] == site.parameters()["l"] == ["r", "q", "p"]


def test_the_reported_classes_are_not_the_merge_order(site):
    site.write(
        n="classes: [a, c]", a="classes: [b]", b="classes: [d]", c="classes: [d, e]", d="", e=""
    )
    assert site.summary() == {
        "nodename": "n",
        "applications": [],
        "classes": ["d", "b", "e", "a", "c"],
        "environment": "base",
    }


@pytest.mark.parametrize(("flavor", "expected"), [(None, ["x", "z"]), ("kapicorp", ["z"])])
def test_how_far_the_removal_of_an_application_reaches(site, flavor, expected):
    site.write(
        n="{classes: [sibling, child], applications: ['~w']}",
        sibling="applications: [w, x]",
        parent="applications: [y, z]",
        child="{classes: [parent], applications: ['~x', '~y']}",
    )
    assert site.summary(flavor=flavor)["applications"] == expected


def test_automatic_parameters(site):
    site.write({"nodes/web.example.org.yml": "environment: lab"})
    name = {"full": "web.example.org", "short": "web"}
    assert site.pillar(name["full"])["_reclass_"] == {"environment": "lab", "name": name}
    assert "_reclass_" not in site.pillar(name["full"], automatic_parameters=False)


def test_a_relative_name_in_an_init_file_falls_back_to_its_folder(site):
    tree = {"classes/web/tls.yml": "", "classes/db/tls.yml": ""}
    site.write(tree | {"classes/web/init.yml": "classes: [.tls, db.tls]"}, n="classes: [web]")
    assert site.summary()["classes"] == ["web.tls", "db.tls", "web"]
    assert site.write(tls="").summary()["classes"] == ["tls", "db.tls", "web"]


def test_a_class_name_sees_earlier_classes_but_not_the_node(site):
    site.write(
        {
            "classes/os/bsd.yml": "parameters: {got: bsd}",
            "classes/os/aix.yml": "parameters: {got: aix}",
        },
        n="{classes: [facts, 'os.${p:os}'], parameters: {p: {os: aix}}}",
        facts="parameters: {p: {os: bsd}}",
    )
    assert site.parameters()["got"] == "bsd"
    assert site.summary()["classes"] == ["facts", "os.${p:os}"]
    site.write(facts="")
    assert site.parameters(scalar_parameters="p")["got"] == "aix"
    with pytest.raises(PillarError, match=r"n\.yml:1: .*\$\{p:os\}.*classes before it"):
        site.pillar()


@pytest.mark.parametrize(("flavor", "expected"), [(None, "outer"), ("kapicorp", "inner")])
def test_the_forks_look_in_different_places_for_a_class_name(site, flavor, expected):
    site.write(
        n="classes: [first, second]",
        first="parameters: {pick: outer}",
        second="classes: [uncle, chooser]",
        uncle="parameters: {pick: inner}",
        chooser="classes: ['${pick}']",
        outer="parameters: {got: outer}",
        inner="parameters: {got: inner}",
    )
    assert site.parameters(flavor=flavor)["got"] == expected


def test_a_minion_without_a_file(site):
    site.write(web="applications: [nginx]", ams="")
    mappings = ["web* web", r"/\.(\w+)$/ \\1", "db* db"]
    with pytest.raises(PillarError, match=r"node 'web1\.ams' has no file.*ignore_node_notfound"):
        site.pillar("web1.ams", class_mappings=mappings)
    summary = site.summary("web1.ams", class_mappings=mappings, ignore_node_notfound=True)
    assert (summary["classes"], summary["applications"]) == (["web", "ams"], ["nginx"])


def test_a_minion_id_is_never_a_path(site):
    site.write(secret="parameters: {password: x}")
    assert site.parameters("../classes/secret", ignore_node_notfound=True) == {}


def test_a_dangling_node_file_is_not_an_absent_one(site):
    (site.root / "nodes/n.yml").symlink_to("gone.yml")
    with pytest.raises(PillarError, match=r"n\.yml: .*link to nothing"):
        site.pillar(ignore_node_notfound=True)


def test_duplicate_names(site):
    site.write({"nodes/ams/web1.yml": "", "nodes/fra/web1.yml": "", "nodes/_old/db.yml": ""})
    with pytest.raises(PillarError, match=r"fra/web1\.yml: .*ams/web1\.yml"):
        site.pillar("web1")
    for name in ("ams.web1", "db"):
        assert site.summary(name, compose_node_name=True)["nodename"] == name
    site.write({"classes/a/b/init.yaml": "", "classes/a.b.yml": ""})
    with pytest.raises(PillarError, match=r"a/b/init\.yaml: 'a\.b' .*a\.b\.yml"):
        site.pillar("db", compose_node_name=True)


def test_links_are_followed_and_litter_is_skipped(site, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/base.yml").write_text("parameters: {a: 1}")
    (site.root / "classes/system").symlink_to(tmp_path / "model")
    site.write({"nodes/.git/n.yml": "[", "nodes/CVS/n.yml": "["}, n="classes: [system.base]")
    assert site.parameters() == {"a": 1}
    (tmp_path / "model/loop").symlink_to(tmp_path / "model")
    with pytest.raises(PillarError, match="loop: is a link to a folder that holds it"):
        site.pillar()


def test_absent_classes_can_be_ignored_by_pattern(site):
    site.write(n="classes: [service.gone]")
    options = {"ignore_class_notfound": True, "ignore_class_notfound_regexp": "service"}
    assert site.summary(**options)["classes"] == ["service.gone"]
    with pytest.raises(PillarError, match="has no file"):
        site.pillar(**options | {"ignore_class_notfound_regexp": ["gone"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("classes:\n- a", r"b\.yml:2: classes include each other: a -> b -> a"),
        ("classes: [secrts]", r"b\.yml:1: class 'secrts' has no file .* mean 'secrets'\?"),
        ("classes: [x/y]", r"Write a\.b for a/b\.yml"),
        ("classes: [1.10]", "classes:0 must be a name"),
        ("applications: hunter2", "applications must be a list"),
        ("parameters: [hunter2]", "parameters must be a mapping"),
        ("- hunter2", r"b\.yml:1: must be a mapping"),
        ("parameters:\n  a: hunter2\n  b: [1", r"b\.yml:3: invalid YAML"),
        ("parameters:\n  a: !!python/name:os.system hunter2", r"b\.yml:2: invalid YAML"),
        ("parameters:\n  a: hunter2${hunter2", r"b\.yml:2: a has a \$\{ that is never closed"),
        ("parameters:\n  a: $[ hunter2 x ]", r"b\.yml:2: a has a malformed inventory query"),
        ("parameters:\n  host: hunter2\n  u: x${hots}", r"b\.yml:3: u refers to .* mean 'host'"),
        ("exports:\n  e: ${gone}", r"b\.yml:2: exports:e refers to \$\{gone\}"),
    ],
)
def test_errors_name_file_node_and_classes(site, text, message):
    site.write(n="classes: [a]", a="classes: [b]", b=text, secrets="")
    with pytest.raises(PillarError, match=message) as caught:
        site.pillar()
    assert str(caught.value).endswith("(node n, through a -> b)")
    assert "hunter2" not in str(caught.value)


def test_inheritance_has_a_limit(site):
    site.write(n="classes: [c0]", **{f"c{n}": f"classes: [c{n + 1}]" for n in range(60)})
    with pytest.raises(PillarError, match="deeper than 50"):
        site.pillar()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"storage_type": "yaml_git"}, "__env__"),
        ({"flavor": "kapitan"}, "salt-formulas or kapicorp"),
        ({"nodes_uri": "classes/nodes"}, "must not overlap"),
        ({"classes_uri": "nodes_classes"}, "has no folder .*nodes_classes"),
        ({"class_mappings": ["/open a"]}, "class mapping '/open a'"),
        ({"class_mappings": ["/(/ a"]}, "class mapping"),
        ({"class_mappings": [r"/n/ \\2"]}, "class mapping"),
        ({"class_mappings": ["* gone"]}, r"class mapping '\* gone': class 'gone' has no file"),
        ({"class_mappings": [{"*": "a"}]}, "list of strings"),
        ({"group_errors": "maybe"}, "true or false"),
        ({"ignore_class_notfound_regexp": "("}, "ignore_class_notfound_regexp"),
        ({"reference_sentinels": ["<"]}, "an opening and a closing"),
    ],
)
def test_bad_options(site, options, message):
    with pytest.raises(PillarError, match=message):
        site.write(n="").pillar(**options)


def test_the_manuals_class_mappings(site):
    options = yaml.safe_load(examples("docs/reclass.md", "The inventory")[0])
    site.write({"classes/site/ams.yml": ""}, common="", salt_minion="")
    assert site.summary("web1.ams", **options)["classes"] == ["common", "salt_minion", "site.ams"]
