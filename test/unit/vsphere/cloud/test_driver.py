"""The driver in Salt's own salt-cloud. test/integration has it beside a running master."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import salt.cloud
import salt.config
import salt.utils.cloud
import yaml
from pyVmomi import vim
from salt.exceptions import SaltCloudSystemExit

from saltern.compat.master.cloud import handles_keys_as_known
from saltern.compat.versions import MODERN
from saltern.identities.master.keys import KeyFiles
from saltern.vsphere.cloud import settings
from support import REPO, write_tree
from support.cloud import Site
from support.guest import KEYS, Guest
from support.simulator import Simulator
from support.vsphere import CLUSTER, DATACENTER, H1, VM0, VM1, writes

PLAIN = {"clonefrom": VM0, "cluster": CLUSTER, "deploy": False, "wait_for_ip_timeout": 0}
CARD = {"name": "VM Network", "ip": "192.0.2.5", "subnet_mask": "255.255.255.0"}
CARD |= {"gateway": ["192.0.2.1"], "switch_type": "standard"}


def grow_disk(vm):
    (disk,) = (one for one in vm.config.hardware.device if isinstance(one, vim.VirtualDisk))
    disk.capacityInKB, disk.capacityInBytes = 2**22, 2**32
    change = vim.VirtualDeviceConfigSpec(operation="edit", device=disk)
    vm.ReconfigVM_Task(vim.vm.ConfigSpec(deviceChange=[change]))


@pytest.fixture(scope="module")
def sim():
    with Simulator(datastores=2) as simulator:
        simulator.call(VM0, "PowerOffVM_Task")
        simulator.using(VM0, grow_disk)
        simulator.call(VM0, "MarkAsTemplate")
        yield simulator


@pytest.fixture(scope="module")
def site(sim, tmp_path_factory):
    return Site(tmp_path_factory.mktemp("cloud"), sim, {"plain": PLAIN})


@pytest.fixture(scope="module")
def cloud(site):
    return salt.cloud.Cloud(
        {**salt.config.cloud_config(str(site.root / "cloud")), "parallel": False}
    )


@pytest.fixture(autouse=True)
def _no_bus(sim, monkeypatch):
    monkeypatch.setattr(KeyFiles, "_announce", lambda *_: None)
    monkeypatch.setattr(salt.utils.cloud, "fire_event", lambda *_: None)
    yield
    sim.heal()


@pytest.fixture
def create(cloud):
    """As for an entry of a map with these settings."""
    provider = dict(cloud.opts["providers"]["vc1"]["vsphere"], profiles=None)
    profile = cloud.opts["profiles"]["plain"]
    return lambda name, /, **more: cloud.create({**provider, **profile, **more, "name": name})


@pytest.fixture
def act(cloud):
    def run(action, *args):
        function = cloud.clouds[f"vsphere.{action}"]
        inject = salt.utils.context.func_globals_inject
        with inject(function, __active_provider_name__="vc1:vsphere"):
            return function(*args, call="action")

    return run


@pytest.mark.one_salt
def test_every_key_of_a_profile_takes_effect(sim, loaded_minion, create):
    minion = loaded_minion
    minion.use(sim.login)
    minion.call("vmware_folder.create", "shop/web", DATACENTER, "vm")
    minion.apply("vmware_resource_pool.present", "batch", cluster_name=CLUSTER)
    minion.apply("vmware_datastore_cluster.present", "gold", datastores=["LocalDS_1"])
    devices = {
        "network": {
            "Network adapter 1": CARD,
            "Network adapter 2": {"name": "VM Network", "mac": "00:50:56:00:00:AA"},
        },
        "scsi": {"SCSI controller 1": {"type": "lsilogic_sas", "bus_sharing": False}},
        "disk": {
            "Hard disk 1": {"size": 12},
            "Hard disk 3": {"size": 0.5, "controller": "SCSI controller 1"},
            "Hard disk 2": {"size": 2, "thin_provision": True, "datastore": "LocalDS_0"},
        },
        "cd": {
            "CD/DVD drive 1": {"device_type": "client_device", "mode": "atapi"},
            "CD/DVD drive 2": {
                "device_type": "datastore_iso_file",
                "iso_path": "[LocalDS_0] a.iso",
            },
        },
    }
    made = create(
        "web1.example.org",
        host=H1,
        resourcepool="batch",
        datastore="gold",
        folder="web",
        num_cpus=4,
        cores_per_socket=2,
        memory="1.5 gb",
        mem_hot_add=True,
        annotation="a & b",
        extra_config={"a.b": True, "c": 5},
        devices=devices,
        dns_servers=["192.0.2.53"],
    )
    assert (made["state"], made["hostname"]) == ("poweredOn", "web1")
    assert made["private_ips"] == ["192.0.2.5"]
    assert made["size_dict"] == {"cpu": 4, "memory": "1536 MB"}
    assert made["path"].startswith("[LocalDS_1]")
    assert made["devices"]["Network adapter 2"]["macAddress"] == "00:50:56:00:00:aa"
    found = made["devices"]
    buses = {one["key"]: one["type"] for one in found.values()}
    disks = [found[f"Hard disk {number}"] for number in (1, 2, 3)]
    assert [disk["capacityInKB"] / 2**20 for disk in disks] == [12, 2, 0.5]
    assert [disk["fileName"][:11] for disk in disks] == [f"[LocalDS_{n}]" for n in (1, 0, 1)]
    assert buses[disks[2]["controllerKey"]] == "VirtualLsiLogicSASController"

    def look(vm):
        config = vm.config
        drives = [one for one in config.hardware.device if isinstance(one, vim.VirtualCdrom)]
        return (
            (vm.runtime.host.name, vm.resourcePool.name, vm.parent.name),
            (config.hardware.numCoresPerSocket, config.memoryHotAddEnabled, config.annotation),
            sorted(type(drive.backing).__name__.rpartition(".")[2] for drive in drives),
            vm.guest.net[0].dnsConfig.hostName,
        )

    assert sim.using(made["id"], look) == (
        (H1, "batch", "web"),
        (2, True, "a & b"),
        ["IsoBackingInfo", "RemoteAtapiBackingInfo"],
        "web1",
    )
    assert {"a.b": "TRUE", "c": "5"}.items() <= Guest(sim, made["id"]).settings().items()


@pytest.mark.one_salt
def test_a_running_vm_is_cloned_beside_itself_with_a_stored_customization(sim, create):
    sim.calls()
    made = create("twin", clonefrom=VM1, cluster=None, customization_spec="vcsim-linux")
    assert made["hostname"].startswith("twin") and sim.calls()["CustomizeVM_Task"] == 1
    for path in ("resourcePool", "parent"):
        assert sim.read("twin", path)._moId == sim.read(VM1, path)._moId


@pytest.mark.one_salt
def test_an_adapter_of_another_type_keeps_its_network(create):
    made = create("retyped", customization=False, **network(adapter_type="vmxnet3"))
    card = made["devices"]["Network adapter 1"]
    assert (card["type"], card["summary"]) == ("VirtualVmxnet3", "VM Network")
    assert len(made["mac_addresses"]) == 1


def network(**card):
    return {"devices": {"network": {"Network adapter 1": card}}}


WRONG = [
    ({"memroy": "1GB"}, "'memroy' is unknown or not supported. Did you mean 'memory'"),
    ({"instant_clone": True, "make_master": True}, "'instant_clone' is .* 'make_master' is"),
    ({"password": "for-ssh", "ssh_username": "root"}, "'password' is for .* 'ssh_username' is for"),
    ({"inline_script": "ls"}, "'inline_script' is"),
    ({"memory": "8TB"}, "memory must read like"),
    ({"memory": 1025}, "multiple of 4"),
    ({"num_cpus": 3, "cores_per_socket": 2}, "multiple of 2"),
    ({"power_on": "yes"}, "power_on must be True or False"),
    ({"clonefrom": None}, "needs clonefrom"),
    ({"clonefrom": "nope"}, "no VM 'nope'"),
    ({"cluster": None}, "give cluster, host or resourcepool"),
    ({"folder": "nope"}, "no VM folder 'nope'"),
    ({"resourcepool": "nope"}, "no resource pool 'nope'"),
    ({"datastore": "nope"}, "no datastore 'nope'"),
    ({"customization_spec": "nope"}, "customization_spec 'nope'"),
    ({"extra_config": {"a": 1.10}}, "extra_config:a must be text"),
    ({"devices": {"ide": {}}}, "devices has 'ide'"),
    ({"devices": {"disk": {"disk 2": {}}}}, "from 'Hard disk 1' to"),
    ({"devices": {"disk": {"Hard disk 2": {"sise": 1}}}}, "Did you mean 'size'"),
    ({"devices": {"disk": {"Hard disk 2": None}}}, "needs a size"),
    ({"devices": {"disk": {"Hard disk 1": {"size": 1}}}}, "cannot shrink"),
    ({"devices": {"disk": {"Hard disk 2": {"size": 1, "controller": "SCSI controller 2"}}}},
     "no free slot on scsi2"),
    (network(name="nope"), "no network 'nope'"),
    (network(name="VM Network", switch_type="distributed"), "no network 'VM Network'"),
    (network(ip="192.0.2.5"), "both ip and subnet_mask"),
    (network(**CARD | {"gateway": "192.0.2"}), "wrong ip, subnet_mask or gateway"),
    ({"deploy": True, "minion": {"id": "../x"}}, "id has up to"),
    ({"deploy": True, "extra_config": {"guestinfo.vendordata": "x"}}, "deploy needs"),
]  # fmt: skip


@pytest.mark.one_salt
@pytest.mark.parametrize(("more", "cause"), WRONG, ids=[cause for _, cause in WRONG])
def test_a_mistake_is_named_before_anything_is_made(sim, create, more, cause):
    sim.calls()
    with pytest.raises(SaltCloudSystemExit, match=cause) as error:
        create("never", **more)
    assert writes(sim.calls()) == {}
    assert "for-ssh" not in str(error.value)


def test_salt_cloud_writes_no_key_of_its_own_over_a_minions(sim, site, create):
    write_tree(site.pki, {"minions/db1.example.org": KEYS[1]})
    with pytest.raises(SaltCloudSystemExit, match="another key is accepted"):
        create("db1", deploy=True, minion={"append_domain": "example.org"})
    assert (site.pki / "minions/db1.example.org").read_text() == KEYS[1]
    assert sim.read("db1", "name") is None


@pytest.mark.one_salt
def test_a_failed_create_leaves_nothing_or_names_it(sim, create, loaded_minion):
    for method in ("CloneVM_Task", "CustomizeVM_Task", "ReconfigVM_Task", "PowerOnVM_Task"):
        sim.inject(method, task_fault="no room", times=1)
        with pytest.raises(SaltCloudSystemExit, match="no room"):
            create("half", **network(**CARD))
        assert sim.read("half", "name") is None

    sim.inject("ReconfigVM_Task", task_fault="no room")
    sim.inject("Destroy_Task", fault="locked")
    with pytest.raises(SaltCloudSystemExit, match=r"half-made VM half \(vm-\d+\) is left.*locked"):
        create("half")
    sim.inject("CloneVM_Task", drop=True)
    with pytest.raises(SaltCloudSystemExit, match="an unfinished VM lost may be left"):
        create("lost")
    loaded_minion.use(sim.login)
    for name in ("half", "lost"):
        state = loaded_minion.apply("vmware_vm.present", name, template_name=VM0, host_name=H1)
        assert (state["result"], "was cut off" in state["comment"]) == (False, True)


@pytest.mark.one_salt
def test_a_late_key_is_accepted_and_a_clone_of_that_vm_gains_nothing(
    sim, site, create, act, tmp_path
):
    config = {"master": "127.0.0.1", "pki_dir": f"{tmp_path}/pki", "grains": {"a": "$(b) 'é'"}}
    deploy = {"deploy": True, "minion": config, "grains": {"role": "web"}, **network(**CARD)}
    with pytest.raises(SaltCloudSystemExit, match=r"late \(vm-\d+\) is left.*not published a key"):
        create("late", **deploy, domain="example.org")
    guest = Guest(sim, "late", tmp_path)
    metadata = json.loads(guest.document("metadata"))
    assert (metadata["local-hostname"], "instance-id" in metadata) == ("late.example.org", False)
    assert metadata["network"]["config"][0]["subnets"][0]["address"] == "192.0.2.5"

    write_tree(tmp_path, {"pki/minion.pem": "the template's", "pki/minion.pub": KEYS[1]})
    guest.boot(lambda: write_tree(tmp_path, {"pki/minion.pub": KEYS[0]}))
    assert not (tmp_path / "pki/minion.pem").exists()
    assert yaml.safe_load((tmp_path / "grains").read_text()) == {"a": "$(b) 'é'", "role": "web"}
    assert yaml.safe_load((tmp_path / "minion").read_text())["id"] == "late"
    assert [act("accept_key", "late") for _ in range(2)] == [
        *("late is now accepted", "late is already accepted")
    ]

    # The simulator's clones inherit no settings, but a vCenter's do.
    create("copy", clonefrom="late")
    Guest(sim, "copy").set(**{key: value for key, value in guest.settings().items() if value})
    with pytest.raises(SaltCloudSystemExit, match="is a clone"):
        act("accept_key", "copy")
    act("destroy", "copy")
    assert (site.pki / "minions/late").read_text() == KEYS[0]
    act("destroy", "late")
    assert not (site.pki / "minions/late").exists()


@pytest.mark.one_salt
def test_a_guest_without_a_minion_says_so_at_once(sim, create, loaded_minion, tmp_path):
    config = {"master": "127.0.0.1", "pki_dir": f"{tmp_path}/pki"}
    with ThreadPoolExecutor() as pool:
        booted = pool.submit(Guest(sim, "bare", tmp_path).boot)
        with pytest.raises(SaltCloudSystemExit, match="guest says 'it has no service salt-minion'"):
            create("bare", deploy=True, minion=config, wait_for_ip_timeout=200)
        booted.result()

    loaded_minion.use(sim.login)
    order = {"template_name": VM0, "host_name": H1, "minion": config}
    assert "Only a parent can" in loaded_minion.apply("vmware_vm.present", "x", **order)["comment"]
    gone = loaded_minion.apply("vmware_vm.absent", "bare", force=True)
    assert gone["result"] and "a key of bare would stay" in gone["changes"]["new"]["warning"]


@pytest.mark.one_salt
def test_power_actions(sim, create, act):
    create("lamp", power_on=False)
    steps = [
        (("start",), "powered on", "poweredOn"),
        (("start",), "already powered on", "poweredOn"),
        (("reset",), "reset", "poweredOn"),
        (("stop", {"soft": "True"}), "powered off", "poweredOff"),
        (("start",), "powered on", "poweredOn"),
        (("suspend",), "suspended", "suspended"),
        (("stop",), "powered off", "poweredOff"),
    ]
    for (action, *more), answer, state in steps:
        assert (act(action, "lamp", *more), act("show_instance", "lamp")["state"]) == (
            answer,
            state,
        )
    with pytest.raises(SaltCloudSystemExit, match="Did you mean 'soft'"):
        act("stop", "lamp", {"sofft": "True"})


@pytest.mark.one_salt
def test_vms_that_share_a_name_are_told_apart_by_id(sim, create, act):
    for name in ("same", "other"):
        create(name)
    second = sim.using("other", lambda vm: vm._moId)
    sim.call("other", "Rename_Task", newName="same")
    with pytest.raises(SaltCloudSystemExit, match="ambiguous"):
        act("destroy", "same")
    assert act("list_nodes_min")[second] == {"id": "same", "state": "running"}
    assert act("destroy", second) is True
    assert list(act("avail_images")) == [VM0]


def test_a_parallel_map_logs_in_once_and_a_failed_destroy_costs_no_key(sim, tmp_path):
    login = {**sim.login, "host": f"127.0.0.1:{sim.port}"}
    site = Site(tmp_path, sim, {"plain": PLAIN}, {"driver": "vsphere", "profile": "lab"})
    site.configure(**{"saltext.vmware": {"lab": login}, "ssh_username": "for other drivers"})
    write_tree(tmp_path, {"map": "plain: [m1, m2: {num_cpus: 2}, m3: {colour: red}]"})
    sim.calls()
    made = json.loads(site.run("-P", "-m", tmp_path / "map").stdout)
    assert sim.calls()["Login"] == 1
    assert [made[name]["size_dict"]["cpu"] for name in ("m1", "m2")] == [1, 2]
    assert "'colour' is unknown" in made["m3"]["Error"]

    write_tree(site.pki, {"minions/m1": KEYS[0], "minions/m2": KEYS[1]})
    sim.inject("Destroy_Task", on="m2", fault="locked")
    done = site.run("-P", "-d", "m1", "m2")
    assert (done.returncode, "m2: locked" in done.stderr) == (1, True), done
    assert [path.name for path in site.pki.glob("minions/*")] == ["m2"]


def test_a_provider_takes_the_login_of_its_parents_proxy(sim, tmp_path):
    site = Site(tmp_path, sim, {}, {"driver": "vsphere", "parent": "vc1"})
    master = json.loads((tmp_path / "master").read_text())
    files = {
        "master": master | {"pillar_roots": {"base": [str(tmp_path / "pillar")]}},
        "pillar/top.sls": {"base": {"vc1": ["vc1"]}},
        "pillar/vc1.sls": {"proxy": {"proxytype": "vsphere", **sim.login}},
    }
    write_tree(tmp_path, {name: json.dumps(data) for name, data in files.items()})
    site.configure(**{"query.selection": ["state"]})
    done = site.run("-S")
    assert json.loads(done.stdout)["vc1"]["vsphere"][VM0] == {"state": "poweredOff"}, done


@pytest.mark.one_salt
def test_the_driver_refuses_a_salt_cloud_that_handles_keys_in_another_way(
    cloud, monkeypatch, caplog
):
    monkeypatch.setattr(salt.cloud.Cloud, "create", lambda self, vm_, renamed=True: None)
    monkeypatch.delitem(vars(handles_keys_as_known), "failure")
    assert cloud.clouds["vsphere.get_configured_provider"]() is False
    assert "the probe 'cloud keys' fails" in caplog.text


@pytest.mark.skipif(MODERN, reason="only Salt 3006 has the vmware driver")
def test_the_full_list_is_that_of_salts_driver(sim, tmp_path):
    site = Site(tmp_path, sim, {})
    provider = json.loads((tmp_path / "cloud.providers").read_text())["vc1"]
    provider = {key: provider[key] for key in ("url", "port", "user", "password")}
    both = {
        name: {**provider, "verify_ssl": False, "driver": name} for name in ("vmware", "vsphere")
    }
    write_tree(tmp_path, {"cloud.providers": json.dumps(both)})
    found = json.loads(site.run("-F").stdout)
    ours, theirs = (found[name][name][VM1] for name in ("vsphere", "vmware"))
    # The two differences that the manual names.
    assert (ours.pop("hostname"), theirs.pop("hostname")) == ("N/A", "None")
    for label, device in ours.pop("devices").items():
        assert {"unitNumber": 0} | device == {"unitNumber": 0} | theirs["devices"].pop(label)
    assert ours | {"devices": {}} == theirs


@pytest.mark.one_salt
def test_the_manual_lists_every_key():
    page = (REPO / "docs/vsphere_cloud.md").read_text().partition("## Settings")[2]
    names = {*settings.PROFILE, *settings.PROFILE.values()}
    assert sorted(name for name in names if f"`{name}`" not in page) == []
