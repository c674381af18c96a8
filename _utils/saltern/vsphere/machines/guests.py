"""What a new VM's guest learns at its first boot, from cloud-init or from guest customization.

The two would undo each other's network settings, so each guest gets those from one of them.
"""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from saltern.errors import SalternError
from saltern.vsphere.client.wire import Fault
from saltern.vsphere.jobs.target import Target
from saltern.vsphere.machines import adapters, natives
from saltern.vsphere.parameters import CloneSettings


@dataclass(frozen=True, repr=False)
class Guest:
    name: str
    clone: CloneSettings
    # The settings of network adapters, by their number.
    cards: Mapping[int, Mapping[str, Any]]
    minion: natives.Minion | None

    def check_arguments(self) -> None:
        if not isinstance(self.clone.userdata, str | Mapping | None):
            raise SalternError("userdata must be a mapping (a cloud-config) or text")
        for key, value in (self.clone.extra_config or {}).items():
            if not isinstance(value, str | int):
                raise SalternError(f"extra_config:{key} must be text; put it in quotes")
            if self.minion and key == "guestinfo.vendordata":
                raise SalternError(f"extra_config has {key}, which deploy needs for itself")

    def check_source(self, source: Target) -> None:
        is_windows = str(source.get("config.guestId")).startswith("win")
        if is_windows and self.minion:
            raise SalternError(f"{source.name} runs Windows, and deploy is for Linux; turn it off")
        if is_windows and self._is_prepared:
            raise SalternError(
                f"{source.name} runs Windows, so give customization_spec, or customization: False"
            )
        if self._has_spec:
            self._stored_spec(source)

    def customization(self, vm: Target) -> Mapping[str, Any] | None:
        if self._has_spec:
            return self._stored_spec(vm)
        if not self._is_prepared:
            return None
        host, domain = self._host_and_domain()
        searched = [self.clone.domain] if self.clone.domain else None
        identity = {"hostName": {"_type": "CustomizationFixedName", "name": host}}
        return {
            "identity": {"_type": "CustomizationLinuxPrep", "domain": domain or "local"} | identity,
            "globalIPSettings": {
                "dnsServerList": self.clone.dns_servers,
                "dnsSuffixList": searched,
            },
            "nicSettingMap": [{"adapter": _ip_settings(own)} for _, own in self._adapters(vm)],
        }

    def extra_config(self, vm: Target) -> dict[str, str]:
        clone, documents = self.clone, {}
        if self._has_cloud_init:
            documents["metadata"] = json.dumps({**self._metadata(vm), **(clone.metadata or {})})
        if isinstance(clone.userdata, Mapping):
            documents["userdata"] = f"#cloud-config\n{json.dumps(clone.userdata)}\n"
        elif clone.userdata:
            documents["userdata"] = clone.userdata
        if self.minion:
            documents["vendordata"] = natives.script(vm, self.minion)
        found = {
            key: str(value).upper() if isinstance(value, bool) else str(value)
            for key, value in (clone.extra_config or {}).items()
        }
        for key, text in documents.items():
            found[f"guestinfo.{key}"] = base64.b64encode(text.encode()).decode()
            found[f"guestinfo.{key}.encoding"] = "base64"
        return found | (natives.entries(vm, self.minion) if self.minion else {})

    @property
    def _has_cloud_init(self) -> bool:
        """Whether the metadata comes from here."""
        clone = self.clone
        is_wanted = self.minion or clone.userdata is not None
        has_own = "guestinfo.metadata" in (clone.extra_config or {})
        return clone.metadata is not None or bool(is_wanted and not has_own)

    @property
    def _has_spec(self) -> bool:
        return self.clone.customization and self.clone.customization_spec is not None

    @property
    def _is_prepared(self) -> bool:
        """Whether VMware Tools is to set its name and addresses."""
        is_wanted = self.clone.customization and self.cards
        return bool(is_wanted) and not self._has_spec and not self._has_cloud_init

    def _stored_spec(self, vm: Target) -> Mapping[str, Any]:
        name, manager = self.clone.customization_spec, vm.service("customizationSpecManager")
        try:
            return vm.query(manager.ref, "GetCustomizationSpec", name=name)["spec"]
        except Fault as fault:
            raise SalternError(f"cannot read the customization_spec {name!r}: {fault}") from None

    def _host_and_domain(self) -> tuple[str, str | None]:
        host, _, domain = self.name.partition(".")
        return host, domain or self.clone.domain

    def _adapters(self, vm: Target) -> list[tuple[Mapping[str, Any], Mapping[str, Any]]]:
        """Each of the VM's, in order, with its settings. One that has none uses DHCP."""
        numbered = {int(label.split()[-1]): card for label, card in adapters.cards(vm).items()}
        return [(numbered[number], self.cards.get(number, {})) for number in sorted(numbered)]

    def _metadata(self, vm: Target) -> dict[str, Any]:
        # Without an instance-id, cloud-init goes by the BIOS UUID, and so notices a clone.
        found: dict[str, Any] = {} if self.minion else {"instance-id": self.name}
        if self._has_spec or not self.clone.customization:
            return found | {"network": {"config": "disabled"}}
        found["local-hostname"] = ".".join(filter(None, self._host_and_domain()))
        if self.cards:
            links = [
                {"type": "physical", "name": f"eth{number}", "mac_address": card["macAddress"]}
                | {"subnets": [self._subnet(own)]}
                for number, (card, own) in enumerate(self._adapters(vm))
            ]
            found["network"] = {"version": 1, "config": links}
        return found

    def _subnet(self, own: Mapping[str, Any]) -> dict[str, Any]:
        subnet = {
            "type": "static" if "ip" in own else "dhcp",
            "address": own.get("ip"),
            "netmask": own.get("subnet_mask"),
            "gateway": next(iter(own.get("gateway", [])), None),
            "dns_nameservers": self.clone.dns_servers,
            "dns_search": list(dict.fromkeys(filter(None, (own.get("domain"), self.clone.domain)))),
        }
        return {key: value for key, value in subnet.items() if value}


def _ip_settings(own: Mapping[str, Any]) -> dict[str, Any]:
    address = {"_type": "CustomizationDhcpIpGenerator"}
    if "ip" in own:
        address = {"_type": "CustomizationFixedIp", "ipAddress": own["ip"]}
    return {
        "ip": address,
        "subnetMask": own.get("subnet_mask"),
        "gateway": own.get("gateway"),
        "dnsDomain": own.get("domain"),
    }
