"""The gate and `check` judge the same commits alike."""

import json

import pytest

from saltern.errors import SalternError
from saltern.review import in_clone, verdict
from saltern.review.checking.check import check
from saltern.review.diffing.diff import diff
from saltern.review.report import show
from saltern.review.sources import tree
from saltern.review.verdict import Summary
from support import REPO, write_tree
from support.repository import commit_all, git, snapshot
from support.review import MINIONS, GatedMaster, places

pytestmark = pytest.mark.one_salt

TEN = "users: [a, b, c, d, e, f, g, h]\nmail: {host: s3cret, port: 25}"
FILES = {
    "pillar/top.sls": "base: {'*': [small], 'db1': [config]}",
    "pillar/small.sls": "{% import_yaml 'imported.yaml' as data %}small: {{ data }}",
    "pillar/imported.yaml": "[1]",
    "pillar/config.sls": "salt: {minion: {config: {a: 1}}}",
    "pillar/tower.sls": "base: ['site/*.sls']",
    "pillar/site/data.sls": TEN,
    "states/salt/defaults.yaml": (REPO / "states/salt/defaults.yaml").read_text(),
}
TOWER = [{"tower": "ROOT/envs/__env__/pillar/tower.sls"}]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"pillar/site/data.sls": None, "pillar/site/data.yaml": TEN},
            "it would wipe out the pillar of 3 minions. db1, web1, web2: more than 50% of the "
            "pillar would be gone (saltern.gate_max_loss): db1 would keep 2 of 12 values.",
        ),
        ({"pillar/top.sls": None}, "pillar_roots would give nothing to any minion"),
        (
            {"pillar/site/data.sls": f"{{% if grains.cpus != 4 %}}\n{TEN}\n{{% endif %}}"},
            "wipe out the pillar of 1 minion. web2: more than 50%",
        ),
        (
            {"pillar/config.sls": "salt:\n  minion:\n    masterless: s3cret\n  verison: 1"},
            "db1: pillar/config.sls:3: salt:minion:masterless must be true or false, without "
            "quotes. db1: pillar/config.sls:4: salt:verison is not a setting.",
        ),
        # All the data moves, to other keys and to another source.
        (
            {"pillar/site/data.sls": None, "pillar/small.sls": TEN.replace(":", "2:") + "\nb: 1"},
            None,
        ),
    ],
)
def test_what_the_gate_refuses(tmp_path, changes, words):
    reason = GatedMaster(tmp_path, FILES, ext_pillar=TOWER).objection(changes)
    if words:
        assert words in reason
        assert reason.endswith("force=True") and "s3cret" not in reason
    else:
        assert reason is None


def test_a_candidate_of_the_first_release_answers_with_its_errors_alone(tmp_path):
    first = "def broken_minions(conf_file, env, checkout, code, ids): return {ids[0]: ['a:1: b']}"
    changes = {
        "states/_utils/saltern/review/gate.py": first,
        "states/_utils/saltern/__init__.py": "",
    }
    assert "break the pillar of 1 minion. db1: a:1: b." in GatedMaster(tmp_path, FILES).objection(
        changes
    )


@pytest.mark.parametrize(
    ("setting", "kept", "is_refused"),
    [
        (None, 5, False),
        (None, 4, True),
        (0, 9, True),
        (0, 10, False),
        ("90%", 1, False),
        (100, 0, False),
    ],
)
def test_the_threshold_is_a_setting(setting, kept, is_refused):
    before, after = {"m": Summary(values=10)}, {"m": Summary(values=kept)}
    assert bool(verdict.objections(before, after, {"saltern.gate_max_loss": setting})) == is_refused


@pytest.mark.parametrize("setting", [0.5, -1, 101, "most", True])
def test_a_threshold_that_is_no_percentage_is_an_error(setting):
    with pytest.raises(SalternError, match="whole percentage"):
        verdict.objections({}, {}, {"saltern.gate_max_loss": setting})


