"""Devices that Salt's own proxy modules speak to."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

from saltern.compat.versions import MODERN
from saltern.errors import SalternError
from saltern.identities import Login, Member, StockModules
from saltern.platforms import Minion
from saltern.providers.systems import Systems

_OS_STATES = ("pkg", "service")
# The files of each type's execution modules, and those of its states.
_TYPES = {
    "chronos": (("chronos",), ("chronos_job",)),
    "cimc": (("cimc",), ("cimc",)),
    "cisconso": (("cisconso",), ("cisconso",)),
    "dummy": (("dummyproxy_*",), _OS_STATES),
    "fx2": (("chassis",), ("dellchassis",)),
    "junos": (("junos",), ("junos",)),
    "marathon": (("marathon",), ("marathon_app",)),
    "napalm": (("napalm_*",), ("netacl", "netconfig", "netntp", "netsnmp", "netusers")),
    "netmiko": (("netmiko_mod",), ()),
    "nxos": (("nxos", "nxos_upgrade"), ("nxos", "nxos_upgrade")),
    "nxos_api": (("nxos_api", "nxos_upgrade"), ("nxos_upgrade",)),
    "panos": (("panos",), ("panos",)),
    "philips_hue": (("philips_hue",), ()),
    "pyeapi": (("arista_pyeapi",), ()),
    "rest_sample": (("rest_pkg", "rest_sample_utils", "rest_service"), _OS_STATES),
    "restconf": (("restconf",), ("restconf",)),
    "ssh_sample": (("ssh_pkg", "ssh_service"), _OS_STATES),
}
_ANY_TYPE = StockModules(
    helpers=("cp.*", "file.*", "iosconfig.*", "pkg_resource.*", "random.hash"),
    refused=(
        *("napalm.*_args", "napalm.scp_*", "napalm.junos_copy_file", "junos.file_copy"),
        *("net.save_config", "net.*_commit", "netconfig.saved", "netconfig.commit_*"),
    ),
    # The last two would have the parent's schedule commit or revert.
    refused_arguments=("dest", "diffs_file", "force_reconnect", "commit_[ai][tn]", "revert_*"),
    file_arguments=("config_file", "filename", "patchfile", "template_name", "template_path"),
)
_MORE_HELPERS = {
    "fx2": ("cmd.run_all", "dracr.*"),
    "napalm": ("capirca_acl.*", "capirca.*", "textfsm_mod.*", "textfsm.*"),
}
_INSTALL = {
    "junos": "junos-eznc jxmlease",
    "napalm": "saltext-napalm" if MODERN else "napalm",
    "netmiko": "netmiko",
    "pyeapi": "pyeapi",
}
_OWN_KEYS = ("grains", "modules", "states")


class Devices(Systems):
    KEY, OPEN = "devices", True
    SETTINGS: ClassVar[Mapping[str, Any]] = {"proxytype": str, "modules": [], "states": []}

    def members(self, name: str, settings: dict[str, Any]) -> list[Member]:
        # One starts other proxies, and the other runs the parent's own Docker.
        if settings["proxytype"] in ("deltaproxy", "docker"):
            raise SalternError(f"The proxytype {settings['proxytype']} stands for no one device")
        platform = Minion({"kernel": "proxy"}, {"proxy": settings}).platform
        host = {"host": settings["host"]} if "host" in settings else {}
        return [Member(f"{platform}.{name}", name, {"platform": platform, "name": name, **host})]

    def stock_modules(self, handle: str) -> StockModules:
        settings = self.settings(handle)
        kind = settings["proxytype"]
        modules, states = _TYPES.get(kind, ((), ()))
        return dataclasses.replace(
            _ANY_TYPE,
            proxytype=kind,
            modules=(*modules, *map(str, settings["modules"])),
            states=(*states, *map(str, settings["states"])),
            helpers=(*_ANY_TYPE.helpers, *_MORE_HELPERS.get(kind, ())),
            packages=_INSTALL.get(kind, ""),
        )

    def login(self, handle: str) -> Login:
        block = {key: value for key, value in self.settings(handle).items() if key not in _OWN_KEYS}
        return Login(options={"proxy": block}, pillar={"proxy": block})
