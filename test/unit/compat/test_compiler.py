"""The deploy gate on a Salt whose compiler has changed."""

import json
import subprocess
import sys

import pytest

from support import REPO
from support.changed_salt import changed_salt
from support.deploy import Deployment, make_remote
from support.review import MINIONS, GatedMaster, accept

FILES = {"pillar/top.sls": "base: {'*': [a]}", "pillar/a.sls": "a: 1"}
BREAKS_DB1 = {"pillar/a.sls": "a: {{ 1 // (grains.cpus - 8) }}"}
REFUSED = "it would break the pillar of 1 minion. db1: pillar/a.sls:1: ZeroDivisionError"
PILLAR = "pillar/__init__.py"

# These changes mean the same on every release of Salt.
pytestmark = pytest.mark.one_salt


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({PILLAR: {"_external_pillar_data": "_run"}}, "the probe 'pillar compiler' fails"),
        # No probe foresees these: every minion would seem broken, or no error have its file.
        ({"fileclient.py": {"_find_file": "_locate"}}, "the probe 'control compile' fails"),
        ({"template.py": {"tmplpath": "source"}}, "the probe 'control compile' fails"),
        # Fresh loaders take over, whether or not a probe foresaw the change.
        ({"loader/lazy.py": {"LOADED_BASE_NAME": "PACKAGE"}}, REFUSED),
        ({PILLAR: {"self.minion_id": "self.minion"}}, REFUSED),
    ],
)
def test_a_commit_that_breaks_a_minion_never_passes(tmp_path, monkeypatch, changes, words):
    monkeypatch.setenv("PYTHONPATH", changed_salt(tmp_path / "changed", changes)["PYTHONPATH"])
    assert words in GatedMaster(tmp_path, FILES).objection(BREAKS_DB1)


REFRESH = """
import json, sys
import salt.config, salt.loader
opts = salt.config.master_config(sys.argv[1])
runners = salt.loader.runner(opts, utils=salt.loader.utils(opts))
refresh, status = runners["saltern.refresh"], runners["saltern.status"]
print(json.dumps([refresh(), status(), refresh(force=True)]))
"""


def test_refresh_and_status_work_where_the_compiler_does_not_even_load(tmp_path):
    make_remote(tmp_path)
    deployment = Deployment(tmp_path)
    config = json.loads((tmp_path / "master").read_text())
    config |= {"module_dirs": [str(REPO / "states")], "utils_dirs": [str(REPO / "_utils")]}
    (tmp_path / "master").write_text(json.dumps(config | {"saltern.gate": True}))
    assert deployment.refresh()["result"]
    accept(deployment.opts, MINIONS)
    fix = deployment.author.push("main", {"pillar/site/web1.sls": "a: 1"})

    changes = {PILLAR: {"Pillar": "Compiler"}, "loader/lazy.py": {"LOADED_BASE_NAME": "PACKAGE"}}
    env = changed_salt(tmp_path / "changed", changes)
    command = [sys.executable, "-c", REFRESH, tmp_path / "master"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    refused, status, forced = json.loads(done.stdout)
    assert "the probe 'compiler import' fails" in refused["refused"]["base"]
    problems = "\n".join(status["problems"])
    assert "saltern.compat.compiler.pillars does not load on this Salt" in problems
    assert "the probe 'reusable loaders' fails" in problems
    assert forced["changes"]["base"]["new"] == fix