def test_one_kind_of_fault_does_not_excuse_another():
    wrong = Summary.of_json({"bad_settings": [["a.sls", 1, "wrong"]], "later_fact": 1})
    broken = Summary.of_json({"errors": [["a.sls", 2, "broken"]]})
    untried = Summary(broken.errors, tried=False)
    pairs = (wrong, wrong), (wrong, broken), (broken, wrong), (broken, broken), (untried, broken)
    found = [verdict.objections({"m": old}, {"m": new}, {}) for old, new in pairs]
    assert [[each.kind for each in one] for one in found] == [[], ["broken"], [], [], ["broken"]]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = snapshot(tmp_path_factory.mktemp("site") / "clone")
    minions = json.dumps({**MINIONS, "salt": MINIONS["web1"]})
    write_tree(folder, {"pillar/site/common.sls": TEN, "minions.json": minions})
    commit_all(folder)
    git(folder, "tag", "start")
    return folder


@pytest.fixture
def clone(site, monkeypatch):
    git(site, "checkout", "-qfB", "main", "start")
    git(site, "clean", "-qfd")
    monkeypatch.chdir(site)
    return site


def checked(*ignore):
    with tree.scratch() as space:
        workspace = in_clone.Workspace(in_clone.Flags(), space)
        mounted = workspace.current()
        return check(mounted, workspace.fleet(mounted), ignore, proposal=workspace.proposal("base"))


def test_check_reports_the_files_that_the_deploy_refuses(clone):
    (clone / "states/leak").symlink_to("../pillar")
    (error,) = checked()["errors"]
    assert (error["kind"], error["file"]) == ("no-deploy", "states/leak")
    (clone / "states/leak").unlink()
    # It is in base already, and no less wrong for that.
    commit_all(write_tree(clone, {"_modules/bad.py": "import os\ndef"}))
    report = checked()
    assert (places(report["errors"]), report["retcode"]) == (["_modules/bad.py:2"], 1)


def test_check_reports_code_on_which_the_master_could_not_deploy(clone):
    write_tree(clone, {"_runners/saltern_deploy.py": "import absent"})
    (error,) = checked()["errors"]
    assert "the runner saltern.refresh would not load" in error["message"]


def test_check_and_diff_see_a_wipe_out_before_and_after_its_commit(clone):
    (clone / "pillar/site/common.sls").unlink()
    with tree.scratch() as space:
        workspace = in_clone.Workspace(in_clone.Flags(), space)
        trees = workspace.merge("main", None)
        (broken,) = diff(*trees, workspace.fleet(*trees))["broken"]
    (error,) = checked()["errors"]
    assert error == {"kind": "wipe-out", **broken}
    assert error["minions"] == ["db1", "salt", "web1", "web2"]
    commit_all(clone)
    assert checked()["errors"] == [error]
    assert checked("wipe-out")["retcode"] == 0


def test_check_says_when_it_has_no_base_to_compare_with(clone):
    git(clone, "branch", "-M", "trunk")
    report = checked()
    assert report["retcode"] == 0
    assert "a wipe-out would not show: git knows no base branch here" in show.render(report)


NEEDS_OPTION = {
    "pillar/salt/master.sls": "salt: {master: {config: {site.zone: eu}}}",
    "pillar/site/web1.sls": "zone: {{ opts['site.zone'] }}",
}
TWO_STEPS = "salt:master:config's site.zone yet. If the pillar needs that, take two steps"


def test_pillar_that_needs_an_option_of_the_same_commit_gets_the_two_steps(clone, tmp_path):
    write_tree(clone, NEEDS_OPTION)
    (error,) = checked()["errors"]
    assert (error["kind"], places([error])) == ("no-deploy", ["pillar/site/web1.sls:1"])
    assert TWO_STEPS in error["message"]

    files = FILES | {"pillar/top.sls": "base: {db1: [salt.master]}", "pillar/salt/master.sls": ""}
    write_tree(tmp_path, {"a/.keep": "", "b/.keep": ""})
    assert TWO_STEPS in GatedMaster(tmp_path / "a", files, ext_pillar=TOWER).objection(NEEDS_OPTION)
    applied = GatedMaster(tmp_path / "b", files, ext_pillar=TOWER, **{"site.zone": "eu"})
    assert applied.objection(NEEDS_OPTION) is None
