"""bin/saltern explain, diff and check, with no master."""

import codecs
import json
import os
import pty
import subprocess
import sys
import tempfile

import pytest

from saltern.cli.main import main
from saltern.errors import SalternError
from saltern.review import in_clone, on_master
from saltern.review.compile import workers
from saltern.review.diffing.diff import diff
from saltern.review.explaining.explain import explain
from saltern.review.sources import fleet, merging, tree
from support import write_tree
from support.manual import examples
from support.repository import git, snapshot
from support.review import MINIONS, Master, saltern

# What these commands ask of Salt is tested on both releases through the runners' functions.
pytestmark = pytest.mark.one_salt


def commit(folder, files, branch=None):
    if branch:
        git(folder, "checkout", "-qB", branch, "main")
    write_tree(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change")
    git(folder, "checkout", "-q", "main")


def test_in_a_clone_no_flag_is_needed(tmp_path):
    clone = snapshot(tmp_path / "clone")
    fresh = saltern("check", "--strict", cwd=clone / "pillar")
    assert fresh.returncode == 0, fresh
    assert fresh.stdout.startswith("Checked 1 minion in base: no findings")

    # The work tree's own master config counts: here it gains a stack.
    config = "salt: {master: {config: {ext_pillar: [stack: /srv/salt/envs/__env__/s/s.cfg]}}}"
    files = {"pillar/salt/master.sls": config, "s/s.cfg": "a.yml", "s/a.yml": "a: 1"}
    write_tree(clone, {**files, "minions.json": json.dumps(MINIONS)})
    done = saltern("diff", "base", "--json", cwd=clone)
    (group,) = json.loads(done.stdout)["groups"]
    changes = [(key["key"], key["change"], key["file"]) for key in group["pillar"]]
    assert (done.returncode, group["minions"]) == (1, sorted(MINIONS))
    assert changes[:2] == [
        ("a", "added", "s/a.yml"),
        ("site:domain", "removed", "pillar/site/common.sls"),
    ]
    assert git(clone, "diff", "--cached") == ""

    commit(clone, {}, "proposal")
    git(clone, "switch", "-q", "proposal")
    in_ci = ["sh", "-ec", examples("docs/review.md", "Without a master")[1]]
    subprocess.run(
        in_ci, cwd=clone, env=os.environ | {"SALTERN_PYTHON": sys.executable}, check=True
    )
    assert "```diff\n+ a " in (clone / "comment.md").read_text()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A plain tower tree. Every branch is behind main, which has changed `later` since."""
    folder = tmp_path_factory.mktemp("plain") / "a b"
    files = {
        "t/tower.sls": "base: [a, b]",
        "t/a.sls": "a: s3cret",
        "t/b.sls": "here: {{ tmpldir }}\n\nlater: 1",
    }
    write_tree(folder, {**files, "minions.json": json.dumps(MINIONS)})
    git(folder, "init", "-qb", "main")
    commit(folder, {})
    commit(folder, {"t/a.sls": "a: s3cret-new"}, "feature/x")
    commit(folder, {"t/a.sls": "# A comment\na: s3cret"}, "comment")
    commit(folder, {"t/a.sls": "a: [s3cret"}, "broken")
    commit(folder, {"t/b.sls": "later: 3"}, "conflict")
    commit(folder, {"t/b.sls": "here: {{ tmpldir }}\n\nlater: 2"})
    return folder


@pytest.mark.parametrize(
    ("branch", "code", "text"),
    [
        ("comment", 0, "no change for 3 minions"),
        ("feature/x", 1, "3 minions: db1, web1, web2\n  ~ a  t/a.sls:1\n\nValues are hidden"),
        ("broken", 3, "Would break\n  t/a.sls:1  invalid YAML"),
        ("conflict", 3, "t/b.sls  the merge conflicts"),
        ("faeture/x", 2, "git knows no 'faeture/x'. Did you mean 'feature/x'?"),
    ],
)
def test_the_exit_code_of_diff(repository, monkeypatch, capfd, branch, code, text):
    monkeypatch.chdir(repository)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr(sys, "argv", ["saltern", "diff", "main", branch, "--tower=t/tower.sls"])
    assert main() == code
    printed = "".join(capfd.readouterr())
    assert text in printed
    assert "s3cret" not in printed


def test_a_ci_clone_that_has_the_base_only_as_origins(repository, tmp_path):
    git(tmp_path, "clone", "-qb", "feature/x", repository, "full")
    git(
        tmp_path,
        "clone",
        "-q",
        "--depth=1",
        "--no-single-branch",
        f"file://{repository}",
        "shallow",
    )
    with tree.scratch() as space:
        workspace = in_clone.Workspace(
            in_clone.Flags(sources=[("tower", tmp_path / "full/t/tower.sls")]), space
        )
        trees = workspace.merge("main", "HEAD")
        (group,) = diff(*trees, workspace.fleet(*trees))["groups"]
        assert [key["key"] for key in group["pillar"]] == ["a"]
    with tree.scratch() as space, pytest.raises(SalternError, match="git fetch --unshallow"):
        flags = in_clone.Flags(sources=[("tower", tmp_path / "shallow/t/tower.sls")])
        in_clone.Workspace(flags, space).merge("main", "feature/x")


def test_a_merge_that_the_deploy_would_refuse_is_broken(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tree(snapshot(tmp_path / "clone"), {"_modules/bad.py": "def"}))
    with tree.scratch() as space, pytest.raises(merging.ImpossibleError, match=r"bad\.py:1"):
        in_clone.Workspace(in_clone.Flags(), space).merge("main", None)


def ask(flags, *question):
    with tree.scratch() as space:
        workspace = in_clone.Workspace(flags, space)
        mounted = workspace.current()
        return explain(mounted, workspace.fleet(mounted), *question, unmask=True)


def test_plain_trees_chain_in_the_order_given(tmp_path, monkeypatch):
    files = {"r/nodes/n1.yml": "parameters: {a: 1}", "r/classes/c.yml": ""}
    files |= {"s/s.cfg": "a.yml", "s/a.yml": "a: {{ pillar.a + 1 }}\nb: ${a}"}
    monkeypatch.chdir(write_tree(tmp_path, files))
    sources = [("reclass", tmp_path / "r"), ("stack", tmp_path / "s/s.cfg")]
    report = ask(in_clone.Flags(sources=sources, references=True), "n1", "b")
    assert (report["value"], report["references"][0]["file"]) == (2, "s/a.yml")


def test_an_export_gives_the_masters_answers_and_none_of_its_secrets(tmp_path):
    files = {"pillar/top.sls": "base: {'N@big': [a]}", "pillar/a.sls": "a: {{ grains.cpus }}"}
    minions = {"db1": {"cpus": 8, "vmware": {"host": "vc", "password": "s3cret"}}, "new": None}
    options = {"nodegroups": {"big": "G@cpus:8"}, "ext_pillar": [{"absent": "s3cret"}]}
    master = Master(tmp_path, files, minions, **options)
    text = json.dumps(on_master.export(master.opts, "*"))
    assert "s3cret" not in text
    write_tree(tmp_path, {"export.json": text})
    exported = in_clone.Flags(tmp_path / "export.json", pillar_roots=[tmp_path / "pillar"])
    assert ask(exported, "db1", "a")["value"] == master.served("db1")["a"] == 8
    assert ask(in_clone.Flags(config=tmp_path), "db1", "a")["value"] == 8


@pytest.mark.parametrize(
    "content",
    [
        b'{"format": {"os": "X"}}',
        codecs.BOM_UTF8 + b'{"format":\r\n {"os": "X"}}\r\n',
        '{"format": {"os": "X"}}'.encode("utf-16"),
        b"# By hand\r\nformat:\r\n  os: X",
        b'{"format": 1, "minions": {"format": {"os": "X"}}}',
        b'{"format": "1", "minions": {"format": {"os": "X"}}}',
        b"minions:\n  format: {os: X}",
    ],
)
def test_a_file_of_minions_as_people_save_it(tmp_path, content):
    minions = fleet.of_file(write_tree(tmp_path, {"minions": content}) / "minions")
    assert minions.grains(*minions.ids) == ({"id": "format", "os": "X"}, True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "m.json:1: invalid JSON"),
        (b'{"a": {},\n"b"}', "m.json:2: invalid JSON"),
        (b"[]", "names no minion"),
        (b'{"a": "Minion did not return."}', "the grains of 'a' are not a mapping"),
        (b'{"format": 2}', "has format 2"),
        (b'{"format": null, "minions": {"a": {}}}', "has format None"),
        (b'{"\xe9": {}}', "not UTF-8"),
    ],
)
def test_a_bad_file_of_minions(tmp_path, content, cause):
    with pytest.raises(SalternError, match=cause):
        fleet.of_file(write_tree(tmp_path, {"m.json": content}) / "m.json")


def test_an_id_that_yaml_would_change(tmp_path):
    with pytest.raises(SalternError, match="put it in quotes"):
        fleet.of_file(write_tree(tmp_path, {"m.yaml": "1.10: {os: X}"}) / "m.yaml")


def test_no_room_for_scratch_files_is_not_taken_for_a_difference(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(sys, "argv", ["saltern", "diff", "main"])
    # Only for the call: pytest needs scratch files too.
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
        assert main() == 2
    assert "No such file or directory" in capfd.readouterr().err


def test_a_worker_that_dies_is_an_error_and_not_a_shorter_report():
    with pytest.raises(SalternError, match="died"):
        list(workers.spread(lambda batch: 60 in batch and os._exit(1), 100))


def test_progress_shows_on_a_terminal_only(monkeypatch, capfd):
    monkeypatch.setattr(workers, "PROGRESS_AFTER_SECONDS", -1)
    list(workers.spread(len, 30, "Checked"))
    assert capfd.readouterr().err == ""
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stream, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stream)
        list(workers.spread(len, 30, "Checked"))
        text = b""
        while not text.endswith(b"\x1b[K"):
            text += shown.read(1000)
    assert b"\rChecked 30 of 30 minions" in text
