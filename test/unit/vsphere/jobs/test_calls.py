"""Which vCenter and which objects a call reaches, on a minion and on an identity."""

import inspect

import pytest

from saltern.errors import SalternError
from saltern.vsphere.hosts import services
from support.simulator import Simulator
from support.vsphere import CLUSTER, DATACENTER, H0, H1, H2, VM0, VM1, ours, writes

STOPPED = {"TSM-SSH": {"state": "stopped", "startup_policy": "off"}}


@pytest.mark.parametrize(
    ("filters", "hosts"),
    [
        ({}, [H0, H1, H2]),
        ({"datacenter_name": DATACENTER}, [H0, H1, H2]),
        ({"cluster_name": CLUSTER}, [H0, H1, H2]),
        ({"cluster_name": CLUSTER, "host_name": H1.lower()}, [H1]),
    ],
)
def test_a_result_for_each_host(minion, filters, hosts):
    result = minion.call("vmware_esxi.list_services", "ssh", **filters)
    assert result == dict.fromkeys(hosts, STOPPED)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "pass all_hosts=True"),
        ({"all_hosts": "no"}, "all_hosts must be True or False"),
        ({"host_name": ""}, "There is no host ''"),
        ({"host_name": "*"}, "There is no host '\\*'"),
        ({"host_name": "DC0_C0_H9"}, "There is no host 'DC0_C0_H9'. Did you mean"),
        ({"cluster_name": "empty"}, "There is no host in cluster 'empty'"),
        ({"cluster_name": "empty", "host_name": H0}, f"no host '{H0}' in cluster 'empty'"),
        ({"datacenter_name": "nowhere", "all_hosts": True}, "There is no datacenter 'nowhere'"),
        ({"host_name": [H0]}, "host_name must be text"),
        ({"host_name": H0, "profile": "other"}, "No vSphere profile 'other'"),
    ],
)
def test_a_write_that_is_not_aimed_well_changes_nothing(sim, minion, arguments, message):
    minion.call("vmware_cluster.create", "empty", DATACENTER)
    sim.calls()
    with pytest.raises(SalternError, match=message):
        minion.call("vmware_esxi.service_start", "ssh", **arguments)
    assert minion.apply("vmware_esxi.service", "ssh", running=True, **arguments)["result"] is False
    assert writes(sim.calls()) == {}


@pytest.mark.parametrize("function", ["vm.destroy", "cluster.delete", "datacenter.delete"])
def test_nothing_is_removed_without_a_name(minion, function):
    with pytest.raises(SalternError, match="name is required"):
        minion.call(f"vmware_{function}", force=True)


def test_a_name_that_repeats_needs_its_datacenter_or_the_id(loaded_minion):
    with Simulator(datacenters=2, hosts=1, vms=1) as sim:
        minion = loaded_minion
        minion.use(sim.login)
        sim.call("DC1_C0", "Rename_Task", newName=CLUSTER)
        sim.call("DC1_C0_RP0_VM0", "Rename_Task", newName=VM0)
        with pytest.raises(SalternError, match=r"ambiguous: .*DC0/host/DC0_C0.*DC1/host/DC0_C0"):
            minion.call("vmware_esxi.list_hosts", cluster_name=CLUSTER)
        with pytest.raises(SalternError, match="ambiguous"):
            minion.call("vmware_vm.destroy", VM0, force=True)
        with pytest.raises(SalternError, match="ambiguous"):
            minion.call("vmware_datastore.get", "LocalDS_0")
        hosts = minion.call("vmware_esxi.list_hosts", datacenter_name="DC1", cluster_name=CLUSTER)
        assert hosts == ["DC1_C0_H0"]

        first, second = minion.call("vmware_vm.info").values()
        minion.call("vmware_vm.destroy", second["moid"], force=True)
        assert minion.call("vmware_vm.info") == {VM0: first}


def test_a_disconnected_host_says_why_and_the_others_answer(sim, minion):
    sim.call(H1, "DisconnectHost_Task")
    error = {"result": False, "error": f"{H1}: it is disconnected"}
    assert minion.call("vmware_esxi.list_services", "ssh") == {H0: STOPPED, H1: error, H2: STOPPED}
    assert minion.retcode == 1

    state = minion.apply("vmware_esxi.service", "ssh", running=True, all_hosts=True)
    assert (state["result"], state["comment"]) == (False, error["error"])
    assert list(state["changes"]) == [H0, H2]


