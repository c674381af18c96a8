"""The vSphere functions and states on identities and their parent, with real daemons.

The tests share one vCenter with 16 hosts: three in the cluster prod, the rest in DC0_C0.
"""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from pyVmomi import vim

from support import eventually, write_tree
from support.guest import KEYS, Guest
from support.identities import HubEstate
from support.manual import examples
from support.simulator import Simulator
from support.vsphere import DATACENTER, VM0, VM1, writes

PAGE = "docs/vsphere_functions.md"
CLOUD = "docs/vsphere_cloud.md"
HOSTS = 16
PROD = [f"esx{number}.example.org" for number in (1, 2, 3)]
IDS = [f"vc1.esxi.{name}" for name in PROD]
MATCHERS = {"-G": "grain", "-C": "compound"}
MORE_STATES = """
    # platforms: [esxi]
    in_service:
      vmware_esxi.maintenance_mode: [enter_maintenance_mode: False]
    unlocked:
      vmware_esxi.lockdown_mode: [enter_lockdown_mode: False]
    VM Network:
      vmware_esxi.port_group_present: [vswitch_name: vSwitch0]
    isos:
      vmware_datastore.nfs_mounted: [remote_host: nas, remote_path: /isos]
"""


@pytest.fixture(scope="module")
def sim():
    with Simulator(hosts=HOSTS) as simulator:
        simulator.using(DATACENTER, furnish)
        simulator.call(VM0, "PowerOffVM_Task")
        simulator.call(VM0, "MarkAsTemplate")
        simulator.call(VM0, "Rename_Task", newName="debian13")
        simulator.call(VM1, "Rename_Task", newName="web1")
        yield simulator


def furnish(datacenter):
    """Give things the names that the manual uses."""
    datacenter.Rename_Task("ams")
    hosts = datacenter.hostFolder.childEntity[0].host[-3:]
    prod = datacenter.hostFolder.CreateClusterEx("prod", vim.cluster.ConfigSpecEx())
    for host, name in zip(hosts, PROD, strict=True):
        host.Rename_Task(name)
        host.EnterMaintenanceMode_Task(0)
        prod.MoveInto_Task([host])
        host.ExitMaintenanceMode_Task(0)


@pytest.fixture(scope="module")
def estate(sim):
    parents = yaml.safe_load(examples(CLOUD, "With a state")[0])["salt"]["master"][
        "identity_parents"
    ]
    with HubEstate(parents, auto_accept=False, autosign_file="/known") as running:
        (write_tree(running.root / "master", {"known": "vc1"}) / "known").chmod(0o600)
        pillar = {
            "top.sls": "base: {vc1: [login], 'vc1.esxi.*': [baseline]}",
            "login.sls": json.dumps({"saltext.vmware": {"lab": sim.login}}),
            "baseline.sls": examples(PAGE, "The host baseline")[0],
        }
        write_tree(running.pillar, pillar)
        states = {
            "top.sls": "base: {'G@platform:esxi': [vsphere.baseline, more]}",
            "more.sls": MORE_STATES,
        }
        write_tree(running.states, states)
        running.start_master()
        running.start_vsphere({"profile": "lab"}, kinds=["datacenter", "cluster", "esxi", "vm"])
        yield running


@pytest.fixture(autouse=True)
def _sound_vcenter(sim):
    yield
    sim.heal()


def results(run):
    assert isinstance(run, dict), run
    return {key.split("_|-")[1]: state["result"] for key, state in run.items()}


@pytest.mark.one_salt
def test_a_highstate_reads_in_bulk(sim, estate):
    sim.calls()
    report = estate.call("cluster:prod", "state.apply", "test=True", tgt_type="grain")
    assert [results(report[host])["esxi_ntp"] for host in IDS] == [None] * 3
    assert writes(sim.calls()) == {}

    remedy = estate.call(IDS[0], "state.apply")[IDS[0]]
    assert set(results(remedy).values()) == {True}, remedy
    # The parent brings the others into line with the same states, which is quicker.
    high = {}
    for low in estate.call(IDS[0], "state.show_lowstate")[IDS[0]]:
        skipped = ("__", "state", "fun", "order")
        arguments = [{key: low[key]} for key in low if not key.startswith(skipped)]
        high[low["__id__"]] = {low["state"]: [low["fun"], *arguments, {"all_hosts": True}]}
    run = estate.call("vc1", "state.high", json.dumps(high), timeout=300)["vc1"]
    assert set(results(run).values()) == {True}, run

    sim.calls()
    runs = estate.call("vc1.esxi.*", "state.apply", timeout=300)
    calls = sim.calls()
    states = [state for run in runs.values() for state in run.values()]
    assert len(states) == HOSTS * 10
    assert all(state["result"] and not state["changes"] for state in states)
    assert sum(calls.values()) < HOSTS, calls


