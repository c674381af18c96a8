"""New virtual machines from templates."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import inventory
from saltern.vsphere.inventory import CLUSTER, DATACENTER, HOST, VM, Inventory, Node
from saltern.vsphere.jobs import changes
from saltern.vsphere.jobs.changes import Change, Plan
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.objects import datastores, vms


@dataclass(frozen=True)
class Order:
    """The VM that is wanted."""

    template_name: str
    host_name: str | None = None
    cluster_name: str | None = None
    datacenter_name: str | None = None
    datastore_name: str | None = None
    num_cpus: int | None = None
    memory_mb: int | None = None
    power_on: bool = False
    metadata: dict[str, Any] | None = field(default=None, repr=False)
    userdata: Any = field(default=None, repr=False)

    @property
    def size(self) -> dict[str, int | None]:
        return {"num_cpus": self.num_cpus, "memory_mb": self.memory_mb}


def plan(vcenter: Target, name: str, order: Order, *, may_exist: bool) -> Plan:
    tree = vcenter.batch.inventory(vms=True)
    filters = inventory.given(
        datacenter=order.datacenter_name, cluster=order.cluster_name, host=order.host_name
    )
    if not filters.keys() & {HOST, CLUSTER}:
        raise SalternError("host_name or cluster_name is required")
    (place,) = tree.select(HOST if HOST in filters else CLUSTER, filters)
    datacenter = tree.holder(place, DATACENTER)
    assert datacenter
    # DRS may have moved it since, so it counts anywhere in the datacenter.
    inside = {DATACENTER: datacenter.ref.id}
    existing = tree.select(VM, {**inside, VM: name}, optional=True)
    if not existing:
        return _plan_clone(vcenter, name, order, _template(tree, order, inside), place, datacenter)
    if not may_exist or existing[0].values.get("config.template"):
        raise SalternError(f"{datacenter.name} already has a VM or template {name!r}")
    vm = vcenter.other(existing[0].ref, name)
    power = vms.plan_power(vm, "powered-on") if order.power_on else []
    return vms.plan_size(vm, **order.size) + power


def _plan_clone(
    vcenter: Target, name: str, order: Order, template: Node, place: Node, datacenter: Node
) -> Plan:
    vms.check_size(order.size)
    on_host = place.ref.type == HOST
    compute = place.values["parent"] if on_host else place.ref
    location = {
        "host": place.ref if on_host else None,
        "pool": vcenter.other(compute, place.name).get("resourcePool"),
    }
    if order.datastore_name is not None:
        target = vcenter.other(place.ref, place.name)
        location["datastore"] = datastores.find(target, order.datastore_name)
    spec = {
        "location": location,
        "config": {"extraConfig": _guestinfo(name, order)},
        # It first starts once it has its size.
        "powerOn": False,
        "template": False,
    }
    folder = vcenter.other(datacenter.ref, datacenter.name).get("vmFolder")
    made: list[Target] = []

    def clone() -> None:
        ref = vcenter.write(
            "CloneVM_Task", on=template.ref, folder=folder, name=inventory.escape(name), spec=spec
        )
        made.append(vcenter.other(ref, name))

    steps = changes.creation({"template": template.name}, clone)
    if size := {key: value for key, value in order.size.items() if value is not None}:
        steps.append(Change({}, size, lambda: changes.apply(vms.plan_size(made[0], **size))))
    if order.power_on:
        steps.append(
            Change({}, {"power_state": "poweredOn"}, lambda: made[0].write("PowerOnVM_Task"))
        )
    return steps


def _template(tree: Inventory, order: Order, inside: Mapping[str, str]) -> Node:
    """Datacenters often each have a copy under one name: take the nearest."""
    near = any(tree.matches(node, inside) for node in tree.named(VM, order.template_name))
    template = tree.one(VM, order.template_name, inside if near else None)
    if not template.values.get("config.template"):
        raise SalternError(f"{template.name} is a VM, not a template")
    return template


def _guestinfo(name: str, order: Order) -> list[dict[str, str]]:
    """What cloud-init's VMware data source reads at the first boot."""
    if order.metadata is None and order.userdata is None:
        return []
    if not isinstance(order.userdata, str | Mapping | None):
        raise SalternError("userdata must be a mapping (a cloud-config) or text")
    identity = {"instance-id": name, "local-hostname": name}
    documents = {"metadata": json.dumps({**identity, **(order.metadata or {})})}
    if isinstance(order.userdata, Mapping):
        documents["userdata"] = f"#cloud-config\n{json.dumps(order.userdata)}\n"
    elif order.userdata:
        documents["userdata"] = order.userdata
    settings = {}
    for key, text in documents.items():
        settings[f"guestinfo.{key}"] = base64.b64encode(text.encode()).decode()
        settings[f"guestinfo.{key}.encoding"] = "base64"
    return [{"key": key, "value": value} for key, value in settings.items()]
