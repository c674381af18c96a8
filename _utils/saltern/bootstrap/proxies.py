"""The vSphere proxies of a machine, which reach their masters as its minion does."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import salt.config

from saltern.compat.versions import require_working_proxy
from saltern.errors import SalternError

_ID = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
_ALWAYS = ("master", "master_finger", "master_port", "transport", "enable_fqdns_grains")
# Not `master_type`: a hub refuses failover, and connects to every master in the list instead.
_UNLESS_DEFAULT = (
    *("ipv6", "source_address", "source_interface_name", "ssl", "master_alive_interval"),
    *("verify_master_pubkey_sign", "always_verify_signature", "master_sign_key_name"),
    *("sign_pub_messages", "minion_sign_messages", "signing_algorithm", "encryption_algorithm"),
    *("fips_mode", "hash_type"),
)


def derive(settings: Mapping[str, Any], given: Any, opts: Mapping[str, Any]) -> dict[str, Any]:
    """From pillar `vsphere`: the proxies' ids, their options, and the keys to copy for them."""
    given = given or {}
    listed = given.get("proxies") or []
    ids = [str(one) for one in (listed if isinstance(listed, list) else [listed])]
    if not all(map(_ID.fullmatch, ids)):
        raise SalternError("vsphere:proxies must list ids of up to 64 letters, digits and '_.-'")
    if ids:
        require_working_proxy()
    minion = _minion_options(settings, opts)
    usual = salt.config.DEFAULT_MINION_OPTS
    config = {
        "pillarenv_from_saltenv": True,
        **{key: minion[key] for key in _ALWAYS if minion.get(key, "") != ""},
        **{key: minion[key] for key in _UNLESS_DEFAULT if minion.get(key) != usual.get(key)},
        **(given.get("proxy_config") or {}),
    }
    keys = {}
    if config.get("verify_master_pubkey_sign"):
        name = config.get("master_sign_key_name", usual["master_sign_key_name"]) + ".pub"
        folder = config.get("pki_dir") or Path(settings["config_dir"], "pki", "proxy")
        keys[str(Path(folder, name))] = str(Path(minion["pki_dir"], name))
    pyvmomi = given.get("pyvmomi", "pyvmomi>=8")
    return {"ids": ids, "config": config, "signing_keys": keys, "pyvmomi": pyvmomi}


def _minion_options(settings: Mapping[str, Any], opts: Mapping[str, Any]) -> dict[str, Any]:
    """A job's own options name only the master that sent it, so read the config again."""
    minion = dict(salt.config.minion_config(opts["conf_file"], minion_id=opts["id"]))
    minion |= settings["minion"]["config"]
    return minion | ({"master": opts["master"]} if minion["master_type"] == "func" else {})