def test_a_state_reports_what_it_did_before_a_failure(sim, minion):
    sim.inject("UpdateServicePolicy", fault="refused")
    state = minion.apply(
        "vmware_esxi.service", "ssh", running=True, startup_policy="on", host_name=H0
    )
    assert state["result"] is False
    assert state["changes"] == {H0: {"old": {"running": False}, "new": {"running": True}}}


def test_a_bug_on_one_host_loses_no_other_hosts_result(minion, monkeypatch):
    find = services.find
    monkeypatch.setattr(
        services, "find", lambda host, name: find(host, name) if host.name != H1 else {}
    )
    result = minion.call("vmware_esxi.service_start", "ssh", all_hosts=True)
    error = {"result": False, "error": f"{H1}: unexpected KeyError; see the minion's log"}
    assert result == {H0: True, H1: error, H2: True}


def test_a_fault_comes_with_its_cause(sim, minion):
    sim.inject("StartService", fault="An error occurred.", cause="The port is taken.")
    error = minion.call("vmware_esxi.service_start", "ssh", host_name=H0)[H0]["error"]
    assert error == f"{H0}: An error occurred. The port is taken."


def test_a_preview_counts_on_the_earlier_states(minion):
    def preview(function, name, **arguments):
        return minion.apply(f"vmware_{function}", name, test=True, **arguments)["result"]

    assert preview("cluster.present", "prod", datacenter_name="ams") is False
    assert preview("datacenter.present", "ams") is None
    assert preview("cluster.present", "prod", datacenter_name="ams") is None
    assert preview("cluster.present", "prod", datacenter_name="typo") is False
    assert preview("esxi.maintenance_mode", H0, enter_maintenance_mode=True) is None
    assert preview("esxi.power_state", H0, power="shutdown") is None
    assert preview("esxi.power_state", H1, power="shutdown") is False


def test_all_hosts_of_none_is_an_error(minion):
    minion.call("vmware_cluster.delete", CLUSTER, force=True)
    assert minion.call("vmware_esxi.list_hosts") == []
    with pytest.raises(SalternError, match="There is no host"):
        minion.call("vmware_esxi.service_stop", "ssh", all_hosts=True)


def test_a_states_name_is_the_host_unless_the_hosts_are_given_otherwise(minion):
    def preview(function, name, **arguments):
        return minion.apply(f"vmware_esxi.{function}", name, test=True, **arguments)

    enter = {"enter_maintenance_mode": True, "cluster_name": CLUSTER}
    assert preview("maintenance_mode", H0, **enter)["changes"].keys() == {"old", "new"}
    assert "There is no host 'typo'" in preview("maintenance_mode", "typo", **enter)["comment"]
    assert len(preview("maintenance_mode", "label", all_hosts=True, **enter)["changes"]) == 3
    assert preview("maintenance_mode", H0, host_name=H1, **enter)["result"] is False
    for wide in ({"cluster_name": CLUSTER}, {"get_all_hosts": True}):
        state = preview("lockdown_mode", "label", enter_lockdown_mode=True, **wide)
        assert list(state["changes"]) == [H0, H1, H2]
    one = preview("lockdown_mode", H0, enter_lockdown_mode=True, cluster_name=CLUSTER)
    assert list(one["changes"]) == [H0]


def test_every_function_and_state_contacts_only_its_profile(sim, minion):
    """The arguments are filled in from their names: what counts is where the call goes."""
    filler = {
        "startup_policy": "on", "state": "shutdown", "power": "shutdown", "enable": True,
        "service_running": True, "enter_maintenance_mode": True, "enter_lockdown_mode": True,
        "config_dict": {}, "configs": {}, "firewall_config": {}, "firewall_configs": [],
        "policy_config": {"policyName": "x"}, "config": [{"policyName": "x"}], "values": {},
        "affinity": True, "enabled": True, "type": "vm", "task": "create", "object_type": "esxi",
        "level": "partner", "acceptance_level": "partner", "esxi_host_name": None,
    }  # fmt: skip
    with Simulator(hosts=1, vms=0) as west:
        minion.use({"east": sim.login, "west": {"esxi": west.login}})
        west.inject("*", fault="refused")
        for loader in (minion.functions, minion.states):
            for name in sorted(ours(loader)):
                parameters = inspect.signature(inspect.unwrap(loader[name])).parameters
                optional = ("_name", "name", "host", "cluster", "datacenter", "password", "value")
                optional += ("path", "_key", "_ids", "_names", "role", "disk", "adapter", "nics")
                arguments = {
                    key: filler.get(key, "x")
                    for key, parameter in parameters.items()
                    if key in filler or key.endswith(optional)
                    or (parameter.default is parameter.empty and key != "kwargs")
                }  # fmt: skip
                if name == "vmware_esxi.list_services":
                    del arguments["state"]
                try:
                    answer = loader[name](**arguments, profile="west")
                except SalternError as error:
                    answer = error
                assert west.calls(), (name, answer)
                assert "unexpected" not in str(answer), name
                assert west.login["password"] not in str(answer)
    assert sim.calls() == {}


