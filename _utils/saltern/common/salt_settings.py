"""Whether pillar `salt` fits states/salt/defaults.yaml. A slip would otherwise do nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from saltern.errors import suggestion

# Below these keys the administrator chooses the keys.
OPEN = ("config", "roster")
# The keys of each section of the defaults that the states read. One with `?` may be blank.
_NEEDED = {
    "": "version packages common_package ssh_package gpg_packages config_dir? user service_control",
    "repository": "enabled url? key_url fingerprint",
    "master": "envs clone? gpg_key? firewalld_zone? identity_parents? config",
    "master:repo": "url? base_branch? branches tags? ssh_key? known_hosts? user? token? ca_file?",
    "master:webhook": "port? interface secret? ssl_cert? ssl_key?",
    "minion": "masterless config",
    "ssh": "roster",
    **{f"{name}:service": "name enabled" for name in ("master", "minion", "api", "syndic")},
}
# These may be more than their defaults show.
_LISTS = ("fingerprint", "identity_parents", "tags")
_MAPPINGS = ("identity_parents",)


def gaps(defaults: Mapping[str, Any]) -> Iterator[str]:
    """A message for each key that an edit has taken out of the defaults, or left blank."""
    for section, keys in _NEEDED.items():
        for key in keys.split():
            found, name = defaults, "default"
            for part in filter(None, [*section.split(":"), key.rstrip("?")]):
                name += f":{part}"
                if not isinstance(found, Mapping) or part not in found:
                    yield f"states/salt/defaults.yaml has lost {name}: restore it"
                    break
                if (found := found[part]) in (None, "") and f"{part}?" != key:
                    yield f"states/salt/defaults.yaml has no value for {name}: restore it"
                    break


def problems(
    given: Any, known: Mapping[str, Any], where: str = "salt", path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each faulty key's path, and a message that holds no value."""
    name = ":".join([where, *path])
    if given is not None and not isinstance(given, Mapping):
        yield path, f"{name} must be a mapping"
    elif not {*OPEN} & {*path}:
        for key, value in (given or {}).items():
            if key not in known:
                hint = f" Salt's own options go under {name}:config." if "config" in known else ""
                text = f"{name}:{key} is not a setting.{suggestion(key, known)}{hint}"
                yield (*path, str(key)), text
            elif isinstance(known[key], Mapping):
                yield from problems(value, known[key], where, (*path, key))
            elif wanted := _unfit(key, value, known[key]):
                yield (*path, key), f"{name}:{key} must be {wanted}"


def _unfit(key: str, value: Any, default: Any) -> str | None:
    """What the value should be, if it is something else. Most types follow from the default."""
    if key == "version":
        fits = not isinstance(value, float) and re.fullmatch(r"\d{4}(\.\d+(-\d+)?)?", str(value))
        return None if fits else "in quotes, and like '3008' or '3008.4'"
    if isinstance(default, bool):
        return None if value in (True, False) else "true or false, without quotes"
    if value is None or (value is False and default is None):
        return None
    if key == "gpg_key" and value is True:
        return "a label for the key, or false"
    if key == "port":
        return None if str(value).isdecimal() and int(value) < 2**16 else "a port number"
    if key in _MAPPINGS and isinstance(value, Mapping):
        return None
    may_be_list = isinstance(default, list) or key in _LISTS
    items = value if may_be_list and isinstance(value, list) else [value]
    if any(isinstance(item, (bool, list, Mapping)) for item in items):
        return "text, or a list of texts" if may_be_list else "text"
    if any(isinstance(item, float) for item in items):
        return "in quotes: YAML reads 1.10 as 1.1"
    return None
