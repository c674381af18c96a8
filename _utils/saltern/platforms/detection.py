"""The `platform` grain. `_grains/` has a link to this file, so it imports nothing of Saltern's."""

from collections.abc import Mapping
from typing import Any

BY_KERNEL = {"darwin": "macos", "sunos": "solaris", "vmkernel": "esxi"}
BY_PROXY_TYPE = {
    "vsphere": "vcenter",
    "esxdatacenter": "datacenter",
    "esxcluster": "cluster",
    "esxvm": "vm",
}


def detect(grains: Mapping[str, Any], opts: Mapping[str, Any]) -> str:
    """What the `platform` grain should be, from Salt's core grains or the proxy's type."""
    kernel = str(grains.get("kernel") or "unknown").lower()
    if kernel != "proxy":
        return BY_KERNEL.get(kernel, kernel)
    for source in (opts, opts.get("pillar") or {}):
        proxy = source.get("proxy")
        if isinstance(proxy, Mapping) and proxy.get("proxytype"):
            proxy_type = str(proxy["proxytype"]).lower()
            return BY_PROXY_TYPE.get(proxy_type, proxy_type)
    return "unknown"
