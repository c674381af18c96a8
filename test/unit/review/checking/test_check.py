import json

import pytest

from saltern.compat.compiler import loaders
from saltern.errors import SalternError
from saltern.review.checking import targets
from saltern.review.sources import outline
from support import REPO, write_tree
from support.review import MINIONS, Master, places

TOWER = [{"tower": "ROOT/tower/tower.sls"}]
ANY = "# platforms: [any]\n"


def found(report, kind):
    return [each for each in report["errors"] + report["warnings"] if each["kind"] == kind]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("a: s3cret\n{% if true %}\nb: [s3cret\n{% endif %}", "web.sls:3", "invalid YAML"),
        ("a: s3cret\nb: {{ grains.nope }}", "web.sls:2", "no attribute 'nope'"),
        ("a: s3cret\n\nb: {{ s3cret s3cret }}", "web.sls:3", "invalid Jinja"),
        ("#!py\ndef run():\n    return int('s3cret')", "web.sls:3", "ValueError"),
        ("- s3cret", "web.sls:None", "does not render to a dictionary"),
        ("a: s3cret\ninclude:\n  - wbe", "web.sls:3", "no pillar SLS 'wbe'. Did you mean 'web'?"),
        ("#\n#!gpg\na: BEGIN PGP MESSAGE s3cret", "web.sls:None", "still GPG ciphertext"),
        ("_errors: [s3cret]", None, "holds _errors"),
    ],
)
def test_ordinary_pillar_errors_have_a_place_and_no_secret(tmp_path, text, place, cause):
    master = Master(tmp_path, {"pillar/top.sls": "base: {'web*': [web]}", "pillar/web.sls": text})
    report = master.check()
    (error,) = report["errors"]
    assert places([error]) == [f"pillar/{place}" if place else "None:None"]
    assert cause in error["message"]
    assert error["minions"] == ["web1", "web2"]
    assert "_errors" in master.served("web1")
    assert report["retcode"] == 1
    assert "s3cret" not in json.dumps(report)


def test_external_pillars_that_fail_or_are_missing(tmp_path):
    files = {
        "tower/tower.sls": "base: [{db1: [db]}]",
        "tower/db.sls": "a: s3cret\nb: ]",
        "code/_pillar/remote.py": """
            def ext_pillar(minion_id, *_):
                if minion_id == "web2":
                    raise ConnectionError("https://user:s3cret@db")
                return {}
            """,
        "r/nodes/db1.yml": "",
        "r/classes/a.yml": "",
    }
    sources = [
        *TOWER,
        {"remote": []},
        {"absent": []},
        {"reclass": {"inventory_base_uri": "ROOT/r"}},
    ]
    report = Master(tmp_path, files, ext_pillar=sources).check()
    errors = {tuple(error["minions"]): error for error in report["errors"]}
    assert places([errors["db1",]]) == ["tower/db.sls:2"]
    assert errors["web2",]["message"] == "the ext_pillar remote failed: ConnectionError"
    assert "<minion id>" in errors["web1", "web2"]["message"]
    assert [each["message"] for each in report["warnings"]] == ["ext_pillar 'absent'"]
    assert "s3cret" not in json.dumps(report)


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    files = {
        "pillar/top.sls": """
            base:
              '*':
                - used
              'mail*':
                - mial
              'mx*':
                - ignore_missing: true
                - optional
              'roles:db':
                - match: grain
                - used
              'G@roles:web':  # saltern: ignore
                - used
            """,
        "pillar/used.sls": "{% import_yaml 'imported.sls' as data %}\ndata: {{ data }}",
        "pillar/imported.sls": "[1]",
        "pillar/orphan.sls": "a: 1",
        "tower/tower.sls": """
            base:
              - one
              - two
              - typo
              - !optional maybe
              - hosts/{{ minion_id }}
              - os/{{ grains['os_family'] }}
              - 'nobody*':
                  - unreached
                  - gone
              - '*db*':
                  - {a: 1}
            """,
        "tower/one.sls": "list: [a]\ninclude: [lost]",
        "tower/two.sls": "list: [{__: merge-first}, x, y]",
        "tower/unreached.sls": "a: 1",
        "tower/README.md": "Not data.",
        "states/top.sls": """
            base:
              '*':
                - app
              'I@list:x and G@roles:db':
                - debian_only
                - ngnix
              'mail*':
                - postfix
            """,
        "states/app/init.sls": """
            # platforms: [linux]
            include:
              - .repo
              - nginx
            app:
              pkg.installed:
                - require:
                  - sls: app.repo
                  - pkg: nginx
                  {%- if grains.os %}
                  - pkgrepo: app_repo
                  {%- endif %}
            extend:
              app_repo: {pkgrepo: [refresh: true]}
            """,
        "states/app/repo.sls": "# platforms: [debian]\napp_repo: pkgrepo.managed",
        "states/nginx.sls": "# platforms: [unix]\nnginx: pkg.installed",
        "states/debian_only.sls": "# platforms: [debian]\n",
        "states/bare.sls": "include: [absent]",
        "states/excused.sls": "# saltern: ignore\n",
        "states/misspelt.sls": "# Notes\n# platforms: [linxu]",
        "states/malformed.sls": "# platform: linux",
    }
    options = {"ext_pillar": TOWER, "saltern.identity_parents": ["vc1"]}
    return Master(tmp_path_factory.mktemp("untidy"), files, **options)


