import json
import re

import pytest

from saltern.errors import SalternError
from saltern.review.report import show
from support import write_tree
from support.repository import git
from support.review import Master, places

FILES = {
    "pillar/top.sls": """
        base:
          '*':
            - common
          'web*':
            - web
        """,
    "pillar/common.sls": """
        app:
          port: 1111
          users: [ann]
          legacy: true
        """,
    "pillar/web/init.sls": """
        include:
          - .tuning:
              key: app
        app:
          port: 3333
        """,
    "pillar/web/tuning.sls": "{# A comment #}\n\nport: {{ 2222 }}\nworkers: 4",
    "tower/tower.sls": """
        base:
          - site
          - 'G@roles:web':
              - roles/web
              - app: {inline: 1}
          - hosts/{{ minion_id }}
        """,
    "tower/site.sls": """
        domain: example.org
        host: www.${domain}
        app:
          url: https://${host}/
          tls: {cert: s3cret-cert, key: s3cret-key}
          users: [bob]
        copy: ${app:tls}
        'fe80::1': {mtu: 9000}
        ports: {80: http}
        """,
    "tower/roles/web.sls": """
        include:
          - ./cleanup
        app:
          port: 4444
          tls:
            __: overwrite
            key: s3cret-new
        """,
    "tower/roles/cleanup.sls": "app:\n  __: remove\n  legacy:",
    "stack/stack.cfg": "one.yml\ntwo.yml",
    "stack/one.yml": "app:\n  port: 5555",
    "stack/two.yml": "app:\n  __: merge-first\n  port: 6666",
    "code/_pillar/vaultish.py": "def ext_pillar(*_): return {'app': {'users': ['eve']}}",
}
SOURCES = [{"tower": "ROOT/tower/tower.sls"}, {"stack": "ROOT/stack/stack.cfg"}, {"vaultish": []}]

RECLASS = {
    "r/nodes/web1.yml": """
        classes:
          - role
        parameters:
          app:
            port: ${default:port}
          ~tls:
            key: new
          users: [bob]
        """,
    "r/classes/role.yml": "classes:\n  - base\nparameters:\n  default:\n    port: 8080",
    "r/classes/base.yml": """
        parameters:
          app:
            name: shop
            port: 80
          tls: {cert: old}
          users: [ann]
        """,
}


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    options = {"ext_pillar": SOURCES, "saltern.references": True}
    return Master(tmp_path_factory.mktemp("explain"), FILES, **options)


def story(report):
    return [
        (where, layer["action"], layer.get("value"))
        for where, layer in zip(places(report["layers"]), report["layers"], strict=True)
    ]


def test_every_layer_of_every_source_in_order(master):
    report = master.explain("web1", "app:port")
    assert report["value"] == master.served("web1")["app"]["port"] == 5555
    assert story(report) == [
        ("pillar/common.sls:2", "set", 1111),
        ("pillar/web/tuning.sls:3", "replace", 2222),
        ("pillar/web/init.sls:5", "replace", 3333),
        ("tower/roles/web.sls:4", "replace", 4444),
        ("stack/one.yml:2", "replace", 5555),
        ("stack/two.yml:3", "keep", 5555),
    ]
    tuning, *_, one, two = report["layers"][1:]
    assert tuning["loaded_by"] == [
        {"why": "include", "detail": ".tuning", "file": "pillar/web/init.sls", "line": 2},
        {"why": "matcher", "detail": "web*", "file": "pillar/top.sls", "line": 5},
    ]
    assert (one["previous"], places([one["earlier"]])) == (4444, ["tower/roles/web.sls:4"])
    assert two["strategy"] == "merge-first"


def test_with_ext_pillar_first_ordinary_pillar_comes_last(tmp_path):
    master = Master(tmp_path, FILES, ext_pillar=SOURCES[:1], ext_pillar_first=True)
    report = master.explain("db1", "app:users")
    assert report["value"] == master.served("db1")["app"]["users"] == ["ann"]
    assert story(report) == [
        ("tower/site.sls:6", "set", ["bob"]),
        ("pillar/common.sls:3", "replace", ["ann"]),
    ]