def test_a_fault_fails_its_identity_alone(sim, estate):
    sim.inject("RestartService", on=PROD[1], fault="hostd is busy")
    found = estate.call("vc1.esxi.esx*", "vmware_esxi.service_restart", "ntpd", full=True)
    assert [found[host]["retcode"] for host in IDS] == [0, 1, 0]
    assert f"{PROD[1]}: hostd is busy" in found[IDS[1]]["ret"]

    found = estate.call(
        "vc1", "vmware_esxi.service_restart", "ntpd", "cluster_name=prod", full=True
    )
    assert found["vc1"]["retcode"] == 1
    assert [result is True for result in found["vc1"]["ret"].values()] == [True, False, True]


@pytest.mark.one_salt
def test_the_manuals_commands(sim, estate):
    lines = "".join(examples(PAGE, "Two ways to call")).splitlines()
    for _, *arguments in map(shlex.split, lines):
        kind = MATCHERS[arguments.pop(0)] if arguments[0] in MATCHERS else "glob"
        found = estate.call(*arguments, tgt_type=kind, full=True)
        assert {answer["retcode"] for answer in found.values()} == {0}, (arguments, found)
    assert [one.name for one in sim.read("web1", "snapshot.rootSnapshotList")] == ["before-upgrade"]
    # The parent's write shows in the identity's grains at once.
    assert estate.call(IDS[0], "grains.get", "maintenance_mode") == {IDS[0]: True}
    estate.call(IDS[0], "vmware_esxi.exit_maintenance_mode")


def roll(estate):
    command, *arguments = shlex.split(examples(PAGE, "Rolling maintenance")[0])
    done = estate.run(command, "--out=json", *arguments)
    (run,) = json.loads(done.stdout)["data"].values()
    assert isinstance(run, dict), run
    in_order = dict(sorted(run.items(), key=lambda pair: pair[1]["__run_num__"]))
    return done.returncode, results(in_order), str(run)


def test_rolling_maintenance_stops_at_the_first_failure(sim, estate):
    before = [sim.read(name, "runtime.bootTime") for name in PROD]
    sim.inject("RebootHost_Task", on=PROD[1], task_fault="stuck")
    code, steps, text = roll(estate)
    each = ["enters maintenance", "takes its states", "reboots", "leaves maintenance"]
    expected = [f"{host} {what}" for host in IDS for what in each][:7]
    assert list(steps.items()) == [(step, step != expected[-1]) for step in expected], text
    assert code != 0
    assert [sim.read(name, "runtime.inMaintenanceMode") for name in PROD] == [False, True, False]
    after = [sim.read(name, "runtime.bootTime") for name in PROD]
    assert [then != now for then, now in zip(before, after, strict=True)] == [True, False, False]

    code, steps, text = roll(estate)
    assert (code != 0, steps) == (True, {"rolling_maintenance_refused": False})
    assert PROD[1] in text
    estate.call(IDS[1], "vmware_esxi.exit_maintenance_mode")


def test_the_baseline_builds_networks_and_tags_and_locks_down_last(sim, estate):
    estate.call("vc1", "vmware_tag.create_category", "env")
    estate.call("vc1", "vmware_tag.create", "prod", "env")
    pillar = yaml.safe_load(examples(PAGE, "The host baseline")[1])
    pillar["vsphere"]["baseline"]["tags"] = {"env": "prod"}
    pillar["vsphere"]["baseline"]["vmkernel_adapters"]["vmk1"] |= {
        "network_type": "static",
        "network_ip_address": "198.51.100.5",
        "network_subnet_mask": "255.255.255.0",
    }
    apply = (IDS[2], "state.apply", "vsphere.baseline", f"pillar={json.dumps(pillar)}")

    sim.inject("CreateUser", fault="too weak", times=1)
    failed = [name for name, result in results(estate.call(*apply)[IDS[2]]).items() if not result]
    assert sorted(failed) == ["esxi_lockdown", "esxi_users audit"]
    assert set(results(estate.call(*apply)[IDS[2]]).values()) == {True}
    assert sim.read(PROD[2], "config.lockdownMode") == "lockdownNormal"

    assert estate.call("tags:env:prod", "test.ping", tgt_type="grain") == {IDS[2]: True}
    assert estate.call("198.51.100.0/24", "test.ping", tgt_type="ipcidr") == {IDS[2]: True}


