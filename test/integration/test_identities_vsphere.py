"""The vSphere proxy as the manual sets it up, with a real master and the simulator."""

import json
import subprocess

import pytest
import yaml
from pyVmomi import vim

from support import REPO, eventually, write_tree
from support.estate import BIN
from support.identities import HubEstate
from support.manual import examples
from support.simulator import NEW_HOST_THUMBPRINT, Simulator

H0, H1, H2 = HOSTS = [f"vc1.esxi.dc0_c0_h{number}" for number in range(3)]
CONTAINERS = ["vc1.cluster.dc0.dc0_c0", "vc1.datacenter.dc0"]
EVERYONE = ["vc1", *CONTAINERS, *HOSTS]


@pytest.fixture(scope="module")
def vcenter():
    with Simulator(hosts=3, vms=1) as simulator:
        yield simulator


@pytest.fixture(scope="module")
def estate(vcenter):
    trust, _, top = map(yaml.safe_load, examples("docs/vsphere.md", "Set it up")[:3])
    with HubEstate(trust["salt"]["master"]["identity_parents"]) as estate:
        write_tree(estate.pillar, {"top.sls": json.dumps({"base": top})})
        configure(estate, vcenter.login)
        estate.start_master()
        estate.start_hub("vc1", proxy=True)
        yield estate


def configure(estate, settings):
    proxy = yaml.safe_load(examples("docs/vsphere.md", "Set it up")[1])["proxy"] | settings
    write_tree(estate.pillar, {"vc1.sls": json.dumps({"proxy": proxy})})


def reconfigure(estate, settings):
    configure(estate, settings)
    estate.call("vc1", "saltutil.refresh_pillar")


def highstates(estate):
    """The results of this repository's top file, on all but the hosts."""
    runs = estate.call(["vc1", *CONTAINERS], "state.apply", tgt_type="list")
    return [[state["result"] for state in run.values()] for run in runs.values()]


def test_every_object_is_a_minion_with_its_own_grains(estate, vcenter):
    assert estate.salt("-G", "cluster:DC0_C0", "test.ping") == dict.fromkeys(HOSTS, True)
    assert estate.call("*", "grains.get", "platform") == {
        "vc1": "vcenter",
        **dict(zip(CONTAINERS, ["cluster", "datacenter"], strict=True)),
        **dict.fromkeys(HOSTS, "esxi"),
    }
    assert estate.call(H1, "grains.item", "name", "datacenter", "connection_state")[H1] == {
        "name": "DC0_C0_H1",
        "datacenter": "DC0",
        "connection_state": "connected",
    }
    assert vcenter.login["password"] not in json.dumps(estate.call("vc1.*", "config.items"))


def test_a_read_of_all_hosts_costs_what_a_read_of_one_does(estate, vcenter):
    vcenter.calls()
    estate.call(H0, "vmware_esxi.list_services")
    for_one = vcenter.calls()
    services = estate.call("vc1.esxi.*", "vmware_esxi.list_services")
    assert vcenter.calls() == for_one
    assert all("TSM-SSH" in json.dumps(services[host]) for host in HOSTS)
    assert vcenter.sessions() == 1


def test_a_slow_host_holds_up_no_other_and_grains_follow_at_once(estate, vcenter):
    vcenter.inject("EnterMaintenanceMode_Task", on="DC0_C0_H0", task_delay=3600)
    jid = estate.publish("vc1.esxi.*", "vmware_esxi.maintenance_mode")
    assert sorted(estate.returns(jid, 2)) == [H1, H2]
    assert sorted(estate.call("maintenance_mode:True", "test.true", tgt_type="grain")) == [H1, H2]
    estate.call(H0, "saltutil.kill_job", jid)
    vcenter.heal()
    estate.call([H1, H2], "vmware_esxi.exit_maintenance_mode", tgt_type="list")
    assert estate.call(H1, "grains.get", "maintenance_mode") == {H1: False}


def test_of_three_hosts_the_disconnected_one_reports_why(estate, vcenter):
    vcenter.call("DC0_C0_H1", "DisconnectHost_Task")
    answers = estate.call("vc1.esxi.*", "vmware_esxi.list_services", full=True)
    assert [bool(answers[host]["retcode"]) for host in HOSTS] == [False, True, False]
    assert "disconnected" in answers[H1]["ret"]
    assert estate.call("vc1.esxi.*", "test.ping") == {host: host != H1 for host in HOSTS}
    assert H1 in estate.call("vc1", "saltutil.refresh_identities")["vc1"]["changed"]
    assert estate.call(H1, "grains.get", "connection_state") == {H1: "disconnected"}


