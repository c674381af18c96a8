"""The vSphere proxy as a systemd service, set up on the master as the manual says."""

import shutil

from saltern.sandbox import simulator
from support import REPO, eventually
from support.host_site import (
    accept_key,
    await_minion,
    await_restart,
    changed,
    deploy,
    main_pid,
    salt,
    shell,
)

PORT = 8989
MAKE_SIGNING_KEY = """
salt-key --gen-keys master_sign --gen-keys-dir /etc/salt/pki/master
chown salt /etc/salt/pki/master/master_sign.*
cp /etc/salt/pki/master/master_sign.pub /etc/salt/pki/minion/
"""


def start_simulator(host):
    shutil.copy(simulator.build(REPO), f"/proc/{host.backend.pid}/root/usr/local/bin/simulator")
    shell(host, f"systemd-run simulator -port={PORT} -folder=/opt -hosts=2")
    eventually(lambda: host.socket(f"tcp://127.0.0.1:{PORT}").is_listening)
    return {
        "host": "127.0.0.1",
        "port": PORT,
        "user": simulator.USER,
        "password": simulator.PASSWORD,
        "ca_file": "/opt/simulator.crt",
    }


def test_the_proxy_serves_hosts_and_comes_back_after_a_crash(master):
    top = (REPO / "pillar/top.sls").read_text() + "  vc1: [vc1]\n"
    settings = {
        "master": {"identity_parents": ["vc1"], "config": {"master_sign_pubkey": True}},
        "minion": {"config": {"verify_master_pubkey_sign": True, "always_verify_signature": True}},
    }
    own = {"salt": settings, "vsphere": {"proxies": ["vc1"]}}
    shell(master, MAKE_SIGNING_KEY)
    login = {"proxy": {"proxytype": "vsphere", **start_simulator(master)}}
    deploy(master, {"pillar/top.sls": top, "pillar/vc1.sls": login, "pillar/salt/master.sls": own})

    pid = main_pid(master, "salt-master")
    returned = salt(master, "salt", "state.apply", "salt.master,vsphere")
    assert {"vsphere_pyvmomi", "vsphere_proxy_service_vc1"} <= changed(returned)
    await_restart(master, "salt-master", pid)
    accept_key(master, "vc1")
    await_minion(master, "vc1.esxi.dc0_c0_h1")
    assert master.service("salt-proxy@vc1").is_enabled
    assert salt(master, "vc1", "config.get", "verify_master_pubkey_sign") is True
    await_minion(master, "salt")
    assert changed(salt(master, "salt", "state.apply", "vsphere")) == set()

    pid = main_pid(master, "salt-proxy@vc1")
    shell(master, f"kill -KILL {pid}")
    await_restart(master, "salt-proxy@vc1", pid)
    await_minion(master, "vc1.esxi.dc0_c0_h1")
