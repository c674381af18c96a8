"""What there is to know of a host."""

from typing import Any

import salt.utils.data
from salt.utils.stringutils import camel_to_snake_case

from saltern.vsphere import grains
from saltern.vsphere.hosts.modes import MAINTENANCE
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.objects import datastores

_PARTS = ("summary.hardware", "summary.quickStats", "summary.config.product", "hardware.biosInfo")


def of_host(host: Target, key: str | None, default: Any, delimiter: str) -> Any:
    *parts, nics, in_maintenance = host.read(*_PARTS, "config.network.vnic", MAINTENANCE)
    hardware, usage, product, bios = (part or {} for part in parts)
    facts = {
        "host_name": host.name,
        "in_maintenance_mode": in_maintenance,
        "uptime": usage.get("uptime"),
        "system_vendor": hardware.get("vendor"),
        "system_model": hardware.get("model"),
        "system_uuid": hardware.get("uuid"),
        "service_tag": grains.serial_number(hardware),
        "bios_release_version": bios.get("biosVersion"),
        "bios_release_date": bios.get("releaseDate"),
        "cpu_model": hardware.get("cpuModel"),
        "num_cpu_pkgs": hardware.get("numCpuPkgs"),
        "num_cpu_cores": hardware.get("numCpuCores"),
        "num_cpu_threads": hardware.get("numCpuThreads"),
        "memory_size": hardware.get("memorySize"),
        "overall_memory_usage": usage.get("overallMemoryUsage"),
        "product_name": product.get("name"),
        "product_version": product.get("version"),
        "product_build": product.get("build"),
        "product_os_type": product.get("osType"),
        "nics": {nic["device"]: _nic(nic["spec"]) for nic in nics or []},
        "datastores": {
            store["name"]: {"capacity": store["capacity"], "free_space": store["freeSpace"]}
            for store in datastores.of_host(host).values()
        },
    }
    return salt.utils.data.traverse_dict_and_list(facts, key, default, delimiter) if key else facts


def capabilities(host: Target) -> dict[str, Any]:
    found = (host.get("capability") or {}).items()
    return {camel_to_snake_case(key): value for key, value in found if key != "_type"}


def _nic(spec: dict[str, Any]) -> dict[str, Any]:
    address = spec.get("ip", {})
    return {
        "ip_address": address.get("ipAddress"),
        "subnet_mask": address.get("subnetMask"),
        "mac": spec.get("mac"),
        "mtu": spec.get("mtu"),
    }
