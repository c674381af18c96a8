"""New virtual machines from templates. The state, the function and salt-cloud all plan here."""

import functools
from collections.abc import Mapping
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere import inventory
from saltern.vsphere.client.wire import Fault
from saltern.vsphere.jobs import changes
from saltern.vsphere.jobs.changes import Plan
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.kinds import DATACENTER, VM
from saltern.vsphere.machines import devices, natives, placement, vms
from saltern.vsphere.machines.guests import Guest
from saltern.vsphere.machines.placement import Place
from saltern.vsphere.parameters import CloneSettings

# A clone has this in its `extraConfig` until it is whole, so that a killed job is noticed.
_UNFINISHED = "saltern.unfinished"
_SWITCHES = {
    "cpu_hot_add": "cpuHotAddEnabled",
    "cpu_hot_remove": "cpuHotRemoveEnabled",
    "mem_hot_add": "memoryHotAddEnabled",
    "nested_hv": "nestedHVEnabled",
}


def plan(vcenter: Target, name: str, clone: CloneSettings, *, may_exist: bool) -> Plan:
    """The first change returns the VM, made whole or not at all. Its minion's key follows."""
    wanted = devices.parse(clone.devices)
    guest = Guest(name, clone, wanted["network"], natives.Minion.of(name, clone))
    guest.check_arguments()
    place = placement.find(vcenter, clone)
    # DRS may have moved it since, so it counts anywhere in the datacenter.
    here = {DATACENTER: place.datacenter.ref.id, VM: name}
    existing = vcenter.batch.inventory(VM).select(VM, here, optional=True)
    if not existing:
        return _plan_clone(vcenter, guest, place, wanted)
    if not may_exist or existing[0].values.get("config.template"):
        raise SalternError(f"{place.datacenter.name} already has a VM or template {name!r}")
    vm = vcenter.other(existing[0].ref, name)
    if vms.extra_config(vm).get(_UNFINISHED):
        raise SalternError(
            f"it ({vm.ref.id}) is still being made, or a job was cut off while making it. "
            "In that case, destroy it and run this again"
        )
    steps = vms.plan_size(vm, **_size(clone))
    steps += vms.plan_power(vm, "powered-on") if clone.power_on else []
    if minion := guest.minion:
        runs = clone.power_on or vm.get(vms.POWER) == "poweredOn"
        steps += natives.plan_for_existing(vm, minion.id, minion.seconds, runs=runs)
    return steps


def plan_removal(vm: Target, force: bool) -> Plan:
    """The VM goes, and then its minion's key."""
    return vms.plan_removal(vm, force) + natives.plan_release(vm)


def _plan_clone(vcenter: Target, guest: Guest, place: Place, wanted: devices.Wanted) -> Plan:
    name, clone = guest.name, guest.clone
    found = placement.source(vcenter, clone.template_name, place.datacenter.ref.id)
    source = vcenter.other(found.ref, found.name)
    location = {"host": place.host and place.host.ref, "pool": place.pool}
    if clone.datastore_name is not None:
        location["datastore"] = place.datastore(clone.datastore_name)[0]
    order: dict[str, Any] = {"name": inventory.escape(name), "folder": place.folder(clone.folder)}
    config = _options({_UNFINISHED: "TRUE"})
    spec = {"location": location, "config": config, "powerOn": False, "template": False}
    # The clone will be as its source is, so what it would refuse shows now.
    vms.size_spec(source, _size(clone))
    devices.edits(source, place.some_host, place, wanted)
    guest.check_source(source)
    made: list[Target] = []

    def make() -> Target:
        try:
            ref = source.write("CloneVM_Task", spec=spec, **order)
        except Fault:
            raise  # vSphere itself clears up after a clone that has failed.
        except SalternError as error:
            raise SalternError(f"{error}. So an unfinished VM {name} may be left") from None
        made.append(vcenter.other(ref, name))
        try:
            _finish(made[0], guest, place, wanted)
        except Exception as error:
            raise SalternError(f"{error}; {_undo(made[0])}") from error
        return made[0]

    facts = {"template": source.name, **_size(clone)}
    facts |= {"power_state": "poweredOn"} if clone.power_on else {}
    steps = changes.having(changes.creation(facts, make), (VM, name))
    if guest.minion:
        acceptance = natives.plan_for_new(vcenter, guest.minion, lambda: made[0])
        steps += acceptance if clone.power_on else []
    return steps


def _finish(vm: Target, guest: Guest, place: Place, wanted: devices.Wanted) -> None:
    clone = guest.clone
    spec = vms.size_spec(vm, _size(clone)) | {
        "annotation": clone.annotation,
        "deviceChange": devices.edits(vm, functools.partial(vms.host_of, vm), place, wanted)
        or None,
        **{theirs: getattr(clone, ours) for ours, theirs in _SWITCHES.items()},
    }
    if any(value is not None for value in spec.values()):
        vm.write("ReconfigVM_Task", spec=spec)
    # These two need the adapters as they now are.
    if customization := guest.customization(vm):
        vm.write("CustomizeVM_Task", spec=customization)
    vm.write("ReconfigVM_Task", spec=_options(guest.extra_config(vm) | {_UNFINISHED: ""}))
    if clone.power_on:
        vm.write("PowerOnVM_Task")


def _undo(vm: Target) -> str:
    try:
        changes.apply(vms.plan_removal(vm, force=True))
    except SalternError as error:
        return (
            f"the half-made VM {vm.name} ({vm.ref.id}) is left, for it cannot be removed: {error}"
        )
    return "the half-made VM was removed again"


def _options(values: Mapping[str, str]) -> dict[str, Any]:
    return {"extraConfig": [{"key": key, "value": value} for key, value in values.items()]}


def _size(clone: CloneSettings) -> dict[str, int]:
    size = {name: getattr(clone, name) for name in ("num_cpus", "memory_mb", "cores_per_socket")}
    return {name: value for name, value in size.items() if value}
