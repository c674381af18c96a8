"""The grains of each kind of object. Nothing volatile: a changed grain costs a pillar compile."""

import contextlib
import ipaddress
from collections.abc import Mapping
from typing import Any

from saltern.vsphere.inventory import Entity, InventoryTree
from saltern.vsphere.kinds import CLUSTER, DATACENTER, FOLDER, HOST, VM

PLATFORMS = {DATACENTER: "datacenter", CLUSTER: "cluster", HOST: "esxi", VM: "vm"}

# Grains that are one property each.
_DIRECT = {
    HOST: {
        "maintenance_mode": "runtime.inMaintenanceMode",
        "connection_state": "runtime.connectionState",
        "power_state": "runtime.powerState",
        "timezone": "config.dateTimeInfo.timeZone.name",
    },
    VM: {
        "connection_state": "runtime.connectionState",
        "power_state": "runtime.powerState",
        "uuid": "summary.config.uuid",
        "instance_uuid": "summary.config.instanceUuid",
        "guest_id": "summary.config.guestId",
        "num_cpus": "summary.config.numCpu",
        "mem_total": "summary.config.memorySizeMB",
    },
}
_HOST_PARTS = (
    "summary.config.product",
    "summary.hardware",
    "hardware.biosInfo",
    "config.network.dnsConfig",
    "config.network.vnic",
)
_GUEST = ("guest.net", "guest.ipAddress")
PATHS = {HOST: [*_DIRECT[HOST].values(), *_HOST_PARTS], VM: [*_DIRECT[VM].values(), *_GUEST]}
_ABOUT = ("fullName", "vendor", "version", "build", "osType", "apiType", "apiVersion")
_SERIAL_KEYS = ("SerialNumberTag", "ServiceTag", "EnclosureSerialNumberTag")


def of_server(host: str, about: Mapping[str, Any]) -> dict[str, Any]:
    standalone = about["apiType"] != "VirtualCenter"
    own = {"platform": "vcenter", "name": host, "vcenter": host, "standalone": standalone}
    return _product(about) | own | {"instanceUuid": about.get("instanceUuid")}


def of_node(node: Entity, tree: InventoryTree, server: str) -> dict[str, Any]:
    kind = node.ref.type
    grains: dict[str, Any] = {
        "platform": PLATFORMS[kind],
        "name": node.name,
        "moid": node.ref.id,
        "vcenter": server,
        "datacenter": tree.holder_name(node, DATACENTER),
        # `-G cluster:prod` is for what is in the cluster, so the cluster itself must not match.
        "cluster": None if kind == CLUSTER else tree.holder_name(node, CLUSTER),
    }
    grains |= {name: node.values.get(path) for name, path in _DIRECT.get(kind, {}).items()}
    if kind in (HOST, VM):
        grains["folder"] = "/".join(tree.nesting(node, FOLDER)) or None
        grains |= _host(node) if kind == HOST else {"ipv4": _guest_addresses(node)}
    return grains


def serial_number(hardware: Mapping[str, Any]) -> str | None:
    tags = hardware.get("otherIdentifyingInfo", [])
    found = {tag["identifierType"].get("key"): tag["identifierValue"].strip() for tag in tags}
    return next((found[key] for key in _SERIAL_KEYS if found.get(key)), None)


def _product(about: Mapping[str, Any]) -> dict[str, Any]:
    return {key: about.get(key) for key in _ABOUT} | {
        "os": about.get("fullName"),
        "osfullname": about.get("fullName"),
        "osrelease": about.get("version"),
        "osbuild": about.get("build"),
    }


def _host(node: Entity) -> dict[str, Any]:
    """These carry the names that Salt's esxi proxy gave them."""
    product, hardware, bios, dns, nics = (node.values.get(path) or {} for path in _HOST_PARTS)
    ips = {nic["device"]: nic["spec"].get("ip", {}) for nic in nics}
    ip4 = {name: [ip["ipAddress"]] if ip.get("ipAddress") else [] for name, ip in ips.items()}
    ip6 = {
        name: [entry["ipAddress"] for entry in ip.get("ipV6Config", {}).get("ipV6Address", [])]
        for name, ip in ips.items()
    }
    sockets, memory = hardware.get("numCpuPkgs"), hardware.get("memorySize")
    return _product(product) | {
        "manufacturer": hardware.get("vendor"),
        "productname": hardware.get("model"),
        "serialnumber": serial_number(hardware),
        "uuid": hardware.get("uuid"),
        "biosversion": bios.get("biosVersion"),
        "biosreleasedate": bios.get("releaseDate"),
        "cpu_model": hardware.get("cpuModel"),
        "num_cpus": hardware.get("numCpuCores"),
        "num_cpu_cores": hardware.get("numCpuCores"),
        "num_cpu_sockets": sockets,
        "mem_total": memory and memory // 2**20,
        "host": dns.get("hostName"),
        "domain": dns.get("domainName"),
        "fqdn": ".".join(filter(None, (dns.get("hostName"), dns.get("domainName")))) or None,
        "ipv4": sorted(
            {address for addresses in ip4.values() for address in addresses} - {"0.0.0.0"}
        ),
        "ip_interfaces": {device: ip4[device] + ip6[device] for device in ip4},
        "ip4_interfaces": ip4,
        "ip6_interfaces": ip6,
        "hwaddr_interfaces": {nic["device"]: nic["spec"].get("mac") for nic in nics},
    }


def _guest_addresses(node: Entity) -> list[str]:
    """As VMware Tools reports them, on the VM's own adapters: a container's come and go."""
    nics, first = (node.values.get(path) for path in _GUEST)
    claimed = [
        one for nic in nics or [] if nic["deviceConfigId"] >= 0 for one in nic.get("ipAddress", [])
    ]
    found = set()
    for text in claimed or [first]:
        with contextlib.suppress(ValueError):
            found.add(ipaddress.IPv4Address(text))
    return [str(address) for address in sorted(found)]
