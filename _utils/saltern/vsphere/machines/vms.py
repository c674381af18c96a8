"""A virtual machine's facts, power, size and snapshots."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from saltern.errors import SalternError
from saltern.vsphere.inventory import escape, unescape
from saltern.vsphere.jobs.changes import (
    NeedsEarlierState,
    Plan,
    apply,
    differences,
    having,
    removal,
    step,
)
from saltern.vsphere.jobs.target import CONNECTION, Target
from saltern.vsphere.kinds import CLUSTER, DATACENTER, FOLDER, HOST

PowerAction = Literal["powered-on", "powered-off", "shutdown", "suspend", "reset"]
PowerState = Literal["powered-on", "powered-off", "shutdown", "suspend"]

POWER = "runtime.powerState"
_POWER = {
    "powered-on": ("poweredOn", "PowerOnVM_Task"),
    "powered-off": ("poweredOff", "PowerOffVM_Task"),
    "shutdown": ("poweredOff", "ShutdownGuest"),
    "suspend": ("suspended", "SuspendVM_Task"),
}
# Where each is read, and its name in a ConfigSpec.
_SIZE = {
    "num_cpus": ("config.hardware.numCPU", "numCPUs"),
    "memory_mb": ("config.hardware.memoryMB", "memoryMB"),
    "cores_per_socket": ("config.hardware.numCoresPerSocket", "numCoresPerSocket"),
}
_HOT_PLUG = [f"config.{part}Enabled" for part in ("cpuHotAdd", "cpuHotRemove", "memoryHotAdd")]
_TOOLS = "guest.toolsRunningStatus"
_SNAPSHOTS = "snapshot.rootSnapshotList"


def name_if(vm: Target, *, template: bool) -> str | None:
    """This takes no request: the inventory has been read already."""
    return vm.name if bool(vm.locate()[1].values.get("config.template")) == template else None


def info(vm: Target) -> dict[str, Any]:
    tree, node = vm.locate()
    *parts, nics, power, connection = vm.peek(
        "summary.config", "summary.guest", "guest.net", POWER, CONNECTION
    )
    config, guest = (part or {} for part in parts)
    return {
        "guest_name": vm.name,
        "guest_fullname": guest.get("guestFullName") or config.get("guestFullName"),
        "guest_hostname": guest.get("hostName"),
        "moid": vm.ref.id,
        "uuid": config.get("uuid"),
        "instance_uuid": config.get("instanceUuid"),
        "template": bool(config.get("template")),
        "power_state": power,
        "connection_state": connection,
        "num_cpus": config.get("numCpu"),
        "memory_mb": config.get("memorySizeMB"),
        "ip_address": guest.get("ipAddress"),
        "mac_address": [nic["macAddress"] for nic in nics or [] if "macAddress" in nic],
        "esxi_hostname": tree.holder_name(node, HOST),
        "cluster": tree.holder_name(node, CLUSTER),
        "datacenter": tree.holder_name(node, DATACENTER),
        "folder": "/".join(tree.nesting(node, FOLDER)) or None,
    }


def path(vm: Target) -> str:
    tree, node = vm.locate()
    parts = [str(tree.holder_name(node, DATACENTER)), "vm", *tree.nesting(node, FOLDER), vm.name]
    return "/" + "/".join(parts)


def host_of(vm: Target) -> Target:
    ref = vm.get("runtime.host")
    return vm.other(ref, vm.names(HOST, [ref])[0])


def devices(vm: Target) -> list[dict[str, Any]]:
    return vm.get("config.hardware.device") or []


def extra_config(vm: Target) -> dict[str, Any]:
    return vm.get("config.extraConfig") or {}


def change_devices(vm: Target, *changes: Mapping[str, Any]) -> None:
    vm.write("ReconfigVM_Task", spec={"deviceChange": list(changes)})


def require_vm(vm: Target) -> None:
    if vm.get("config.template"):
        raise SalternError("it is a template")


def plan_power(vm: Target, state: str, timeout: int = 0) -> Plan:
    wanted, method = _POWER[state]

    def make() -> None:
        limit = vm.time_limit(timeout)
        vm.write(method, seconds=limit)
        if state == "shutdown":
            vm.wait_until(lambda: vm.get(POWER) == wanted, "shut down", limit)

    current = vm.get(POWER)
    plan = step("power_state", current, wanted, make)
    if plan:
        require_vm(vm)
    if plan and state in ("suspend", "shutdown") and current != "poweredOn":
        raise NeedsEarlierState(f"it is {current}, and must run for that", ("poweredOn", vm.ref.id))
    if plan and state == "shutdown" and vm.get(_TOOLS) == "guestToolsNotRunning":
        raise SalternError("VMware Tools does not run in it, so its guest cannot be shut down")
    return having(plan, (wanted, vm.ref.id))


def require_off(vm: Target, reason: str) -> None:
    if (current := vm.get(POWER)) != "poweredOff":
        raise NeedsEarlierState(f"it is {current}{reason}", ("poweredOff", vm.ref.id))


def power(vm: Target, state: str, timeout: int) -> dict[str, Any]:
    changed = state == "reset" or apply(plan_power(vm, state, timeout))
    if state == "reset":
        vm.get(POWER)
        vm.write("ResetVM_Task")
    reached = _POWER.get(state, ("poweredOn",))[0]
    comment = f"{vm.name} is {'now' if changed else 'already'} {reached}"
    return {"comment": comment, "changes": {"state": reached}}


def plan_size(vm: Target, **wanted: int | None) -> Plan:
    current = _size(vm)
    plan = differences(
        current, wanted, lambda new: vm.write("ReconfigVM_Task", spec=size_spec(vm, new))
    )
    for change in plan:
        size_spec(vm, change.new)
        _check_hot_plug(vm, current, change.new)
    return plan


def size_spec(vm: Target, new: Mapping[str, int]) -> dict[str, Any]:
    """The part of a ConfigSpec for these changes, if the VM could have that size."""
    size = {**_size(vm), **new} if new else {}
    # 0 stands for "assigned at power on".
    if new.keys() - {"memory_mb"} and size["num_cpus"] % (size["cores_per_socket"] or 1):
        raise SalternError(
            f"num_cpus must be a multiple of {size['cores_per_socket']}, its cores_per_socket"
        )
    if new.get("memory_mb", 0) % 4:
        raise SalternError("memory_mb must be a multiple of 4")
    return {_SIZE[name][1]: value for name, value in new.items()}


def _size(vm: Target) -> dict[str, int]:
    return dict(zip(_SIZE, vm.read(*(path for path, _ in _SIZE.values())), strict=True))


def _check_hot_plug(vm: Target, current: Mapping[str, int], new: Mapping[str, int]) -> None:
    size = {**current, **new}
    more_cpus, fewer_cpus, more_memory = vm.read(*_HOT_PLUG)
    while_running = {
        "num_cpus": more_cpus if size["num_cpus"] > current["num_cpus"] else fewer_cpus,
        "memory_mb": more_memory and size["memory_mb"] > current["memory_mb"],
    }
    for name in new:
        if not while_running.get(name) or vm.get(POWER) == "suspended":
            require_off(vm, f", and must be off for this change of {name}")


def plan_removal(vm: Target, force: bool) -> Plan:
    state = vm.refresh().get(POWER)
    if not force:
        require_off(vm, "; power it off, or pass force=True")

    def make() -> None:
        if state == "poweredOn":
            vm.write("PowerOffVM_Task")
        vm.write("Destroy_Task")

    return having(removal({"power_state": state}, make), ("gone", vm.ref.id))


def snapshots(vm: Target) -> list[dict[str, Any]]:
    return [_snapshot_facts(snapshot) for snapshot in _flattened(vm.get(_SNAPSHOTS))]


def create_snapshot(vm: Target, name: str, description: str, memory: bool, quiesce: bool) -> None:
    vm.get(POWER)
    settings: dict[str, Any] = {"description": description, "memory": memory, "quiesce": quiesce}
    vm.write("CreateSnapshot_Task", name=escape(name), **settings)


def plan_snapshot(vm: Target, name: str, description: str, memory: bool, quiesce: bool) -> Plan:
    current = [snapshot["name"] for snapshot in snapshots(vm)]
    wanted = current if name in current else [*current, name]
    if name not in current:
        require_vm(vm)
    make = functools.partial(create_snapshot, vm, name, description, memory, quiesce)
    return step("snapshots", current, wanted, make)


def find_snapshot(vm: Target, name: str, number: int | None) -> dict[str, Any] | None:
    found = [
        snapshot
        for snapshot in _flattened(vm.get(_SNAPSHOTS))
        if unescape(snapshot["name"]) == name and number in (None, snapshot["id"])
    ]
    if len(found) > 1:
        numbers = ", ".join(str(snapshot["id"]) for snapshot in found)
        raise SalternError(f"the snapshot name {name!r} is ambiguous; give snapshot_id: {numbers}")
    return found[0] if found else None


def require_snapshot(vm: Target, name: str, number: int | None) -> dict[str, Any]:
    if not (snapshot := find_snapshot(vm, name, number)):
        raise SalternError(f"it has no snapshot {name!r}")
    return snapshot


def plan_snapshot_removal(vm: Target, name: str, number: int | None, children: bool) -> Plan:
    if not (snapshot := find_snapshot(vm, name, number)):
        return []
    going = {other["id"] for other in (_flattened([snapshot]) if children else [snapshot])}
    current = snapshots(vm)
    plan = step(
        "snapshots",
        [other["name"] for other in current],
        [other["name"] for other in current if other["id"] not in going],
        lambda: vm.write("RemoveSnapshot_Task", on=snapshot["snapshot"], removeChildren=children),
    )
    return having(plan, *(("no snapshot", vm.ref.id, str(number)) for number in going))


def _flattened(tree: list[dict[str, Any]] | None) -> Iterator[dict[str, Any]]:
    for snapshot in tree or []:
        yield snapshot
        yield from _flattened(snapshot.get("childSnapshotList"))


def _snapshot_facts(snapshot: Mapping[str, Any]) -> dict[str, Any]:
    facts = {key: snapshot.get(key) for key in ("id", "description", "state", "quiesced")}
    return facts | {"name": unescape(snapshot["name"]), "creation_time": snapshot["createTime"]}