def test_it_recovers_from_an_expired_session_and_an_outage(estate, vcenter):
    vcenter.expire()
    assert "TSM-SSH" in json.dumps(estate.call(H0, "vmware_esxi.list_services"))
    vcenter.stop()
    assert estate.call("*", "test.ping") == dict.fromkeys(EVERYONE, False)
    assert "discovery" in estate.status("vc1")["errors"]
    assert highstates(estate) == [[False]] * 3
    vcenter.start()
    assert estate.call("*", "test.ping") == dict.fromkeys(EVERYONE, True)
    eventually(lambda: not estate.status("vc1")["errors"])
    assert highstates(estate) == [[True]] * 3
    assert vcenter.sessions() == 1


def test_kinds_and_filters_follow_pillar_without_a_restart(estate, vcenter):
    chosen = yaml.safe_load(examples("docs/vsphere.md", "Choosing objects")[0])["proxy"]
    chosen |= {"include": {"cluster": ["DC0_*"]}, "exclude": {"esxi": ["*_H2"]}}
    reconfigure(estate, vcenter.login | chosen)
    estate.call("vc1", "saltutil.refresh_identities")
    assert H2 not in estate.accepted()
    [(vm, name)] = estate.call("platform:vm", "grains.get", "name", tgt_type="grain").items()
    assert vm.startswith("vc1.vm.vm-") and name == "DC0_C0_RP0_VM0"


def test_a_wrong_pin_is_refused_and_a_wrong_password_is_tried_once(estate, vcenter):
    vcenter.calls()
    reconfigure(estate, vcenter.login | {"user": "other", "ssl_thumbprint": ":".join(["00"] * 32)})
    assert "thumbprint" in estate.call("vc1", "saltutil.refresh_identities")["vc1"]
    reconfigure(estate, vcenter.login | {"user": "other", "password": "not-the-password"})
    for _ in range(3):
        assert estate.call(H0, "test.ping") == {H0: False}
    assert vcenter.stats()["logins"].count("other") == 1
    assert "not-the-password" not in json.dumps(estate.status("vc1")) + estate.log("vc1")


def test_the_manuals_hosts_are_added_behind_salts_back(estate, vcenter):
    def add_host(number):
        login = {"userName": "root", "password": "x", "sslThumbprint": NEW_HOST_THUMBPRINT}
        spec = vim.host.ConnectSpec(hostName=f"esx{number}.example.org", force=False, **login)
        vcenter.call("prod", "AddHost_Task", spec=spec, asConnected=True)

    def run_example(heading):
        command, *shown = examples("docs/vsphere.md", heading)[0].splitlines()
        printed = estate.run("salt", "-t60", *command.split()[2:]).stdout
        assert sorted(printed.splitlines()) == sorted(shown)

    reconfigure(estate, vcenter.login)
    empty = vim.cluster.ConfigSpecEx()
    vcenter.using("DC0", lambda datacenter: datacenter.hostFolder.CreateClusterEx("prod", empty))
    add_host(1)
    add_host(2)
    estate.call("vc1", "saltutil.refresh_identities")
    run_example("vSphere: every object is a minion")
    add_host(3)
    run_example("Ids and grains")


def test_a_standalone_host(estate):
    with Simulator(esx=True) as host:
        reconfigure(estate, host.login)
        estate.call("vc1", "saltutil.refresh_identities", "confirm=True")
        assert estate.call("vc1.*", "test.ping") == {"vc1.esxi.localhost.localdomain": True}


def test_the_formula_installs_the_proxy_service(tmp_path):
    pillar = examples("docs/vsphere.md", "Set it up")[3]
    config = {"root_dir": str(tmp_path), "master": "127.0.0.1", "enable_fqdns_grains": False}
    config |= {"id": "tools", "saltern.overrides": {"config_dir": str(tmp_path / "etc")}}
    write_tree(tmp_path, {"minion": json.dumps(config), "etc/proxy": "{}"})

    def call(*arguments):
        roots = [f"--file-root={REPO}/states", f"--pillar-root={tmp_path}"]
        options = ["--local", "--out=json", "-c", tmp_path, *roots]
        override = f"pillar={json.dumps(yaml.safe_load(pillar))}"
        done = subprocess.run(
            [BIN / "salt-call", *options, *arguments, override], capture_output=True
        )
        return json.loads(done.stdout)["local"]

    services = "exclude=[{id: vsphere_proxy_unit_vc1}, {id: vsphere_proxy_service_vc1}]"
    run = call("state.apply", "vsphere", services)
    assert [state["result"] for state in run.values()] == [True, True], run
    assert (
        yaml.safe_load((tmp_path / "etc/proxy.d/proxy.conf").read_text())["master"] == "127.0.0.1"
    )
    low = {state["__id__"]: state for state in call("state.show_low_sls", "vsphere")}
    assert low["vsphere_proxy_service_vc1"]["name"] == "salt-proxy@vc1"
    pillar = "vsphere: {proxies: [../vc1]}"
    assert "vsphere:proxies must list ids" in call("state.show_sls", "vsphere")[0]