def test_another_persons_pillar_is_a_layer(master):
    assert story(master.explain("db1", "app:users")) == [
        ("pillar/common.sls:3", "set", ["ann"]),
        ("tower/site.sls:6", "extend", ["ann", "bob"]),
        ("<ext_pillar vaultish>:None", "replace", ["eve"]),
    ]


def test_a_mapping_names_the_winner_of_each_key_below_it(master):
    below = master.explain("web1", "app")["below"]
    assert dict(zip((leaf["key"] for leaf in below), places(below), strict=True)) == {
        "port": "stack/one.yml:2",
        "users": "<ext_pillar vaultish>:None",
        "workers": "pillar/web/tuning.sls:4",
        "url": "tower/site.sls:4",
        "tls:key": "tower/roles/web.sls:7",
        "inline": "tower/tower.sls:5",
    }


def test_a_layer_of_a_mapping_names_the_keys_that_it_touched(master):
    text = show.render(master.explain("web1", "app", unmask=False))
    assert "tower/site.sls:3           sets url, tls; adds to users (merge-last)" in text
    assert "tower/roles/cleanup.sls:1  removes legacy (remove)" in text
    assert text.endswith("\n\nValues are hidden: add --unmask.")


def test_references_are_followed_to_the_end(master):
    report = master.explain("web1", "app:url")
    assert report["value"] == "https://www.example.org/"
    steps = [(step["key"], step["target"], step["line"]) for step in report["references"]]
    assert steps == [("app:url", "host", 2), ("host", "domain", 1)]


def test_a_key_below_a_reference(master):
    report = master.explain("web1", "copy:key")
    assert (report["value"], places(report["layers"])) == ("s3cret-new", ["tower/site.sls:7"])
    assert [step["target"] for step in report["references"]] == ["app:tls"]


@pytest.mark.parametrize(
    ("key", "remover"),
    [("app:legacy", "tower/roles/cleanup.sls:3"), ("app:tls:cert", "tower/roles/web.sls:5")],
)
def test_an_absent_key_names_the_layer_that_removed_it(master, key, remover):
    report = master.explain("web1", key)
    assert (report["found"], report["retcode"]) == (False, 1)
    assert [(where, action) for where, action, _ in story(report)[1:]] == [(remover, "remove")]
    assert f"{remover} removed it" in show.render(report)


@pytest.mark.parametrize(("key", "nearest"), [("app:prot", "app:port"), ("workers", "app:workers")])
def test_a_key_that_never_was_names_the_nearest(master, key, nearest):
    assert master.explain("web1", key)["nearest"][0] == nearest


@pytest.mark.parametrize(
    ("key", "value", "line"), [("fe80::1:mtu", 9000, 8), ("ports:80", "http", 9)]
)
def test_keys_that_are_not_plain_words(master, key, value, line):
    assert story(master.explain("web1", key)) == [(f"tower/site.sls:{line}", "set", value)]


@pytest.mark.parametrize("key", ["app", "app:tls:key", "app:tls:cert", "copy", "app:url"])
def test_values_are_hidden_unless_asked_for(master, key):
    text = json.dumps(master.explain("web1", key, unmask=False))
    assert "tower/site.sls" in text
    assert not any(value in text for value in ("s3cret", "example.org", "5555", "eve"))


def test_without_a_key_the_files_as_a_tree(master):
    assert show.render(master.explain("web1")).splitlines() == [
        "Files of web1 in base",
        "  pillar/top.sls                 top file",
        "  ├─ pillar/common.sls           matcher '*', line 3",
        "  └─ pillar/web/init.sls         matcher 'web*', line 5",
        "     └─ pillar/web/tuning.sls    include '.tuning', line 2",
        "  tower/tower.sls                top file",
        "  ├─ tower/site.sls              entry 'site', line 2",
        "  └─ tower/roles/web.sls         matcher 'G@roles:web', line 4",
        "     └─ tower/roles/cleanup.sls  include './cleanup', line 2",
        "  stack/stack.cfg                stack config",
        "  ├─ stack/one.yml               entry 'one.yml', line 1",
        "  └─ stack/two.yml               entry 'two.yml', line 2",
        "  <ext_pillar vaultish>          external pillar 'vaultish'",
        "",
        "Names that match no file",
        "  tower/tower.sls:6  hosts/web1",
    ]