@pytest.fixture(scope="module")
def report(untidy):
    return untidy.check()


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("broken", []),
        ("no-state", ["states/bare.sls:1", "states/top.sls:6"]),
        ("bad-header", ["states/malformed.sls:1", "states/misspelt.sls:2"]),
        ("refused", ["states/top.sls:5"]),
        (
            "no-file",
            [
                "pillar/top.sls:5",
                "states/top.sls:8",
                "tower/one.sls:2",
                "tower/tower.sls:4",
                "tower/tower.sls:10",
            ],
        ),
        ("quirk", ["tower/two.sls:1"]),
        ("grain-match", ["pillar/top.sls:9", "tower/tower.sls:7"]),
        ("identity-match", ["tower/tower.sls:11"]),
        ("requisite", ["states/app/init.sls:11", "states/app/init.sls:14"]),
        ("no-header", ["states/bare.sls:1"]),
        ("unused", ["pillar/orphan.sls:None", "tower/unreached.sls:None"]),
    ],
)
def test_each_kind_of_finding(report, kind, expected):
    assert places(found(report, kind)) == expected


def test_findings_name_their_minions_and_advise(report):
    absent, refused = found(report, "no-state")[1], found(report, "refused")[0]
    assert absent["message"] == "there is no SLS 'ngnix'. Did you mean 'nginx'?"
    assert absent["minions"] == refused["minions"] == ["db1"]


def test_warnings_fail_only_a_strict_check(tmp_path):
    master = Master(tmp_path, {"pillar/orphan.sls": "a: 1"})
    assert master.check()["retcode"] == 0
    assert master.check(strict=True)["retcode"] == 1
    assert master.check(ignore=["unused"], strict=True)["retcode"] == 0
    with pytest.raises(SalternError, match="'broken' is not a kind of warning"):
        master.check(ignore=["broken"])


def test_what_cannot_be_known_here_is_no_error(tmp_path):
    files = {
        "pillar/top.sls": "base: {'*': [a]}",
        "pillar/a.sls": "cpus: {{ grains.cpus }}",
        "states/top.sls": f"base: {{'*': [{{{{ salt['cmd.run']('touch {tmp_path}/ran') }}}}]}}",
    }
    report = Master(tmp_path, files, {**MINIONS, "new": None}).check()
    assert (report["errors"], report["without_grains"]) == ([], ["new"])
    doubts = {each["file"]: each["minions"] for each in found(report, "unknown")}
    assert doubts == {"pillar/a.sls": ["new"], "states/top.sls": ["db1", "web1", "web2"]}
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("top", "line"), [("base:\n  '*': [{{ pillar.nope }}]", 2), ("base:\n  '*': a", None)]
)
def test_a_state_top_file_that_does_not_work(tmp_path, top, line):
    report = Master(tmp_path, {"states/top.sls": top, "states/a.sls": ANY}).check()
    assert places(found(report, "broken")) == [f"states/top.sls:{line}"]


