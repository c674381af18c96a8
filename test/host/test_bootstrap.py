"""One machine, from bootstraps that have to fail to a masterless minion."""

import json

import pytest

from host import test_minion
from support.host import MIRROR, Network
from support.host_onedir import MAJOR, VERSION
from support.host_packages import NEWER, OLDER
from support.host_site import (
    ORIGIN,
    await_upgrade,
    by_id,
    checks_of,
    machine,
    main_pid,
    mirror_flags,
    shell,
    write,
)
from support.signing import Signer

BOOTSTRAP = "'/opt/our site/bin/saltern' bootstrap minion --masterless"


@pytest.fixture(scope="module")
def network():
    with Network() as network:
        yield network


@pytest.fixture(scope="module")
def host(network):
    host = machine(network, "alone")
    shell(host, f"git clone {ORIGIN} '/opt/our site'")
    return host


def candidate(host):
    return host.check_output("apt-cache policy salt-common | awk '/Candidate/ { print $2 }'")


def test_a_key_with_another_fingerprint_is_not_trusted(host, network):
    done = host.run(f"{BOOTSTRAP} {mirror_flags(network)} --fingerprint {'A' * 40}")
    assert done.rc == 2
    assert f"found {network.fingerprint}" in done.stderr
    assert host.check_output("find /etc/apt -name '*salt*'") == ""


def test_a_key_that_comes_with_the_right_one_is_not_trusted(host, network):
    with Signer() as other:
        write(host, "/root/keys", "\ufeff" + other.key.replace("\n", "\r\n"))
    shell(host, f"curl -fsS {MIRROR}/key.asc >>/root/keys")
    flags = f"--key-url file:///root/keys --fingerprint {other.fingerprint}"
    done = host.run(f"{BOOTSTRAP} {mirror_flags(network)} {flags}")
    assert done.rc == 2
    assert f"NO_PUBKEY {network.fingerprint[-16:]}" in done.stderr
    assert not host.exists("salt-call")


def test_no_other_version_stands_in_for_a_missing_one(host, network):
    done = host.run(f"{BOOTSTRAP} {mirror_flags(network)} --version {MAJOR}.999")
    assert done.rc == 2
    assert f"cannot install Salt {MAJOR}.999" in done.stderr
    assert not host.package("salt-common").is_installed


def test_a_failed_state_fails_the_command(host, network):
    write(
        host, "'/opt/our site/pillar/salt/minion.sls'", "salt: {minion: {config: {master_port: 0}}}"
    )
    done = host.run(f"{BOOTSTRAP} {mirror_flags(network)}")
    shell(host, "git -C '/opt/our site' checkout .")
    assert done.rc == 2
    assert "master_port" in done.stdout and "salt.minion failed" in done.stderr
    assert not host.package("salt-minion").is_installed


def test_a_masterless_minion_runs_from_its_clone(host, network):
    shell(host, f"""{BOOTSTRAP} {mirror_flags(network)} --id "007'#" """)
    assert host.service("salt-minion").is_running
    assert host.check_output("salt-call --out=txt grains.get id") == "local: 007'#"
    output = shell(host, "salt-call --retcode-passthrough state.apply")
    assert "salt_minion_service" in output and "changed=" not in output


@pytest.mark.parametrize("check", checks_of(test_minion))
def test_what_holds_on_any_minion(host, check):
    check(host)


def test_the_version_moves_the_pin(host):
    shell(host, "sed -i '/^  version:/d' /etc/salt/minion.d/bootstrap.conf")
    for version, expected in (OLDER, OLDER), (NEWER[:4], NEWER), (MAJOR, VERSION):
        pillar = f"""pillar='{{salt: {{version: "{version}"}}}}'"""
        shell(host, f"salt-call --retcode-passthrough state.apply salt.repository {pillar}")
        assert candidate(host) == expected


def test_salt_changes_its_version_after_the_run_has_returned(host):
    def apply(version, *flags):
        pillar = f"""pillar='{{salt: {{version: "{version}"}}}}'"""
        done = host.run(f"salt-call --out=json state.apply salt.minion {pillar} {' '.join(flags)}")
        return by_id(json.loads(done.stdout)["local"])["salt_version"]

    assert apply(f"{MAJOR}.999")["result"] is False
    assert apply(OLDER, "test=True")["result"] is None
    assert not host.service("saltern-upgrade").is_running
    pid = main_pid(host, "salt-minion")
    assert apply(OLDER)["changes"]["salt-minion"] == {"old": VERSION, "new": OLDER}
    await_upgrade(host)
    versions = "dpkg-query --show --showformat '${Version} ' salt-common salt-minion"
    assert host.check_output(versions).split() == [OLDER, OLDER]
    assert main_pid(host, "salt-minion") not in (0, pid)
