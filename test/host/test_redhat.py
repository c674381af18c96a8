"""A master of the RedHat family, with the real dnf, rpm and firewalld."""

import base64
import json
import subprocess

import pytest

from host import test_master
from support.host import Network
from support.host_onedir import MAJOR, VERSION
from support.host_packages import OLDER
from support.host_site import (
    BOOTSTRAP,
    ORIGIN,
    await_minion,
    await_upgrade,
    by_id,
    changed,
    checks_of,
    deploy,
    machine,
    main_pid,
    mirror_flags,
    push,
    salt,
    shell,
)
from support.manual import examples
from support.signing import Keyring

SERVICES = "salt-master", "salt-minion"


@pytest.fixture(scope="module")
def network():
    with Network() as network:
        yield network


@pytest.fixture(scope="module")
def bare(network):
    host = machine(network, "salt", "redhat")
    shell(host, f"git clone {ORIGIN} /srv/salt; systemctl start firewalld")
    # This master takes over from one that is lost, and its own pillar holds a secret.
    with Keyring() as old:
        backup = subprocess.check_output(
            ["tar", "-C", old.home, "--exclude=S.*", "--transform=s,^.,gpgkeys,", "-cz", "."]
        )
        secret = f"#!yaml|gpg\npassword: {json.dumps(old.encrypt('hunter2'))}\n"
    push(host, {"pillar/salt/master.sls": secret, "public_keys/salt.asc": old.public})
    shell(host, f"echo {base64.b64encode(backup).decode()} | base64 -d >/root/gpgkeys.tar.gz")
    shell(host, examples("docs/secrets.md", "Back up and restore")[1] + "git -C /srv/salt pull -q")
    return host


@pytest.fixture(scope="module")
def output(bare, network):
    return shell(bare, f"{BOOTSTRAP} {mirror_flags(network, 'redhat')}")


@pytest.fixture(scope="module")
def host(bare, output):
    await_minion(bare, "salt")
    return bare


def versions(host):
    return host.check_output("rpm -q --qf '%{VERSION} ' salt salt-master salt-minion").split()


def apply(host, settings, *flags):
    return salt(host, "salt", "state.apply", "salt.master", f"pillar={{salt: {settings}}}", *flags)


def test_no_other_version_stands_in_for_a_missing_one(bare, network):
    done = bare.run(f"{BOOTSTRAP} {mirror_flags(network, 'redhat')} --version {MAJOR}.999")
    assert done.rc == 2
    assert f"cannot install Salt {MAJOR}.999" in done.stderr
    assert not bare.exists("salt-call")


def test_the_newest_release_of_the_pinned_version_is_installed_and_stays(host):
    assert versions(host) == [VERSION] * 3
    assert host.run("dnf --quiet check-update").rc == 0


@pytest.mark.parametrize("check", checks_of(test_master))
def test_what_holds_on_any_master(host, check):
    check(host)


def test_a_restored_key_is_kept_and_reads_the_secrets(host):
    assert salt(host, "salt", "pillar.get", "password", "unmask=True") == "hunter2"
    shell(host, "diff -r /etc/salt/public_keys /srv/salt/public_keys")
    assert host.check_output("find /etc/salt/gpgkeys/ ! -user salt") == ""
    assert host.check_output("ps -o user= -C gpg-agent") == "salt"


def test_closed_ports_get_a_warning_and_are_opened_on_request(host, output):
    def open_ports():
        ask = "firewall-cmd --zone=internal --list-ports"
        return [sorted(host.check_output(f"{ask} {how}").split()) for how in ("", "--permanent")]

    assert "firewalld_zone" in output
    settings = "{master: {firewalld_zone: internal}}"
    assert changed(apply(host, settings, "test=True")) == {"salt_master_firewall"}
    assert open_ports() == [[], []]
    assert changed(apply(host, settings)) == {"salt_master_firewall"}
    assert open_ports() == [["4505/tcp", "4506/tcp"]] * 2


def test_a_master_still_deploys_after_rpm_has_replaced_its_main_config(host):
    shell(host, "chown root /etc/salt/master")
    deploy(host, {"pillar/salt/minion.sls": "greeting: hello"})
    assert host.file("/srv/salt/envs/base/pillar/salt/minion.sls").contains("hello")


def test_salt_changes_its_version_and_both_daemons_come_back(host):
    # rpm keeps a config file that was edited, and its owner.
    shell(host, "echo 'keep_jobs_seconds: 7200' >>/etc/salt/master")
    pids = {main_pid(host, name) for name in SERVICES}
    results = by_id(apply(host, f"{{version: '{OLDER}', master: {{firewalld_zone: internal}}}}"))
    assert results["salt_version"]["changes"]["salt"] == {"old": f"{VERSION}-0", "new": OLDER}
    assert results["salt_master_firewall"]["changes"] == {}
    await_upgrade(host)
    assert versions(host) == [OLDER] * 3
    assert not {main_pid(host, name) for name in SERVICES} & {0, *pids}
    await_minion(host, "salt")
    test_master.test_the_master_can_read_all_of_its_config_again(host)


def test_a_master_without_salt_call_gets_its_minion_and_then_the_pinned_version(host, network):
    shell(host, "systemctl stop salt-minion; rpm --erase salt-minion")
    output = shell(host, f"{BOOTSTRAP} {mirror_flags(network, 'redhat')} --version {VERSION}")
    assert f"Changing Salt {OLDER}-0 to {VERSION}-0" in output
    assert versions(host) == [VERSION] * 3
    assert all(main_pid(host, name) for name in SERVICES)