@pytest.mark.parametrize("failure", [None, "so each minion gets fresh loaders"])
def test_a_state_top_file_sees_each_minions_own_grains_and_pillar(tmp_path, monkeypatch, failure):
    monkeypatch.setattr(loaders.reusable, "failure", failure)
    files = {
        "pillar/top.sls": "base: {'*': [a]}",
        "pillar/a.sls": "name: {{ grains.id }}",
        "states/top.sls": """
            {% from 'names.jinja' import prefix %}
            base:
              '*': [{{ prefix }}{{ salt['pillar.get']('name') }}-{{ salt.grains.get('cpus') }}]
              'name:web2': [{match: pillar}, by-pillar]
              'I@name:web1': [{{ 'by-id' if salt['match.glob']('web1') else 'other' }}]
            """,
        "states/names.jinja": "{% set prefix = 'x' %}",
    }
    errors = Master(tmp_path, files).check()["errors"]
    given = {error["message"].split("'")[1]: error["minions"] for error in errors}
    own = {"xdb1-8": ["db1"], "xweb1-2": ["web1"], "xweb2-4": ["web2"]}
    assert given == {**own, "by-pillar": ["web2"], "by-id": ["web1"]}


def test_reclass_applications_and_unused_classes(tmp_path):
    files = {f"r/nodes/{minion}.yml": "classes: [web]" for minion in (*MINIONS, "retired")}
    files |= {"r/classes/web.yml": "applications: [app, gone]", "r/classes/old.yml": ""}
    source = {"reclass": {"inventory_base_uri": "ROOT/r"}}
    master = Master(
        tmp_path, {**files, "states/app.sls": ANY}, ext_pillar=[source], master_tops=source
    )
    report = master.check()
    assert [error["message"] for error in report["errors"]] == ["there is no SLS 'gone'."]
    unused = [each["file"] for each in report["warnings"]]
    assert unused == ["r/classes/old.yml", "r/nodes/retired.yml"]


def test_what_reclass_reads_otherwise_than_salt(tmp_path):
    node = "parameters:\n  mode: 0644\n  quoted: '0644'\n  a: 1\n  a: 2\n  l: [{b: 1}, {b: 2}]"
    files = {"r/nodes/m.yml": f"{node}\nclasses: [c]", "r/classes/c.yml": "environment: lab"}
    source = {"reclass": {"inventory_base_uri": "ROOT/r"}}
    master = Master(tmp_path, files, {"m": {"os": "X"}}, ext_pillar=[source])
    assert master.served("m")["mode"] == 420
    expected = ["r/classes/c.yml:1", "r/nodes/m.yml:2", "r/nodes/m.yml:5"]
    assert places(found(master.check(), "quirk")) == expected


def test_where_yaml_changes_what_was_typed(tmp_path):
    typed = """
        port: 22:22
        list: [{% if true %}]{% else %}]{% endif %}
        first: &used 1
        version: 1.10
        zip: 0123  # saltern: ignore
        second: *used
        """
    files = {
        "pillar/top.sls": "base: {'*': [a, text]}",
        "pillar/a.sls": typed,
        "pillar/text.sls": "#!py\ndef run():\n  return {}\nversion: 1.10",
        "tower/tower.sls": "base: [a]",
        "tower/a.sls": typed,
        "s/s.cfg": "a.yml",
        "s/a.yml": typed,
        "states/a.sls": f"{ANY}a:\n  pkg.installed:\n    - mode: 0644\n    - version: 1.10",
    }
    report = Master(tmp_path, files, ext_pillar=[*TOWER, {"stack": "ROOT/s/s.cfg"}]).check()
    expected = [
        f"{file}:{line}" for file in ("pillar/a.sls", "s/a.yml", "tower/a.sls") for line in (1, 4)
    ]
    assert places(found(report, "quirk")) == sorted([*expected, "states/a.sls:5"])


