"""Discovery, and the batch that a job's identities share."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyVmomi import vim

from saltern.errors import SalternError
from saltern.vsphere import inventory
from saltern.vsphere.hosts import modes, services
from saltern.vsphere.jobs import changes
from saltern.vsphere.jobs.batch import parse_handle
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.provider import VsphereProvider
from support.simulator import NEW_HOST_THUMBPRINT, Simulator
from support.vsphere import CLUSTER, DATACENTER, H0, H1, H2, VM0, VM1

pytestmark = pytest.mark.one_salt

EVERY_KIND = ["datacenter", "cluster", "esxi", "vm"]


@pytest.fixture
def provider_for(tmp_path):
    return lambda sim, **settings: VsphereProvider(sim.login | settings, {"cachedir": tmp_path}, {})


def by_name(provider):
    return {found.grains["name"]: found for found in provider.discover().members}


def hosts_of(provider):
    """The hosts as one job's targets."""
    found = [one for one in provider.discover().members if one.grains["platform"] == "esxi"]
    batch = provider.batch([one.handle for one in found])
    parsed = {one.grains["name"]: parse_handle(one.handle) for one in found}
    return [Target(batch, ref, name, uuid) for name, (uuid, ref) in parsed.items()]


def at_once(work, targets):
    with ThreadPoolExecutor(len(targets)) as pool:
        return list(pool.map(work, targets))


def test_one_query_finds_everything_but_vms(sim, provider_for):
    suffixes = [found.id for found in provider_for(sim).discover().members]
    assert suffixes == [
        "datacenter.DC0",
        "cluster.DC0.DC0_C0",
        *(f"esxi.{h}" for h in (H0, H1, H2)),
    ]
    for_tags = {"LoginREST": 1, "RetrieveTag": 1}
    assert (
        sim.calls()
        == {"RetrieveServiceContent": 1, "Login": 1, "RetrievePropertiesEx": 1} | for_tags
    )


def test_grains(sim, provider_for):
    provider = provider_for(sim, kinds=EVERY_KIND)
    found = by_name(provider)
    place = {"vcenter": "127.0.0.1", "datacenter": DATACENTER, "cluster": CLUSTER}
    host = {
        "platform": "esxi",
        "maintenance_mode": False,
        "connection_state": "connected",
        "osrelease": "6.5.0",
        "manufacturer": "VMware, Inc.",
        "mem_total": 4095,
        "fqdn": "localhost.localdomain",
        "ip4_interfaces": {"vmk0": ["127.0.0.1"]},
    }
    assert found[H0].grains.items() >= (place | host).items()
    assert found[CLUSTER].grains["cluster"] is None
    assert len({found[name].grains["serialnumber"] for name in (H0, H1, H2)}) == 3
    assert found[VM0].grains.items() >= {**place, "power_state": "poweredOn"}.items()
    assert found[VM0].id == "vm." + sim.using(VM0, lambda vm: vm._moId)
    assert provider.discover().grains.items() >= {"platform": "vcenter", "version": "6.5.0"}.items()
    assert sim.login["password"] not in str([found, provider.discover().grains])
    assert by_name(provider) == found


def test_a_rename_keeps_the_handle_and_escapes_are_undone_once(sim, provider_for):
    provider = provider_for(sim)
    handle = by_name(provider)[CLUSTER].handle
    sim.call(CLUSTER, "Rename_Task", newName="Prüf %2F %5c *%252f")
    found = by_name(provider)
    assert found["Prüf / \\ *%2f"].handle == handle
    assert found[H0].grains["cluster"] == "Prüf / \\ *%2f"


@given(st.text(alphabet="%/\\25fFcC a"))
def test_any_name_survives_escaping(name):
    assert inventory.unescape(inventory.escape(name)) == name


def test_a_disconnected_host_is_still_found(sim, provider_for):
    sim.call(H1, "DisconnectHost_Task")
    grains = by_name(provider_for(sim))[H1].grains
    assert (grains["connection_state"], grains["fqdn"]) == ("disconnected", None)


def test_folders_and_hosts_outside_clusters(sim, provider_for):
    def build(root):
        hosts = root.CreateFolder("europe").CreateDatacenter("ams").hostFolder.CreateFolder("edge")
        hosts.CreateClusterEx("prod", vim.cluster.ConfigSpecEx())
        login = {"userName": "root", "password": "x", "sslThumbprint": NEW_HOST_THUMBPRINT}
        hosts.AddStandaloneHost_Task(vim.host.ConnectSpec(hostName="lone", **login), None, True)

    sim.using(None, build)
    found = by_name(provider_for(sim))
    assert (found["prod"].id, found["lone"].id) == ("cluster.ams.prod", "esxi.lone")
    assert (found["lone"].grains["datacenter"], found["lone"].grains["cluster"]) == ("ams", None)


def test_a_standalone_host(provider_for):
    with Simulator(esx=True, vms=1) as sim:
        provider = provider_for(sim, kinds=EVERY_KIND)
        assert [one.grains["platform"] for one in provider.discover().members] == ["esxi", "vm"]
        assert provider.discover().grains["standalone"] is True
        (host,) = hosts_of(provider)
        changes.apply(services.plan(host, "ssh", running=True))
        assert services.find(host, "ssh")["running"] is True


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"kinds": "vm"}, [VM0, VM1]),
        ({"kinds": []}, []),
        ({"include": {"esxi": ["*_h[01]"]}}, [DATACENTER, CLUSTER, H0, H1]),
        ({"exclude": {"cluster": CLUSTER}, "kinds": EVERY_KIND}, [DATACENTER]),
        ({"include": {"datacenter": "other"}}, []),
        ({"kinds": ["vm"], "exclude": {"esxi": "*", "vm": "*VM1"}}, [VM0]),
    ],
)
def test_filters(sim, provider_for, settings, names):
    assert list(by_name(provider_for(sim, **settings))) == names


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kinds": ["vms"]}, "Did you mean 'vm'"),
        ({"kinds": {"vm": True}}, "must be a list"),
        ({"include": ["a"]}, "maps kinds to names"),
        ({"exclude": {"host": ["a"]}}, "proxy:exclude has 'host'"),
    ],
)
def test_wrong_filters(sim, provider_for, settings, message):
    with pytest.raises(SalternError, match=message):
        provider_for(sim, **settings)


