from pathlib import Path

import pytest

from saltern.deploy.checks import top_files

pytestmark = pytest.mark.one_salt

OUT = "the link leads out of"

UNFIT = {
    "pillar": ({"states/x": Path("../pillar")}, f"states/x: {OUT} the served"),
    "root_link": ({"states/x": Path("../.pillar")}, f"states/x: {OUT} the served"),
    "indirect": ({"_modules/x": Path("../pillar/top.sls")}, f"_modules/x: {OUT} the served"),
    "absolute": ({"pillar/x.sls": Path("/etc/hostname")}, f"pillar/x.sls: {OUT} the repository"),
    "sibling": ({"states/x": Path("../../../../base")}, f"states/x: {OUT} the repository"),
    "loop": ({"states/a/x": Path("../b"), "states/b/x": Path("../a")}, "leads back to itself"),
    "self": ({"states/x": Path("x")}, "states/x: the link leads back to itself"),
    "chain": ({f"states/{n}": Path(str(n + 1)) for n in range(1500)}, "more than 40 links"),
    "doubling": (
        {"states/d20/x": ""}
        | {f"states/d{n}/{name}": Path(f"../d{n + 1}") for n in range(20) for name in "ab"},
        "with such links followed, the commit has more than 200000 files",
    ),
    "to_the_root": ({"docs/x": Path("..")}, "docs/x: the link leads back to itself"),
    "seal": ({".saltern-seal": Path("README.md")}, "the name .saltern-seal is reserved"),
    "reserved": ({"pillar/.states/x": ""}, "pillar/.states/x: the name .states is reserved"),
    "no_states": ({"states": Path(".")}, "states/: the commit has no such folder"),
    "module": ({"_modules/x.py": "x = 1\ndef ("}, "_modules/x.py:2: Python syntax error"),
    "py_sls": ({"states/x.sls": "#!py\ndef ("}, "states/x.sls:2: Python syntax error"),
    "top": ({"states/top.sls": "base:\n  a: ["}, "states/top.sls:2: YAML syntax error"),
    "pillar_top": ({"pillar/top.sls": "{% if %}"}, "pillar/top.sls:1: Jinja syntax error"),
    "tower": ({"pillar/tower.sls": "base: ["}, "pillar/tower.sls:1: YAML syntax error"),
}


def test_unfit_commits_are_refused_by_file_and_leave_nothing(deployment):
    commits = {name: deployment.author.push(name, files) for name, (files, _) in UNFIT.items()}
    report = deployment.refresh()
    for name, (_, reason) in UNFIT.items():
        assert reason in report["refused"][name]
        assert not (deployment.site.checkouts / commits[name]).exists()
    assert list(deployment.site.deployed()) == ["base"]
    assert report["result"], "a side branch does not fail the refresh"


def test_last_good_commit_stays_until_the_fix(deployment):
    good = deployment.site.deployed()["base"]
    bad = deployment.author.push("main", {"states/top.sls": "base: [secret"})
    for _ in range(2):
        report = deployment.refresh()
        assert not report["result"]
        assert "secret" not in report["refused"]["base"]
    shown = deployment.status()["environments"]["base"]
    assert shown["commit"] == good
    assert shown["error"].startswith(f"refused {bad[:12]}: states/top.sls:1")

    fixed = deployment.author.push("main", {"states/top.sls": "base: {}"})
    assert deployment.refresh() == {
        "result": True,
        "changes": {"base": {"old": good, "new": fixed}},
    }
    assert deployment.status()["environments"]["base"]["error"] is None


def test_harmless_oddities_are_served(deployment):
    files = {
        "states/app/files/script.py": "print {{ greeting }}",
        "states/alias": Path("app"),
        "pillar/shared.yaml": Path("../states/salt/defaults.yaml"),
        "_modules/windows.py": b"\xef\xbb\xbfx = 1\r\ny = 2",
        "states/top.sls": b"\xef\xbb\xbf{{ saltenv }}:\r\n  web: [a]",
    }
    commit = deployment.author.push("dev", files)
    assert deployment.refresh() == {
        "result": True,
        "changes": {"dev": {"old": None, "new": commit}},
    }


@pytest.mark.parametrize(
    "text",
    [
        "",
        "---\n# nothing yet\n",
        "{{ saltenv }}:\r\n  '*':\r\n    - a",
        "base:\n  {{ grains['id'] }}:\n    - {{ salt['pillar.get']('role') }}\n",
        "base:\n  '*': [a]\n{{ salt['cp.get_file_str']('salt://more') }}\n",
        "base:\n{% for role in pillar.roles %}\n  {{ role }}: [x]\n{% endfor %}",
        "{% import_yaml 'roles.yaml' as roles %}base: {{ roles | json }}",
        "base:\n  {{ 'a' | regex_escape }}: [x]",
        "base:\n  '{{ grains.a }}': [x]\n  '{{ grains.b }}': [y]",
        "base:\n  - !optional x",
    ],
)
def test_top_files_that_work_pass(text):
    assert top_files.problem(text, []) is None


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("{{ saltenv }}:\n  '*':\n    - a\n   - b\n", ":4: YAML syntax error"),
        ("base:\n  {{ grains.id }}: [a\n  b: c: d\n", ":3: YAML syntax error"),
        ("base:\n  *: [a]\n", ":2: YAML syntax error"),
        ("base:\n  a: [x]\n  a: [y]\n", ":3: 'a' stands twice"),
        ("- a\n", ":1: a top file is a mapping"),
        ("base:\n{% for a in b %}\n", ":2: Jinja syntax error"),
        ("[" * 5000, ": not YAML"),
    ],
)
def test_top_files_that_cannot_work_are_named_by_line(text, problem):
    assert top_files.problem(text, []).startswith(problem)
