"""An administrator's day: pushes and changes of config, on daemons that systemd runs."""

from support import eventually
from support.host_site import (
    APPLY_MASTERLESS,
    BOOTSTRAP,
    await_minion,
    await_restart,
    by_id,
    changed,
    deploy,
    main_pid,
    mirror_flags,
    push,
    salt,
    shell,
    write,
)

SERVICES = "salt-master", "salt-minion"


def set_master(master, config):
    # A scheduled refresh could find new code first, and restart the master under a test's job.
    config = {"schedule": {"saltern_refresh": None}, **config}
    deploy(master, {"pillar/salt/master.sls": {"salt": {"master": {"config": config}}}})


def set_minions(master, settings):
    only_web1 = "{% if grains.id == 'web1' %}salt: {minion: " + settings + "}{% endif %}"
    deploy(master, {"pillar/salt/minion.sls": only_web1})


def test_a_second_bootstrap_changes_nothing(master, network):
    def facts():
        # The minion itself rewrites _schedule.conf.
        files = "find /etc/salt/*.d /etc/apt /etc/systemd -type f ! -name '_*' -printf '%p %T@\\n'"
        return [master.check_output(files), *(main_pid(master, name) for name in SERVICES)]

    before = facts()
    output = shell(master, f"{BOOTSTRAP} {mirror_flags(network)}")
    assert "salt_master_service" in output and "changed=" not in output
    output = shell(master, APPLY_MASTERLESS)
    assert "salt_master_service" in output and "changed=" not in output
    assert facts() == before


def test_a_new_minion_has_nothing_left_to_do(master, minion):
    assert changed(salt(master, "web1", "state.apply")) == set()
    assert salt(master, "web1", "config.get", "master_ip") == "127.0.0.1"
    assert minion.file("/etc/salt/minion.d/bootstrap.conf").contains("^master: '127.0.0.1:4506'")


def test_a_minion_is_not_given_the_masters_pillar(master, minion):
    set_master(master, {})
    assert "master" in salt(master, "salt", "pillar.items")["salt"]
    assert "salt" not in salt(master, "web1", "pillar.items")


def test_a_pushed_branch_is_served_and_stays_out_of_base(master, minion):
    pid = main_pid(master, "salt-master")
    files = {
        "states/motd.sls": "# platforms: [linux]\n"
        "/etc/greeting: {file.managed: [contents_pillar: greeting]}\n",
        "pillar/salt/common.sls": "greeting: hello from the branch\n",
    }
    push(master, files, branch="feature/x")
    assert changed(salt(master, "salt", "state.apply", "salt.refresh_repo")) <= {
        "salt_refresh_repo"
    }
    assert changed(salt(master, "web1", "state.apply", "motd", "saltenv=feature/x"))
    assert minion.file("/etc/greeting").content_string == "hello from the branch\n"
    assert "motd" not in salt(master, "web1", "cp.list_states")
    assert master.check_output("find /srv/salt/envs ! -user salt") == ""
    assert main_pid(master, "salt-master") == pid


def test_a_config_that_salt_could_not_load_is_refused(master):
    config = master.file("/etc/salt/master.d/master.conf")
    before = config.content_string, main_pid(master, "salt-master")
    # The deploy gate would refuse it as a commit.
    pillar = "pillar={salt: {master: {config: {worker_threads: many}}}}"
    results = by_id(salt(master, "salt", "state.apply", "salt.master", pillar))
    assert results["salt_master_config"]["result"] is False
    assert "worker_threads" in results["salt_master_config"]["comment"]
    assert not results["salt_master_restart"]["changes"]
    assert (config.content_string, main_pid(master, "salt-master")) == before


def test_a_master_option_returns_in_full_and_then_restarts(master):
    pids = {name: main_pid(master, name) for name in SERVICES}
    set_master(master, {"keep_jobs_seconds": 7200})
    expected = {"salt_master_config", "salt_master_restart"}
    rival = "/etc/salt/master.d/old.conf"
    write(master, rival, "file_roots: {base: [/srv/old]}\n")
    try:
        dry_run = salt(master, "salt", "state.apply", "salt.master", "test=True")
    finally:
        shell(master, f"rm {rival}")
    assert changed(dry_run) == expected
    assert rival in by_id(dry_run)["salt_master_config"]["warnings"][0]
    assert not master.file("/etc/salt/master.d/master.conf").contains("7200")

    returned = salt(master, "salt", "state.apply", "salt.master")
    assert changed(returned) == expected
    assert "salt_master_restarter" in by_id(returned)
    await_restart(master, "salt-master", pids["salt-master"])
    await_minion(master, "salt")
    assert master.check_output("salt-run --out=txt config.get keep_jobs_seconds") == "7200"
    assert main_pid(master, "salt-minion") == pids["salt-minion"]


def test_a_minion_option_lets_later_states_run_and_return(master, minion):
    await_minion(master, "web1")
    pid = main_pid(minion, "salt-minion")
    # Longer than the pause before a restart.
    later = "later: {cmd.run: [name: sleep 5, order: last]}"
    push(master, {"states/later.sls": f"# platforms: [linux]\ninclude: [salt.minion]\n{later}"})
    set_minions(master, "{config: {ping_interval: 7}}")
    returned = salt(master, "web1", "state.apply", "later")
    assert changed(returned) == {"salt_minion_config", "salt_minion_restart", "later"}
    await_restart(minion, "salt-minion", pid)
    await_minion(master, "web1")
    assert salt(master, "web1", "config.get", "ping_interval") == 7


def test_new_master_code_ends_in_a_restart_by_systemd(master):
    pid = main_pid(master, "salt-master")
    library = master.file("/srv/salt/_utils/saltern/__init__.py").content_string
    pillar = master.file("/srv/salt/_pillar/tower.py").content_string
    # Each half is useless without the other, so a mix of old and new code would show.
    pillar += (
        "\n\ndef ext_pillar(*args, **kwargs):\n"
        "    import saltern\n    return {'edition': saltern.EDITION}\n"
    )
    push(
        master,
        {"_utils/saltern/__init__.py": library + "EDITION = 2\n", "_pillar/tower.py": pillar},
    )
    changed(salt(master, "salt", "state.apply", "salt.refresh_repo"))
    await_restart(master, "salt-master", pid)
    await_minion(master, "salt")
    assert salt(master, "salt", "pillar.items", "unmask=True")["edition"] == 2
    eventually(lambda: not master.file("/srv/salt/envs/.store/restart").exists)
    assert master.service("saltern-restart.path").is_running


def test_a_disabled_minion_stays_stopped_when_its_config_changes(minion):
    def apply(settings):
        pillar = f"pillar='{{salt: {{minion: {settings}}}}}'"
        return shell(minion, f"salt-call --retcode-passthrough state.apply salt.minion {pillar}")

    service = minion.service("salt-minion")
    apply("{service: {enabled: false}}")
    eventually(lambda: not service.is_running)
    assert "will restart" not in apply("{service: {enabled: false}, config: {ping_interval: 9}}")
    assert minion.file("/etc/salt/minion.d/minion.conf").contains("ping_interval: 9")
    assert not service.is_running and not service.is_enabled

    apply("{}")
    assert service.is_running and service.is_enabled
