"""The other way in: a master that was installed by hand, with its site behind SSH."""

import pytest

from support.host import MIRROR, Network
from support.host_onedir import MAJOR, VERSION
from support.host_site import (
    COPY_CONFIG,
    ORIGIN,
    accept_key,
    await_minion,
    await_restart,
    by_id,
    changed,
    deploy,
    machine,
    main_pid,
    mirror,
    push,
    salt,
    shell,
)

# As Salt's install guide has it.
INSTALL_SALT = f"""
export DEBIAN_FRONTEND=noninteractive
apt-get update
apt-get install --yes curl gpg openssh-server
curl -fsSL {MIRROR}/key.asc | gpg --dearmor >/etc/apt/keyrings/salt-archive-keyring.pgp
cat >/etc/apt/sources.list.d/salt.sources <<END
Types: deb
URIs: {MIRROR}/deb
Signed-By: /etc/apt/keyrings/salt-archive-keyring.pgp
Suites: stable
Components: main
END
apt-get update
apt-get install --yes salt-common={VERSION} salt-master={VERSION} salt-minion={VERSION}
"""
CLONE_BY_SSH = f"""
ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys
ssh-keyscan 127.0.0.1 >~/.ssh/known_hosts
git clone root@127.0.0.1:{ORIGIN} /srv/salt/master
install -d /etc/salt/saltern
install -m 600 ~/.ssh/id_ed25519 /etc/salt/saltern/ssh_key
install -m 600 ~/.ssh/known_hosts /etc/salt/saltern/known_hosts
"""


@pytest.fixture(scope="module")
def host():
    with Network() as network:
        host = machine(network, "salt")
        settings = {"version": MAJOR, "repository": mirror(network)}
        push(host, {"pillar/salt/common.sls": {"salt": settings}})
        shell(host, INSTALL_SALT + CLONE_BY_SSH)
        accept_key(host, "salt")
        shell(host, COPY_CONFIG.splitlines()[0].replace("/srv/salt/", "/srv/salt/master/"))
        await_minion(host, "salt")
        yield host


def test_a_minion_that_never_synced_takes_over_its_master(host):
    pids = {name: main_pid(host, name) for name in ("salt-master", "salt-minion")}
    assert {"salt_repository_key", "salt_master_base", "salt_master_roots"} <= changed(
        salt(host, "salt", "state.apply", "salt.master")
    )
    for name, pid in pids.items():
        await_restart(host, name, pid)
    await_minion(host, "salt")
    salt(host, "salt", "saltutil.sync_all")
    returned = salt(host, "salt", "state.apply")
    assert "salt_master_config" in by_id(returned)
    assert changed(returned) == set()

    deploy(host, {"states/hello.sls": "# platforms: [any]\nhello: test.nop\n"}, branch="greeting")
    assert by_id(salt(host, "salt", "state.apply", "hello", "saltenv=greeting"))["hello"]["result"]
    shell(host, "salt-run saltern.status")
