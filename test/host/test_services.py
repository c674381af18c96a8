"""The API, a syndic, salt-ssh and secrets in git, added to the master as the manual says."""

import hashlib
import json

import pytest
import salt.utils.dictupdate
import yaml

from support import REPO, eventually
from support.host_site import (
    DESK,
    await_minion,
    await_restart,
    changed,
    deploy,
    main_pid,
    shell,
    write,
)
from support.host_site import salt as job
from support.manual import examples

PAGE = "docs/services.md"
SSH_SERVER = """
DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends openssh-server
ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys
ssh-keyscan 127.0.0.1 >~/.ssh/known_hosts
"""
ABOVE = {
    "root_dir": "/opt/above",
    "user": "root",
    "interface": "127.0.0.1",
    "ret_port": 14506,
    "publish_port": 14505,
    "order_masters": True,
    "auto_accept": True,
    "worker_threads": 1,
    "enable_fqdns_grains": False,
}
CURL = examples(PAGE, "The API")[1]


def settings():
    """The manual's examples, pointed at this machine."""
    merged = {}
    for heading in "The API", "A syndic", "salt-ssh":
        text = examples(PAGE, heading)[0]
        for host in "top.example.org", "web9.example.org":
            text = text.replace(host, "127.0.0.1")
        salt.utils.dictupdate.update(merged, yaml.safe_load(text))
    ours = {"syndic_master_port": 14506, "schedule": {"saltern_refresh": None}}
    merged["salt"]["master"]["config"] |= ours
    merged["salt"]["master"]["gpg_key"] = "2027"
    return merged


@pytest.fixture(scope="module")
def applied(master):
    """One highstate adds all three, and a second key, while pillar holds a secret for the first."""
    write(master, "/root/password", "s3cret")
    write(master, "/etc/salt/api_users", f"deployer:{hashlib.sha256(b's3cret').hexdigest()}\n")
    write(master, "/opt/above/master", json.dumps(ABOVE))
    write(master, "/etc/salt/minion.d/above.conf", "publish_port: 4506")
    shell(master, "systemd-run --unit=above salt-master -c /opt/above")
    encrypt = "cp -r /etc/salt/public_keys .; echo hunter2 | bin/saltern secret encrypt"
    secret = shell(master, f"cd {DESK}; {encrypt}")
    files = {
        "states/top.sls": (REPO / "states/top.sls").read_text()
        + examples(PAGE, "The API, syndics and salt-ssh")[0],
        "pillar/salt/master.sls": f"#!yaml|gpg\npassword: {secret}{yaml.safe_dump(settings())}",
    }
    deploy(master, files)
    pid = main_pid(master, "salt-master")
    returned = job(master, "salt", "state.apply")
    changes = changed(returned)
    await_restart(master, "salt-master", pid)
    await_minion(master, "salt")
    yield changes
    shell(master, "systemctl disable --now salt-api salt-syndic; systemctl stop above")
    files = {"states/top.sls": (REPO / "states/top.sls").read_text()}
    # To take the three out of the master's small pillar is a wipe-out.
    deploy(master, files | {"pillar/salt/master.sls": ""}, force=True)


def test_all_three_converge(master, applied):
    assert {f"salt_{name}_package" for name in ("api", "syndic", "ssh")} <= applied
    for name in "salt-api", "salt-syndic":
        assert master.service(name).is_running and master.service(name).is_enabled
    assert changed(job(master, "salt", "state.apply")) == set()


def test_the_api_takes_only_a_login_over_tls_on_loopback(master, applied):
    assert master.check_output("ss -Hltn sport 8000").split()[3] == "127.0.0.1:8000"
    assert json.loads(shell(master, CURL)) == {"return": [{"salt": True}]}
    for refused in CURL.replace("@/root/password", "=wrong"), CURL.replace(".ping", ".version"):
        status = shell(master, refused.replace("curl", "curl -o /dev/null -w '%{http_code}'"))
        assert status in ("401", "403")
    assert master.run(CURL.replace("https:", "http:").replace("-sS", "-fs")).rc != 0
    assert master.file("/etc/salt/pki/api/api.key").mode == 0o600


def test_the_master_above_reaches_a_minion_through_the_syndic(master, applied):
    ping = "salt -c /opt/above -t 5 --out=txt salt test.ping"
    eventually(lambda: master.check_output("ss -Htn state established sport 14505"), 300, 1)
    eventually(lambda: "salt: True" in master.run(ping).stdout, seconds=300, pause=1)
    # The syndic runs as root, and shares the master's cache.
    locked = "find /var/cache/salt/master ! -writable ! -name .root_key"
    assert master.check_output(f"cd /; runuser -u salt -- {locked}") == ""


def test_the_site_moves_to_the_new_key(master, applied):
    assert "salt_master_gpg_key" in applied
    step = examples("docs/secrets.md", "Change the key")[1]
    assert "pillar/salt/master.sls: 1" in shell(master, f"cd {DESK}\n{step}")
    shell(master, f"cd {DESK}; git commit -qam Rekey; git push -q origin HEAD:main")
    shell(master, "salt-run saltern.refresh")
    gpg = "runuser -u salt -- gpg --homedir /etc/salt/gpgkeys --batch --yes"
    first = shell(master, f"{gpg} --with-colons -k '=Salt master' | grep -m1 ^fpr | cut -d: -f10")
    shell(master, f"{gpg} --delete-secret-and-public-key {first}")
    assert job(master, "salt", "pillar.items", "unmask=True")["password"] == "hunter2"
    assert master.check_output("find /etc/salt/gpgkeys ! -user salt") == ""


def test_salt_ssh_reaches_a_host_of_the_roster(master, applied):
    shell(master, SSH_SERVER)
    answer = shell(master, "salt-ssh --out=json --static web9 -r 'echo $((6 * 7))'")
    assert json.loads(answer)["web9"]["stdout"].strip() == "42"
    roster = master.file("/etc/salt/roster")
    assert (roster.user, roster.mode) == ("salt", 0o600)