def test_a_grain_is_no_source_of_logins(sim, minion):
    with Simulator(hosts=1, vms=0) as other:
        minion.set("__grains__", **{"saltext.vmware": other.login})
        assert minion.call("vmware_esxi.list_hosts") == [H0, H1, H2]
        minion.use(None)
        with pytest.raises(SalternError, match="No vSphere login"):
            minion.call("vmware_esxi.list_hosts")
        assert other.calls() == {}


def test_a_host_with_a_login_of_its_own(sim, minion):
    with Simulator(esx=True, user="b", password="own-secret", vms=0) as host:
        minion.use({**sim.login, "esxi_host": {H1: host.login}})
        assert minion.call("vmware_esxi.service_start", "ssh", host_name=H1) == {H1: True}
        assert (host.stats()["logins"], sim.calls()) == (["b"], {})

        minion.call("vmware_esxi.maintenance_mode", H1)
        assert writes(sim.calls()) == {"EnterMaintenanceMode_Task": 1}

        minion.use({"esxi_host": {"h1": host.login, "h2": host.login | {"password": "wrong"}}})
        result = minion.call("vmware_esxi.get_service_running", "ssh")
        assert result["h1"] == {"ssh": True}
        assert "rejected the password of b" in result["h2"]["error"]
        with pytest.raises(SalternError, match="esxi_host has no 'h3', but: h1, h2"):
            minion.call("vmware_esxi.list_services", host_name="h3")


@pytest.mark.parametrize(
    "arguments",
    [{}, {"all_hosts": True}, {"cluster_name": CLUSTER}, {"host_name": H1, "profile": "default"}],
)
def test_an_identity_acts_on_itself_alone(sim, minion, arguments):
    with minion.as_identity(sim.login, H1) as call:
        assert minion.call("vmware_esxi.service_start", "ssh", **arguments) is True
        assert minion.call("vmware_esxi.list_hosts") == [H1]
    assert not call.changed_inventory
    running = minion.call("vmware_esxi.get_service_running", "ssh")
    assert [name for name in running if running[name]["ssh"]] == [H1]


def test_an_identity_refuses_what_is_meant_for_others(sim, minion):
    minion.use({"west": sim.login})
    with minion.as_identity(sim.login, H1):
        for arguments in (
            {"host": H0},
            {"host_name": H0},
            {"cluster_name": "x"},
            {"profile": "west"},
        ):
            with pytest.raises(SalternError, match="an identity"):
                minion.call("vmware_esxi.maintenance_mode", **arguments)
        with pytest.raises(SalternError, match="this is for a VM, not for a host"):
            minion.call("vmware_vm.destroy", VM0, force=True)
        with pytest.raises(SalternError, match="an identity"):
            minion.call("vmware_esxi.remove", H0)
        state = minion.apply("vmware_esxi.maintenance_mode", H0, enter_maintenance_mode=True)
        assert f"this call is for host '{H0}'" in state["comment"]
    with minion.as_identity(sim.login, VM0):
        for name in (VM1, "a label"):
            assert minion.apply("vmware_vm.absent", name, force=True)["result"] is False
    assert writes(sim.calls()) == {}


def test_an_identity_leaves_its_name_out_and_asks_for_new_grains(sim, minion):
    with minion.as_identity(sim.login, VM0) as call:
        assert minion.call("vmware_vm.power_state", "suspend")["changes"] == {"state": "suspended"}
        assert minion.call("vmware_vm.info")["power_state"] == "suspended"
    assert call.changed_inventory
    with minion.as_identity(sim.login, DATACENTER):
        assert minion.call("vmware_cluster.create", "spare") == {"spare": True}
        assert minion.apply("vmware_cluster.present", "spare")["changes"] == {}
    assert minion.call("vmware_cluster.list") == {DATACENTER: [CLUSTER, "spare"]}