def native(estate, name):
    """The manual's `minion`, made to fit this master and a folder of its own."""
    estate.configure_minion(name, {"pki_dir": str(estate.root / name / "pki")})
    return json.loads((estate.root / name / "minion").read_text())


def keys(estate, name):
    return {path.parent.name: path.read_text().strip() for path in estate.pki.glob(f"*/{name}")}


def test_a_state_makes_a_minion_and_an_impostor_that_asks_first_gains_nothing(sim, estate):
    ((name, body),) = yaml.safe_load(examples(CLOUD, "With a state")[1]).items()
    arguments = {key: value for one in body["vmware_vm.present"] for key, value in one.items()}
    arguments["minion"] = native(estate, name)

    def apply(name=name, **more):
        low = [{key: value} for key, value in (arguments | more).items()]
        return "vc1", "state.high", json.dumps({name: {"vmware_vm": ["present", *low]}})

    estate.start_minion("impostor", id=name, wait=False)
    theirs = eventually(lambda: keys(estate, name).get("minions_pre"))
    estate.stop("impostor")

    jid = estate.publish(*apply())
    guest = Guest(sim, name, estate.root / name)
    guest.boot(lambda: estate.start_configured(name))
    own = (estate.root / name / "pki/minion.pub").read_text().strip()
    (state,) = estate.returns(jid, 1)["vc1"].values()
    assert (state["result"], state["changes"]["new"]["minion"]) == (True, name), state
    assert keys(estate, name)["minions"] == own != theirs
    assert "minions_pre" not in keys(estate, name)

    identity = "vc1.vm." + sim.using(name, lambda vm: vm._moId)
    assert estate.call(f"native_minion:{name}", "grains.get", "num_cpus", tgt_type="grain") == {
        identity: 2
    }
    grains = eventually(lambda: estate.call(name, "grains.item", "vm_identity", "role", timeout=5))
    assert grains == {name: {"vm_identity": identity, "role": "web"}}
    estate.stop(name)

    guest.publish(theirs)
    (state,) = estate.call(*apply())["vc1"].values()
    assert (state["result"], state["changes"], keys(estate, name)["minions"]) == (True, {}, own)
    (state,) = estate.call(*apply("db1.example.org", minion={"master": "127.0.0.1"}))[
        "vc1"
    ].values()
    assert "vc1 may not vouch for db1.example.org" in state["comment"]
    assert sim.read("db1.example.org", "name") is None

    assert estate.call(identity, "vmware_vm.destroy", "force=True") == {identity: True}
    assert "minions" not in keys(estate, name)


def test_salt_cloud_takes_the_parents_login_and_fires_the_usual_events(sim, estate):
    name, (_, provider, profiles, _) = "web2.example.org", examples(CLOUD, "With salt-cloud")
    provider, profiles = yaml.safe_load(provider), yaml.safe_load(profiles)
    provider["vc1"]["profile"] = "lab"
    profiles["debian"]["minion"]["master"] = "127.0.0.1"
    files = {"cloud": {}, "cloud.providers": provider, "cloud.profiles": profiles}
    write_tree(estate.root / "master", {file: json.dumps(data) for file, data in files.items()})
    with estate.events(f"salt/cloud/{name}/*") as events, ThreadPoolExecutor() as pool:
        run = pool.submit(estate.run, "salt-cloud", "--out=json", "-p", "debian", name)
        guest = Guest(sim, name, estate.root / name)
        eventually(lambda: run.done() or guest.is_running())
        assert not run.done(), run.result()
        guest.publish(KEYS[0])
        assert json.loads(run.result().stdout)[name]["size_dict"] == {"cpu": 2, "memory": "4096 MB"}
        assert keys(estate, name) == {"minions": KEYS[0]}

        identity = "vc1.vm." + sim.using(name, lambda vm: vm._moId)
        estate.call("vc1", "saltutil.refresh_identities")
        assert estate.call(identity, "grains.get", "native_minion") == {identity: name}

        # salt-cloud by itself would take this key for the VM's.
        write_tree(estate.pki, {f"minions/{name}.other": KEYS[1]})
        done = estate.run("salt-cloud", "--out=json", "-y", "-d", name)
        assert json.loads(done.stdout) == {"vc1": {"vsphere": {name: True}}}
        assert (keys(estate, name), keys(estate, f"{name}.other")) == ({}, {"minions": KEYS[1]})
        fired = events.take(6)
    assert [event["event"] for event in fired] == [
        *("starting create", "requesting instance", "executing deploy script", "created instance"),
        *("destroying instance", "destroyed instance"),
    ]
    assert fired[1]["clonefrom"] == "debian13"