def test_nodegroups_that_do_not_exist(tmp_path):
    files = {
        "pillar/top.sls": "base:\n  N@webs: []\n  wbes: [match: nodegroup]\n  N@outer: []",
        "tower/tower.sls": "base:\n  - 'db1 or N@dbs': []\n  - 'N@{{ minion_id }}': []",
        "states/top.sls": "base:\n  'web* and not N@lab': []",
    }
    groups = {"webs": "web*", "outer": ["N@webs", "or", "N@inner"]}
    report = Master(tmp_path, files, ext_pillar=TOWER, nodegroups=groups).check()
    unknown = found(report, "no-nodegroup")
    assert dict(zip(places(unknown), (each["message"] for each in unknown), strict=True)) == {
        "pillar/top.sls:3": "there is no nodegroup 'wbes'. Did you mean 'webs'?",
        "pillar/top.sls:4": "there is no nodegroup 'inner'.",
        "states/top.sls:2": "there is no nodegroup 'lab'.",
        "tower/tower.sls:2": "there is no nodegroup 'dbs'.",
    }


@pytest.mark.one_salt
def test_targets_that_match_nobody_by_a_slip(tmp_path):
    files = {
        "pillar/top.sls": "base:\n  os:Debian: []\n  os:a: [match: grain]\n  a,b: [match: list]",
        "tower/tower.sls": "base:\n  - g@os:a: []\n  - G@os=a: []\n  - web[1,2] or G;@a;b: []",
        "states/top.sls": "base:\n  web1,web2: []\n  os:a: [match: grains]\n  a:b: [match: data]",
    }
    slips = found(Master(tmp_path, files, ext_pillar=TOWER).check(), "quirk")
    assert {at: each["message"][-20:] for at, each in zip(places(slips), slips, strict=True)} == {
        "pillar/top.sls:2": "in, put G@ before it",
        "states/top.sls:2": "ds, put L@ before it",
        "states/top.sls:3": "id you mean 'grain'?",
        "tower/tower.sls:2": " @ must be a capital",
        "tower/tower.sls:3": "he key and the value",
    }


def test_a_slip_in_pillar_salt_is_placed_in_any_dialect(tmp_path):
    files = {
        "states/salt/defaults.yaml": (REPO / "states/salt/defaults.yaml").read_text(),
        "tower/tower.sls": "base: ['web*': [a]]",
        "tower/a.sls": "salt:\n  master:\n    webhok: {secret: s3cret}\n  version: 3006.10"
        "\n  minion: {config: {auth_tries: s3cret, master: [a, b], own: 1}}",
    }
    master = Master(tmp_path, files, ext_pillar=TOWER)
    errors = master.check()["errors"]
    assert places(errors) == ["tower/a.sls:3", "tower/a.sls:4", "tower/a.sls:5"]
    assert "s3cret" not in json.dumps(errors)
    assert {(each["kind"], *each["minions"]) for each in errors} == {
        ("bad-setting", "web1", "web2")
    }
    # Another formula of that name has keys of its own.
    write_tree(tmp_path, {"states/salt/defaults.yaml": "salt: {version: ''}"})
    assert master.check()["errors"] == []


@pytest.mark.parametrize(("merge_lists", "lines"), [(False, [2, 4, 8]), (True, [2, 4, 5, 8])])
def test_what_salt_merges_back_after_stack_dropped_it(tmp_path, merge_lists, lines):
    files = {
        "pillar/top.sls": "base: {'*': [a]}",
        "pillar/a.sls": "{a: {old: 1}, b: {old: 1}, c: [old], d: {x: 1}, f: {g: {old: 1} } }",
        "s/s.cfg": "a.yml\nb.yml",
        "s/a.yml": "b: {old: 2, new: 2}",
        "s/b.yml": """
            a:
              __: overwrite
              new: 1
            b: {__: remove, old: null}
            c: [__: overwrite, new]
            d: {__: overwrite, x: 2}
            e: {__: overwrite, x: 2}
            f: {g: {__: overwrite, new: {{ minion_id }} }}
            """,
    }
    master = Master(
        tmp_path, files, ext_pillar=[{"stack": "ROOT/s/s.cfg"}], pillar_merge_lists=merge_lists
    )
    assert master.served("web1")["a"] == {"old": 1, "new": 1}
    warnings = found(master.check(), "quirk")
    assert places(warnings) == [f"s/b.yml:{line}" for line in lines]
    assert "stack drops data from a, but Salt merges back" in warnings[0]["message"]


