"""Which hosts a vCenter has, and in which clusters."""

import ssl
from dataclasses import dataclass, field
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import inventory
from saltern.vsphere.client import config
from saltern.vsphere.client.transport import fingerprint, with_colons
from saltern.vsphere.client.wire import Fault
from saltern.vsphere.hosts.modes import MAINTENANCE, not_in_maintenance
from saltern.vsphere.jobs.changes import NeedsEarlierState, Plan, creation, having, removal, step
from saltern.vsphere.jobs.target import CONNECTION, Target
from saltern.vsphere.kinds import CLUSTER, DATACENTER, HOST

_SHA1 = 40


@dataclass(frozen=True)
class NewHostLogin:
    """How the vCenter gets into a new host. What is None comes from `esxi_host`."""

    user: str | None
    password: str | None = field(repr=False)
    thumbprint: str | None
    verify: bool
    certificate: str | None


def plan_connection(host: Target, connected: bool) -> Plan:
    (current,) = host.peek(CONNECTION)
    wanted = "connected" if connected else "disconnected"
    method = "ReconnectHost_Task" if connected else "DisconnectHost_Task"
    plan = step("connection_state", current, wanted, lambda: host.write(method))
    return having(plan, ("connected" if connected else "idle", host.ref.id))


def plan_move(host: Target, cluster_name: str) -> Plan:
    tree, node = host.locate()
    current, datacenter = tree.holder(node, CLUSTER), tree.holder_name(node, DATACENTER)
    cluster = tree.one(CLUSTER, cluster_name, inventory.given(datacenter=datacenter))
    if current and current.ref == cluster.ref:
        return []
    if current and _is_in_service(host):
        raise not_in_maintenance(host, f", so it cannot leave {current.name}")
    plan = step(
        "cluster",
        current and current.name,
        cluster.name,
        lambda: host.write("MoveInto_Task", on=cluster.ref, host=[host.ref]),
    )
    return having(plan, ("gone", host.ref.id))


def plan_removal(host: Target, force: bool) -> Plan:
    """Only the vCenter forgets it: the host and its VMs run on."""
    tree, node = host.locate()
    vms, parent = host.refresh().peek("vm", "parent")
    in_service = _is_in_service(host)
    if vms and not force:
        gone = (("gone", vm.id) for vm in vms)
        raise NeedsEarlierState(f"it holds {len(vms)} VMs; move them, or pass force=True", *gone)
    if in_service and not force:
        message = "it is not in maintenance mode; enter that, disconnect it, or pass force=True"
        raise NeedsEarlierState(message, ("idle", host.ref.id))

    def make() -> None:
        if in_service:
            host.write("DisconnectHost_Task")
        # Outside a cluster a host has a container of its own, which goes with it.
        host.write("Destroy_Task", on=host.ref if parent.type == CLUSTER else parent)

    plan = removal({"cluster": tree.holder_name(node, CLUSTER)}, make)
    return having(plan, ("gone", host.ref.id if parent.type == CLUSTER else parent.id))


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
    level = CLUSTER if cluster_name else DATACENTER
    if not tree.named(HOST, name):
        spec, pin = _connect_spec(vcenter, name, access), _pin(vcenter, name, access)
        (container,) = tree.select(level, place)
        facts = {"cluster": cluster_name, "datacenter": tree.holder_name(container, DATACENTER)}
        target = vcenter.other(container.ref, container.name)
        plan = creation(facts, lambda: _add(target, spec, connected, access, pin))
        return having(plan, (HOST, name))
    (container,), node = tree.select(level, place), tree.one(HOST, name)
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
    # Never take a host away from another vCenter.
    return {"hostName": name, "userName": user or "root", "password": password, "force": False}


def _pin(vcenter: Target, name: str, access: NewHostLogin) -> str | None:
    """The fingerprint that the new host must have, in a form that this vCenter can check."""
    if access.certificate:
        return fingerprint(_der(access.certificate), _SHA1)
    given = access.thumbprint or vcenter.batch.profile.host_entry(name).get("ssl_thumbprint")
    pin = given and config.thumbprint(given, "ssl_thumbprint")
    if pin and len(pin) != _SHA1 and not _takes_certificates(vcenter):
        raise SalternError(
            "before version 9, vCenter checks only a SHA-1 ssl_thumbprint; "
            "give that, or the ssl_certificate"
        )
    return pin or None


def _takes_certificates(vcenter: Target) -> bool:
    return int(vcenter.batch.session.about["apiVersion"].partition(".")[0]) >= 9


def _der(certificate: str) -> bytes:
    try:
        return ssl.PEM_cert_to_DER_cert(certificate.strip())
    except ValueError:
        raise SalternError("ssl_certificate must be one certificate in PEM format") from None


def _add(
    container: Target, spec: dict[str, Any], connected: bool, access: NewHostLogin, pin: str | None
) -> None:
    def send(**proof: str | None) -> None:
        if container.ref.type == CLUSTER:
            container.write("AddHost_Task", spec=spec | proof, asConnected=connected)
        else:
            place = {"on": container.get("hostFolder"), "addConnected": connected}
            container.write("AddStandaloneHost_Task", spec=spec | proof, **place)

    try:
        # Version 9 refuses a thumbprint. Without the certificate it shows the one that it got.
        if _takes_certificates(container):
            send(sslCertificate=access.certificate)
        else:
            send(sslThumbprint=pin and with_colons(pin))
    except Fault as fault:
        if fault.kind != "SSLVerifyFault":
            raise
        certificate, shown = fault.details.get("certificate"), fault.details.get("thumbprint")
        if certificate:
            shown = with_colons(fingerprint(_der(certificate), len(pin) if pin else 64))
        if not shown or (shown.upper() != with_colons(pin) if pin else access.verify):
            raise SalternError(
                f"the vCenter does not trust the certificate of {spec['hostName']}, "
                f"{shown or 'and does not show it'}. Check it and pass it as ssl_thumbprint or "
                "ssl_certificate, or pass verify_host_cert=False alone"
            ) from None
        send(sslCertificate=certificate, sslThumbprint=None if certificate else shown)
