"""The old master's options, as the pillar from which `salt.master` configures the new one."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from saltern.common.environments import PLACEHOLDER
from saltern.deploy.site import BASE, ENVS
from saltern.importing.estate import DIALECTS, Estate, Folder, paths_in
from saltern.importing.report import Findings
from saltern.pillar import reclass

# These describe the old machine.
MACHINE = re.compile(
    r"(root|pki|sock|sqlite_queue|token|syndic)_dir|cachedir|(key_)?log_?file|pidfile|conf_file"
    r"|id|user|interface|gpg_keydir"
)
# The import has dealt with what these name. `reclass` is only an anchor for the others.
_ABSORBED = ("include", "default_include", "module_dirs", "state_top", "reclass")
_SECRET = re.compile(
    r"(passw(or)?d|passphrase|(^|[._-]|db)pass|secret(_id)?|token"
    r"|(^|\.|(api|private|access|secret)_?)key)$",
    re.IGNORECASE,
)
_LOGIN = re.compile(r"://[^/\s]*:[^/\s]*@")
_TOWER = {"tower": f"{ENVS}/{PLACEHOLDER}/pillar/tower.sls"}
_HEAD = """#!yaml
# The old master's options, from `saltern import`. Those in master.sls win over these.
"""

_OF_MACHINE = "Options that describe the old machine, and were left out:"
_SECRETS = (
    "Options that hold a secret, and were left out. Put them into pillar/salt/master.sls with "
    "`saltern secret encrypt`:"
)
_BLANKED = "A secret of these sources became CHANGE_ME in pillar/salt/imported.sls. Put it back:"
_ELSEWHERE = "These paths are outside the imported folders. The new master needs them too:"
_ENVIRONMENTS = (
    "Only base was imported. These environments keep their folders until you make branches:"
)
_GITFS = "gitfs still serves these. To pin one, run this and take it out of gitfs_remotes:"


def pillar(estate: Estate, notes: Findings, *, keep_tower: bool) -> str:
    """The text of the SLS. `keep_tower` if the site's own tower tree is still there."""
    config: dict[str, Any] = {}
    for name, value in estate.options.items():
        if MACHINE.fullmatch(name):
            notes.add(_OF_MACHINE, name)
        elif name in ("file_roots", "pillar_roots"):
            if others := {env: roots for env, roots in value.items() if env != BASE}:
                config[name] = others
                for env in others:
                    notes.add(_ENVIRONMENTS, f"{name}:{env}")
        elif name == "ext_pillar":
            config[name] = [_source(entry, estate, notes) for entry in value]
        elif name == "master_tops":
            config[name] = _source(value or {}, estate, notes)
        elif name != "nodegroups" and _blanked(value, name) != value:
            notes.add(_SECRETS, name)
        elif name not in _ABSORBED:
            config[name] = _moved(value, estate, BASE, notes)
    dialects = {name for entry in config["ext_pillar"] for name in entry} & {"tower", "stack"}
    if dialects:
        # Their `${...}` has been plain text.
        config.setdefault("saltern.references", False)
    if keep_tower:
        config["ext_pillar"].append(_TOWER)
    # For `check`. It is `saltern headers` that ends the minions' warnings.
    config.setdefault("saltern.undeclared", "silent")
    for remote in config.get("gitfs_remotes") or ():
        url = next(iter(remote)) if isinstance(remote, dict) else remote
        notes.add(_GITFS, f"saltern formula add {url}")
    return _HEAD + yaml.safe_dump({"salt": {"master": {"config": config}}}, sort_keys=False)


def _source(entry: dict[str, Any], estate: Estate, notes: Findings) -> dict[str, Any]:
    """Only our dialects are known to follow a branch. A source without its secret fails loudly."""
    moved = {}
    for name, settings in entry.items():
        if name == "reclass":
            own = {**estate.options, "ext_pillar": [{name: settings}], "master_tops": {}}
            nodes, classes = reclass.folders(own)
            settings = {k: v for k, v in (settings or {}).items() if not k.endswith("_uri")}
            settings |= {"nodes_uri": nodes, "classes_uri": classes}
        if (blanked := _blanked(settings, name)) != settings:
            notes.add(_BLANKED, name)
        moved[name] = _moved(blanked, estate, PLACEHOLDER if name in DIALECTS else BASE, notes)
    if inventory := moved.get("reclass"):
        base = os.path.dirname(inventory["nodes_uri"])
        for name in "nodes", "classes":
            if inventory[f"{name}_uri"] == f"{base}/{name}":
                del inventory[f"{name}_uri"]
        inventory["inventory_base_uri"] = base
    return moved


def _moved(value: Any, estate: Estate, env: str, notes: Findings) -> Any:
    if isinstance(value, dict):
        return {key: _moved(item, estate, env, notes) for key, item in value.items()}
    if isinstance(value, list):
        return [_moved(item, estate, env, notes) for item in value]
    for path in paths_in(value):
        if place := _place_of(path.replace(PLACEHOLDER, BASE), [*estate.folders, *estate.homes]):
            return f"{ENVS}/{env}/{place}"
        notes.add(_ELSEWHERE, path)
    return value


def _place_of(path: str, folders: Sequence[Folder]) -> Path | None:
    spellings = Path(path), Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    # The innermost folder owns it. Where one is a file root as well, pillar is meant.
    for folder, place in sorted(folders, key=lambda f: (-len(f.path.parts), f.place == "states")):
        for each in (*spellings, Path(os.path.realpath(path))):
            if each.is_relative_to(folder):
                return place / each.relative_to(folder)
    return None


def _blanked(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        return {_blanked(k, ""): _blanked(item, str(k)) for k, item in value.items()}
    if isinstance(value, list):
        return [_blanked(item, name) for item in value]
    if isinstance(value, bool) or not isinstance(value, str | int):
        return value
    if _SECRET.search(name) and value and not str(value).startswith(("/", "sdb://")):
        return "CHANGE_ME"
    return _LOGIN.sub("://CHANGE_ME@", value) if isinstance(value, str) else value
