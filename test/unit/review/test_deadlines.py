"""A compile that does not end is an error, and leaves no process behind."""

import subprocess
import sys

import psutil
import pytest

from saltern.errors import SalternError
from saltern.review.compile import clock
from support import REPO, eventually
from support.review import GatedMaster, Master, places

pytestmark = pytest.mark.one_salt

FILES = {"pillar/top.sls": "base: {'*': [a]}", "pillar/a.sls": "a: 1"}
ENDLESS = "a: 1\n{% for _ in range(99999) %}{% for _ in range(99999) %}{% endfor %}{% endfor %}"
SOON = {"saltern.pillar_deadline": 2}


def test_check_names_the_file_and_does_not_wait_for_every_minion(tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "MOST_TIMEOUTS", 1)
    errors = Master(tmp_path, FILES | {"pillar/a.sls": ENDLESS}, **SOON).check()["errors"]
    assert places(errors) == ["None:None", "pillar/a.sls:2"]
    assert [error["minions"] for error in errors] == [["web1", "web2"], ["db1"]]


def test_a_state_top_file_has_a_deadline_too(tmp_path):
    master = Master(tmp_path, {"states/top.sls": ENDLESS}, {"m": {"os": "X"}}, **SOON)
    (error,) = master.check()["errors"]
    assert error["file"] == "states/top.sls" and "saltern.pillar_deadline" in error["message"]


def test_a_compile_that_cannot_be_interrupted_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "GRACE_SECONDS", 0)
    stubborn = (
        "#!py\nimport signal, time\nsignal.signal(signal.SIGALRM, signal.SIG_IGN)\ntime.sleep(999)"
    )
    with pytest.raises(SalternError, match="past its deadline"):
        Master(tmp_path, FILES | {"pillar/a.sls": stubborn}, **SOON).check()


REFRESH = """
import pathlib, sys
from saltern.review import gate
from saltern.review.sources import tree
gate.objection(tree.master_options(sys.argv[1]), "base", *map(pathlib.Path, sys.argv[2:]))
"""


def test_nothing_that_the_gate_started_outlives_a_killed_refresh(tmp_path, monkeypatch):
    monkeypatch.delenv("TEST_SALT_FORKS")
    master, started = GatedMaster(tmp_path, FILES), tmp_path / "started"
    waits = f"#!py\nimport os\nos.system('touch {started}; sleep 999')"
    checkouts = master.current, master.checkout({"pillar/a.sls": waits})
    command = [sys.executable, "-c", REFRESH, tmp_path / "master", *checkouts]
    with psutil.Popen(command, cwd=REPO / "_utils", stdin=subprocess.DEVNULL) as refresh:
        eventually(started.exists)
        family = refresh.children(recursive=True)
        refresh.kill()
    assert len(family) >= 4
    eventually(lambda: not any(map(is_alive, family)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
