"""Which hosts a vCenter has, and in which clusters."""

from dataclasses import dataclass, field
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import inventory
from saltern.vsphere.client import config
from saltern.vsphere.client.transport import with_colons
from saltern.vsphere.client.wire import Fault
from saltern.vsphere.hosts.modes import MAINTENANCE, not_in_maintenance
from saltern.vsphere.jobs.changes import Plan, creation, removal, step
from saltern.vsphere.jobs.target import CONNECTION, Target
from saltern.vsphere.kinds import CLUSTER, DATACENTER, HOST


@dataclass(frozen=True)
class NewHostLogin:
    """How the vCenter gets into a new host. What is None comes from `esxi_host`."""

    user: str | None
    password: str | None = field(repr=False)
    thumbprint: str | None
    verify: bool


def plan_connection(host: Target, connected: bool) -> Plan:
    (current,) = host.peek(CONNECTION)
    wanted = "connected" if connected else "disconnected"
    method = "ReconnectHost_Task" if connected else "DisconnectHost_Task"
    return step("connection_state", current, wanted, lambda: host.write(method))


def plan_move(host: Target, cluster_name: str) -> Plan:
    tree, node = host.locate()
    current, datacenter = tree.holder(node, CLUSTER), tree.holder_name(node, DATACENTER)
    cluster = tree.one(CLUSTER, cluster_name, inventory.given(datacenter=datacenter))
    if current and current.ref == cluster.ref:
        return []
    if current and _is_in_service(host):
        raise not_in_maintenance(host, f", so it cannot leave {current.name}")
    return step(
        "cluster",
        current and current.name,
        cluster.name,
        lambda: host.write("MoveInto_Task", on=cluster.ref, host=[host.ref]),
    )


def plan_removal(host: Target, force: bool) -> Plan:
    """Only the vCenter forgets it: the host and its VMs run on."""
    tree, node = host.locate()
    vms, parent = host.refresh().peek("vm", "parent")
    in_service = _is_in_service(host)
    if vms and not force:
        raise SalternError(f"it holds {len(vms)} VMs; move them, or pass force=True")
    if in_service and not force:
        raise not_in_maintenance(host, "; enter that, disconnect it, or pass force=True")

    def make() -> None:
        if in_service:
            host.write("DisconnectHost_Task")
        # Outside a cluster a host has a container of its own, which goes with it.
        host.write("Destroy_Task", on=host.ref if parent.type == CLUSTER else parent)

    return removal({"cluster": tree.holder_name(node, CLUSTER)}, make)


def plan_present(
    vcenter: Target,
    name: str,
    cluster_name: str | None,
    datacenter_name: str | None,
    connected: bool,
    access: NewHostLogin,
) -> Plan:
    tree = vcenter.batch.inventory()
    place = inventory.given(datacenter=datacenter_name, cluster=cluster_name)
    if not place:
        raise SalternError("cluster_name or datacenter_name is required")
    (container,) = tree.select(CLUSTER if cluster_name else DATACENTER, place)
    if not tree.named(HOST, name):
        spec = _connect_spec(vcenter, name, access)
        facts = {"cluster": cluster_name, "datacenter": tree.holder_name(container, DATACENTER)}
        target = vcenter.other(container.ref, container.name)
        return creation(facts, lambda: _add(target, spec, connected, access.verify))
    node = tree.one(HOST, name)
    if tree.holder(node, DATACENTER) is not tree.holder(container, DATACENTER):
        where = tree.holder_name(node, DATACENTER)
        raise SalternError(f"it is in the datacenter {where}; remove it there first")
    host = vcenter.other(node.ref, node.name)
    move = plan_move(host, cluster_name) if cluster_name else []
    return move + plan_connection(host, connected)


def _is_in_service(host: Target) -> bool:
    connection, in_maintenance = host.peek(CONNECTION, MAINTENANCE)
    return connection == "connected" and not in_maintenance


def _connect_spec(vcenter: Target, name: str, access: NewHostLogin) -> dict[str, Any]:
    profile = vcenter.batch.profile
    user, password = access.user, access.password
    if password is None:
        if name.lower() not in profile.direct_hosts():
            raise SalternError("to add it, give its password, or a login under esxi_host")
        login = profile.direct_login(name)
        user, password = user or login.user, login.passwords[0]
    pin = access.thumbprint or profile.host_entry(name).get("ssl_thumbprint")
    return {
        "hostName": name,
        "userName": user or "root",
        "password": password,
        "sslThumbprint": pin and with_colons(config.thumbprint(pin, "ssl_thumbprint")),
        # Never take a host away from another vCenter.
        "force": False,
    }


def _add(container: Target, spec: dict[str, Any], connected: bool, verify: bool) -> None:
    try:
        if container.ref.type == CLUSTER:
            container.write("AddHost_Task", spec=spec, asConnected=connected)
        else:
            folder = container.get("hostFolder")
            container.write("AddStandaloneHost_Task", on=folder, spec=spec, addConnected=connected)
    except Fault as fault:
        if fault.kind != "SSLVerifyFault":
            raise
        shown = fault.details.get("thumbprint")
        if verify or spec["sslThumbprint"] or not shown:
            raise SalternError(
                f"the vCenter does not trust the certificate of {spec['hostName']}, {shown}. "
                "Check it and pass it as ssl_thumbprint, or pass verify_host_cert=False alone"
            ) from None
        _add(container, spec | {"sslThumbprint": shown}, connected, verify)