def test_reclass(tmp_path):
    master = Master(tmp_path, RECLASS, ext_pillar=[{"reclass": {"inventory_base_uri": "ROOT/r"}}])
    report = master.explain("web1", "app:port")
    assert report["value"] == master.served("web1")["app"]["port"] == 8080
    assert story(report) == [
        ("r/classes/base.yml:4", "set", 80),
        ("r/nodes/web1.yml:5", "replace", "${default:port}"),
    ]
    classes = [(step["detail"], step["file"]) for step in report["layers"][0]["loaded_by"]]
    assert classes == [("base", "r/classes/role.yml"), ("role", "r/nodes/web1.yml")]
    assert places(report["references"]) == ["r/classes/role.yml:5"]
    assert story(master.explain("web1", "tls:cert"))[-1] == ("r/nodes/web1.yml:6", "remove", None)
    assert story(master.explain("web1", "users:1")) == [("r/nodes/web1.yml:8", "set", "bob")]
    broken = master.explain("db1", "app:port")
    assert (broken["retcode"], "value" in broken) == (3, False)
    assert "does not compile" in show.render(broken)


def test_gitstack(tmp_path):
    remote = write_tree(tmp_path / "remote", {"stack.cfg": "a.yml", "a.yml": "# Notes\nport: 1"})
    for command in ("init -qb main", "add -A", "commit -qm First"):
        git(remote, *command.split())
    source = {"gitstack": [{f"main file://{remote}": [{"stack": "stack.cfg"}]}]}
    master = Master(tmp_path, {}, ext_pillar=[source])
    assert master.served("web1") == {"port": 1}
    report = master.explain("web1", "port")
    assert story(report) == [(f"gitstack@{git(remote, 'rev-parse', 'HEAD')[:8]}/a.yml:2", "set", 1)]


def test_a_pinned_minion_is_explained_in_its_own_environment(tmp_path):
    files = {f"{env}/top.sls": f"{env}: {{'*': [a]}}" for env in ("base", "lab")}
    files |= {"base/a.sls": "a: base", "lab/a.sls": "a: lab"}
    roots = {"base": ["ROOT/base"], "lab": ["ROOT/lab"]}
    master = Master(tmp_path, files, {"m": {"pillarenv": "lab"}}, pillar_roots=roots)
    assert master.explain("m", "a")["env"] == "lab"
    assert master.explain("m", "a")["value"] == master.served("m", "lab")["a"]


def test_unknown_names_are_refused_with_advice(master):
    with pytest.raises(SalternError, match=r"no minion 'wb1'\. Did you mean 'web1'"):
        master.explain("wb1")
    with pytest.raises(SalternError, match=r"no environment 'bsae'\. Did you mean 'base'"):
        master.explain("web1", env="bsae")
    with pytest.raises(SalternError, match="cannot be an environment"):
        master.explain("web1", env="../x")


def test_a_file_that_is_loaded_twice_is_two_layers(tmp_path):
    files = {
        "s/s.cfg": "a.yml\nb.yml\na.yml",
        "s/a.yml": "m: {k: 1, own: 1}",
        "s/b.yml": "m: {k: 2}",
    }
    master = Master(tmp_path, files, ext_pillar=[{"stack": "ROOT/s/s.cfg"}])
    report = master.explain("web1", "m:k", unmask=False)
    assert re.findall(r"(\d)\. .* overrides layer (\d)", show.render(report)) == [
        ("2", "1"),
        ("3", "2"),
    ]
    loaders = [layer["loaded_by"][0] for layer in report["layers"]]
    assert places(loaders)[:2] == ["s/s.cfg:1", "s/s.cfg:2"]
    assert master.explain("web1", "m")["layers"][2]["keys"] == {"k": "replace", "own": "replace"}