def test_what_salt_merges_back_after_reclass_overwrote_it(tmp_path):
    files = {"pillar/top.sls": "base: {'*': [a]}", "pillar/a.sls": "a: {old: 1}"}
    files |= {"r/nodes/m.yml": "parameters:\n  ~a: {new: 1}", "r/classes/c.yml": ""}
    source = {"reclass": {"inventory_base_uri": "ROOT/r"}}
    master = Master(tmp_path, files, {"m": {"os": "X"}}, ext_pillar=[source])
    assert master.served("m")["a"] == {"old": 1, "new": 1}
    assert places(found(master.check(), "quirk")) == ["r/nodes/m.yml:2"]


@pytest.mark.parametrize("call", ["salt['extra.port']()", "salt.extra.port()"])
def test_a_module_that_only_the_branch_has(tmp_path, call):
    files = {
        "lab/states/_modules/extra.py": "def port(): return 1",
        "lab/pillar/top.sls": "lab: {'web*': [a]}",
        "lab/pillar/a.sls": f"a: {{{{ {call} }}}}",
        "lab/tower/tower.sls": "base: [db1: [a]]",
        "lab/tower/a.sls": f"a: {{{{ {call} }}}}",
    }
    roots = {
        f"{kind}_roots": {"__env__": [f"ROOT/__env__/{folder}"]}
        for kind, folder in (("file", "states"), ("pillar", "pillar"))
    }
    master = Master(
        tmp_path, files, ext_pillar=[{"tower": "ROOT/__env__/tower/tower.sls"}], **roots
    )
    errors = master.check("lab")["errors"]
    assert places(errors) == ["lab/pillar/a.sls:1", "lab/tower/a.sls:1"]
    assert all("runs base's modules" in error["message"] for error in errors), errors


def test_many_minions_are_shared_among_workers_and_none_is_lost(tmp_path):
    minions = {f"m{number:03}": {"number": number} for number in range(130)}
    files = {"tower/tower.sls": "base: [a]", "tower/a.sls": "a: {{ 1 / (grains.number % 7) }}"}
    (error,) = Master(tmp_path, files, minions, ext_pillar=TOWER).check()["errors"]
    assert error["minions"] == list(minions)[::7]


@pytest.mark.one_salt
@pytest.mark.parametrize(
    ("target", "kinds"),
    [
        ("*", []),
        ("web*", []),
        ("vc1", []),
        ("vc1.esxi.*", []),
        ("not G@kernel:proxy", []),
        ("web* and G@os:Debian", []),
        ("G@id:web1", []),
        ("*db* and not vc1.*", []),
        ("G@role:db", ["grain-match"]),
        ("db1 or P@role:db.*", ["grain-match"]),
        ("* and G@role:db and not G@tier:lab", ["grain-match"]),
        ("S@10.0.0.0/8", ["grain-match"]),
        ("N@claimed", ["grain-match"]),
        ("N@unheard_of or G@role:db", ["grain-match"]),
        ("*.example.org", ["identity-match"]),
        ("vc*", ["identity-match"]),
        ("v?1.*", ["identity-match"]),
        ("E@.*db", ["identity-match"]),
        ("*db* and not G@kernel:proxy", ["identity-match"]),
    ],
)
def test_matchers_that_others_can_satisfy(tmp_path, target, kinds):
    top = write_tree(tmp_path, {"top.sls": f"{{{{ saltenv }}}}:\n  '{target}': [a]"}) / "top.sls"
    opts = {"saltern.identity_parents": {"vc1": {}}, "nodegroups": {"claimed": "G@role:db"}}
    assert [finding.kind for finding in targets.in_top(str(top), opts)] == kinds


def test_a_stack_selector_on_grains():
    opts = {"ext_pillar": [{"stack": {"grains:role": {}, "grains:id": {}, "opts:id": {}}}]}
    assert [str(f.problem) for f in targets.in_config(opts)] == ["the stack selector 'grains:role'"]


def test_an_outline_keeps_lines_and_skips_only_what_it_cannot_read():
    source = (
        "{% set a = {\n 1: 2} %}\nbad: [{% if a %}]{% else %}]{% endif %}\ngood:\n  - {{ a }}.x"
    )
    (node,) = outline.parse(source)
    assert (node.text, node.line, node.below[0].line) == ("good", 4, 5)
