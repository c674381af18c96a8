"""New virtual machines from templates."""

import base64
import json
from collections.abc import Mapping

from saltern.errors import SalternError
from saltern.vsphere import inventory
from saltern.vsphere.inventory import Entity, InventoryTree
from saltern.vsphere.jobs import changes
from saltern.vsphere.jobs.changes import Change, Plan
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import CLUSTER, DATACENTER, HOST, VM
from saltern.vsphere.machines import vms
from saltern.vsphere.objects import datastores
from saltern.vsphere.parameters import CloneSettings


def plan(vcenter: Target, name: str, clone: CloneSettings, *, may_exist: bool) -> Plan:
    if not isinstance(clone.userdata, str | Mapping | None):
        raise SalternError("userdata must be a mapping (a cloud-config) or text")
    tree = vcenter.batch.inventory(VM)
    filters = inventory.given(
        datacenter=clone.datacenter_name, cluster=clone.cluster_name, host=clone.host_name
    )
    if not filters.keys() & {HOST, CLUSTER}:
        raise SalternError("host_name or cluster_name is required")
    (place,) = tree.select(HOST if HOST in filters else CLUSTER, filters)
    datacenter = tree.holder(place, DATACENTER)
    assert datacenter
    # DRS may have moved it since, so it counts anywhere in the datacenter.
    existing = tree.select(VM, {DATACENTER: datacenter.ref.id, VM: name}, optional=True)
    if not existing:
        return _plan_clone(vcenter, name, clone, place, datacenter)
    if not may_exist or existing[0].values.get("config.template"):
        raise SalternError(f"{datacenter.name} already has a VM or template {name!r}")
    vm = vcenter.other(existing[0].ref, name)
    power = vms.plan_power(vm, "powered-on") if clone.power_on else []
    return vms.plan_size(vm, **_size(clone)) + power


def _plan_clone(
    vcenter: Target, name: str, clone: CloneSettings, place: Entity, datacenter: Entity
) -> Plan:
    template = _template(vcenter.batch.inventory(VM), clone, {DATACENTER: datacenter.ref.id})
    on_host = place.ref.type == HOST
    compute = place.values["parent"] if on_host else place.ref
    location = {
        "host": place.ref if on_host else None,
        "pool": vcenter.other(compute, place.name).get("resourcePool"),
    }
    if clone.datastore_name is not None:
        target = vcenter.other(place.ref, place.name)
        location["datastore"] = datastores.find(target, clone.datastore_name)
    spec = {
        "location": location,
        "config": {"extraConfig": _guestinfo(name, clone)},
        # It first starts once it has its size.
        "powerOn": False,
        "template": False,
    }
    folder = vcenter.other(datacenter.ref, datacenter.name).get("vmFolder")
    made: list[Target] = []

    def make() -> None:
        ref = vcenter.write(
            "CloneVM_Task", on=template.ref, folder=folder, name=inventory.escape(name), spec=spec
        )
        made.append(vcenter.other(ref, name))

    steps = changes.having(changes.creation({"template": template.name}, make), (VM, name))
    if size := _size(clone):
        # The clone will be as the template is, so what it would refuse shows now.
        vms.plan_size(vcenter.other(template.ref, template.name), **size)
        steps.append(Change({}, size, lambda: changes.apply(vms.plan_size(made[0], **size))))
    if clone.power_on:
        steps.append(
            Change({}, {"power_state": "poweredOn"}, lambda: made[0].write("PowerOnVM_Task"))
        )
    return steps


def _template(tree: InventoryTree, clone: CloneSettings, inside: Mapping[str, str]) -> Entity:
    """Datacenters often each have a copy under one name: take the nearest."""
    near = any(tree.matches(node, inside) for node in tree.named(VM, clone.template_name))
    template = tree.one(VM, clone.template_name, inside if near else None)
    if not template.values.get("config.template"):
        raise SalternError(f"{template.name} is a VM, not a template")
    return template


def _guestinfo(name: str, clone: CloneSettings) -> list[dict[str, str]]:
    """What cloud-init's VMware data source reads at the first boot."""
    if clone.metadata is None and clone.userdata is None:
        return []
    identity = {"instance-id": name, "local-hostname": name}
    documents = {"metadata": json.dumps({**identity, **(clone.metadata or {})})}
    if isinstance(clone.userdata, Mapping):
        documents["userdata"] = f"#cloud-config\n{json.dumps(clone.userdata)}\n"
    elif clone.userdata:
        documents["userdata"] = clone.userdata
    found = {key: base64.b64encode(text.encode()).decode() for key, text in documents.items()}
    found |= {f"{key}.encoding": "base64" for key in documents}
    return [{"key": f"guestinfo.{key}", "value": value} for key, value in found.items()]


def _size(clone: CloneSettings) -> dict[str, int]:
    size = {"num_cpus": clone.num_cpus, "memory_mb": clone.memory_mb}
    return {name: value for name, value in size.items() if value}
