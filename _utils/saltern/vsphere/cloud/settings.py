"""A cloud provider and its profiles, with the keys of Salt's `vmware` driver."""

import re
from collections.abc import Mapping
from typing import Any, get_type_hints

import salt.config

from saltern.errors import SalternError, suggestion
from saltern.vsphere import arguments
from saltern.vsphere.client import config
from saltern.vsphere.parameters import CloneSettings

# In a cloud provider `host` is a default for its profiles, so the address is always `url`.
LOGIN = tuple(key for key in config.SETTINGS if key != "host")
# Each key of a profile, with the argument of `vmware_vm.present` that it is.
PROFILE = {
    "clonefrom": "template_name",
    "datacenter": "datacenter_name",
    "cluster": "cluster_name",
    "host": "host_name",
    "resourcepool": "resource_pool",
    "datastore": "datastore_name",
    "memory": "memory_mb",
    "wait_for_ip_timeout": "deploy_timeout",
} | {
    key: key
    for key in (
        *("folder", "num_cpus", "cores_per_socket", "cpu_hot_add", "cpu_hot_remove", "mem_hot_add"),
        *("nested_hv", "devices", "annotation", "extra_config", "customization", "domain"),
        *("customization_spec", "dns_servers", "power_on", "deploy", "minion", "grains"),
        *("metadata", "userdata"),
    )
}
# What an event may show.
PUBLIC = [key for key in PROFILE if key not in ("extra_config", "minion", "metadata", "userdata")]
# What salt-cloud itself reads or adds.
_SALTS = ("name", "driver", "provider", "profile", "profiles", "extends", "requires", "level", "os")
_FOR_SSH = re.compile(r"ssh_.*|script.*|.*password|private_key|key_filename|sudo.*|tmp_dir|tty")


def clone_settings(
    vm: Mapping[str, Any], provider: Mapping[str, Any], opts: Mapping[str, Any]
) -> CloneSettings:
    """`vm` is what salt-cloud has merged of its config, the provider, the profile and a map."""
    _refuse_unknown(vm, provider, opts)
    values = {key: salt.config.get_cloud_config_value(key, vm, opts) for key in PROFILE}
    given = {key: value for key, value in values.items() if value is not None}
    if "clonefrom" not in given:
        raise SalternError("The profile needs clonefrom: the name of a template or a VM")
    if "memory" in given:
        given["memory"] = _megabytes(given["memory"])
    kinds = get_type_hints(CloneSettings, include_extras=True)
    checked = {
        PROFILE[key]: arguments.check(value, kinds[PROFILE[key]], key)
        for key, value in ({"power_on": True, "deploy": True} | given).items()
    }
    return CloneSettings(**checked)


def is_soft(given: Mapping[str, Any] | None) -> bool:
    """The one argument of a power action. The command line hands it over as text."""
    soft = str(arguments.fields(given or {}, {"soft": Any}, "the action").get("soft", False))
    if soft.lower() not in ("true", "false"):
        raise SalternError("soft must be True or False")
    return soft.lower() == "true"


def _refuse_unknown(
    vm: Mapping[str, Any], provider: Mapping[str, Any], opts: Mapping[str, Any]
) -> None:
    profile = opts["profiles"].get(vm.get("profile"), {})

    def is_known(key: str) -> bool:
        if key in PROFILE or key in _SALTS or key.startswith("__") or vm[key] is None:
            return True
        if key in provider:
            # A profile's `password` hides the provider's, and is meant for SSH.
            return key in (*LOGIN, "parent") and vm[key] == provider[key]
        # salt-cloud's own config is for all drivers.
        return key in opts and key not in profile

    problems = [
        f"{key!r} is for a login by SSH, which is not needed; remove it."
        if _FOR_SSH.fullmatch(str(key))
        else f"{key!r} is unknown or not supported.{suggestion(key, [*PROFILE, *LOGIN])}"
        for key in vm
        if not (isinstance(key, str) and is_known(key))
    ]
    if problems:
        raise SalternError(f"In its profile, provider or map: {' '.join(problems)}")


def _megabytes(value: object) -> int:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) *(MB|GB)?", str(value).strip(), re.I)
    if not match:
        raise SalternError("memory must read like 8GB or 512MB")
    return int(float(match[1]) * (1024 if (match[2] or "").upper() == "GB" else 1))