def test_a_template_is_no_identity(sim, provider_for):
    sim.call(VM0, "PowerOffVM_Task")
    sim.call(VM0, "MarkAsTemplate")
    assert list(by_name(provider_for(sim, kinds=["vm"]))) == [VM1]


def test_a_read_is_one_query_and_a_write_renews_only_its_object(sim, provider_for):
    hosts = hosts_of(provider_for(sim))
    sim.calls()
    at_once(services.listing, hosts)
    assert sim.calls() == {"RetrievePropertiesEx": 1}

    changes.apply(services.plan(hosts[0], "ssh", running=True))
    sim.calls()
    assert [services.find(host, "ssh")["running"] for host in hosts[1:]] == [False, False]
    assert sim.calls() == {}
    assert services.find(hosts[0], "ssh")["running"] is True


def test_a_failed_read_is_not_repeated_for_each_object(sim, provider_for):
    hosts = hosts_of(provider_for(sim))
    sim.inject("RetrievePropertiesEx", fault="overloaded")
    sim.calls()
    for host in hosts:
        with pytest.raises(SalternError, match="overloaded"):
            services.listing(host)
    assert sim.calls() == {"RetrievePropertiesEx": 1}


def test_a_host_that_is_removed_meanwhile_fails_alone(sim, provider_for):
    hosts = hosts_of(provider_for(sim))
    sim.call(H2, "DisconnectHost_Task")
    sim.call(H2, "Destroy_Task")
    with pytest.raises(SalternError, match="no longer exists"):
        services.listing(hosts[2])
    assert "ntpd" in services.listing(hosts[0])


def test_a_handle_means_nothing_in_another_vcenter(sim, provider_for):
    host = hosts_of(provider_for(sim))[0]
    stranger = Target(host.batch, host.ref, host.name, "another-uuid")
    for attempt in (services.listing, lambda target: target.write("DisconnectHost_Task")):
        with pytest.raises(SalternError, match="not the vCenter in which it was found"):
            attempt(stranger)


def test_writes_overlap_up_to_the_limit(provider_for):
    with Simulator(hosts=6, vms=0) as sim:
        hosts = hosts_of(provider_for(sim, concurrency=3))
        sim.inject("StartService", delay=1)
        at_once(lambda host: changes.apply(services.plan(host, "ssh", running=True)), hosts)
        assert 2 <= sim.stats()["peak"] <= 3


def test_tasks_are_awaited_together_and_a_stuck_one_holds_up_nobody(provider_for):
    with Simulator(hosts=30, vms=0) as sim:
        stuck, *others = hosts_of(provider_for(sim, concurrency=1))
        sim.inject("EnterMaintenanceMode_Task", on=stuck.name, task_delay=3600)
        task = stuck.query(stuck.ref, "EnterMaintenanceMode_Task", timeout=0)
        tasks = [host.query(host.ref, "EnterMaintenanceMode_Task", timeout=0) for host in others]
        sim.calls()
        sim.inject("RetrievePropertiesEx", delay=0.3)
        together = threading.Barrier(30)
        waits = [(task, 1), *((other, 600) for other in tasks)]

        def wait(pair):
            together.wait()
            try:
                return stuck.batch.tasks.wait(*pair)
            except SalternError as error:
                return str(error)

        late, *results = at_once(wait, waits)
        assert late == f"{task.id} has not finished after 1 s; it goes on in vSphere"
        assert results == [None] * 29
        assert sim.calls()["RetrievePropertiesEx"] <= 10


def test_a_task_outlives_a_lost_answer_and_reports_its_fault(sim, provider_for):
    first, second, _ = hosts_of(provider_for(sim))
    plans = [modes.plan_maintenance(host, True, 0) for host in (first, second)]
    sim.inject("RetrievePropertiesEx", status=503, times=3)
    sim.inject("EnterMaintenanceMode_Task", on=first.name, task_delay=0.1)
    sim.inject("EnterMaintenanceMode_Task", on=second.name, task_fault="VMs cannot leave")
    changes.apply(plans[0])
    assert first.get(modes.MAINTENANCE) is True
    with pytest.raises(SalternError, match="VMs cannot leave"):
        changes.apply(plans[1])


def test_a_host_that_vcenter_cannot_reach_does_not_answer_a_ping(sim, provider_for):
    provider = provider_for(sim, kinds=EVERY_KIND)
    handles = {name: one.handle for name, one in by_name(provider).items()}
    sim.call(H1, "DisconnectHost_Task")
    sim.call(VM0, "PowerOffVM_Task")
    sim.calls()
    batch = provider.batch(list(handles.values()))
    with pytest.raises(SalternError, match="it is disconnected"):
        provider.ping_member(batch, handles.pop(H1))
    for handle in handles.values():
        provider.ping_member(batch, handle)
    assert sim.calls() == {"RetrievePropertiesEx": len(EVERY_KIND)}
