"""What holds on any master that `salt.master` built. Test Kitchen runs these too."""

import json

import pytest

from support import eventually
from support.host_site import await_minion, changed, salt


@pytest.fixture(scope="module", autouse=True)
def connected(master):
    await_minion(master, "salt")


def test_services_run_and_start_at_boot(master):
    for name in "salt-master", "salt-minion", "saltern-restart.path":
        assert master.service(name).is_running, name
        assert master.service(name).is_enabled, name


def test_the_master_runs_as_salt_and_owns_the_environments(master):
    pid = master.check_output("systemctl show --value -p MainPID salt-master")
    assert master.file(f"/proc/{pid}/status").contains(f"^Uid:.{master.user('salt').uid}\\b")
    assert master.check_output("find /srv/salt/envs ! -user salt") == ""


def test_the_master_can_read_all_of_its_config_again(master):
    master.run_expect([0], "runuser -u salt -- cat /etc/salt/master /etc/salt/master.d/*.conf")


def test_status_is_healthy(master):
    def status():
        report = json.loads(master.run("salt-run --out=json saltern.status").stdout)
        return report["healthy"] and report

    assert eventually(status, seconds=60, pause=3)["environments"]["base"]["commit"]


def test_the_clone_is_left_as_it_was(master):
    assert master.check_output("git -C /srv/salt status --porcelain") == ""


def test_neither_pillar_nor_git_is_served(master):
    served = salt(master, "salt", "cp.list_master")
    assert "salt/master.sls" in served
    assert not [name for name in served if name.startswith(("pillar/", ".git"))]


def test_a_highstate_manages_the_master_and_changes_nothing(master):
    returned = salt(master, "salt", "state.apply")
    assert changed(returned) == set()
    assert {"salt.master", "salt.minion"} <= {state["__sls__"] for state in returned.values()}
