"""The settings of states/salt: defaults, the OS family's, pillar, then the machine's own."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import salt.utils.dictupdate
from salt.utils.data import traverse_dict

from saltern.common import config_files
from saltern.common.options import option
from saltern.common.salt_settings import OPEN, gaps, problems
from saltern.compat import ssh
from saltern.errors import SalternError

_USUAL_CLONES = ("/srv/salt/master", "/srv/salt")


def layer(
    defaults: Mapping[str, Any],
    opts: Mapping[str, Any],
    grains: Mapping[str, Any],
    pillar: Mapping[str, Any],
) -> dict[str, Any]:
    """Merge the layers, and fill in what follows from the machine."""
    if not isinstance(defaults, Mapping) or not defaults.get("default"):
        raise SalternError("states/salt/defaults.yaml has lost its section `default`: restore it")
    for gap in gaps(defaults["default"]):
        raise SalternError(gap)
    settings: dict[str, Any] = copy.deepcopy(dict(defaults["default"]))
    if ssh.is_target(opts):
        opts = _of_the_machine(opts, pillar)
    for where, changes in {
        "defaults.yaml": defaults.get(f"os_family:{grains.get('os_family')}"),
        "salt": pillar.get("salt"),
        "saltern.overrides": option(opts, "overrides"),
    }.items():
        for _, problem in problems(changes, defaults["default"], where):
            raise SalternError(problem)
        salt.utils.dictupdate.update(settings, _without_empty_sections(changes, settings))
    settings["config_dir"] = settings["config_dir"] or os.path.dirname(opts["conf_file"])
    if grains.get("kernel") in ("Darwin", "Windows"):
        settings["packages"] = False
    if isinstance(settings["gpg_packages"], str):
        settings["gpg_packages"] = [settings["gpg_packages"]]
    if settings["minion"]["masterless"]:
        settings["minion"]["config"] = _masterless(opts) | settings["minion"]["config"]
    return settings


def find_clone(opts: Mapping[str, Any], known: str | None = None) -> Path | None:
    """The clone that a masterless run reads from, the known one, or one in a usual place."""
    roots = opts["file_roots"].get("base", []) if opts.get("file_client") == "local" else []
    for place in map(Path, filter(None, [*(Path(r).parent for r in roots), known, *_USUAL_CLONES])):
        if (place / ".git").exists() and (place / "states").is_dir():
            return place.resolve()
    return None


def _of_the_machine(opts: Mapping[str, Any], pillar: Mapping[str, Any]) -> dict[str, Any]:
    """Under salt-ssh the options are a temporary Salt's. The machine's own are in its files."""
    folder = Path(str(traverse_dict(pillar, "salt:config_dir") or "/etc/salt"))
    overrides = option(config_files.read(folder, "minion"), "overrides")
    return {**opts, "conf_file": str(folder / "minion"), "saltern.overrides": overrides}


def _without_empty_sections(changes: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A section whose lines are all commented out reads as null, and changes nothing."""
    return {
        key: _without_empty_sections(value, settings[key])
        if isinstance(settings[key], Mapping) and key not in OPEN
        else copy.deepcopy(value)
        for key, value in (changes or {}).items()
        if value is not None or not isinstance(settings[key], Mapping)
    }


def _masterless(opts: Mapping[str, Any]) -> dict[str, Any]:
    root = find_clone(opts)
    if root is None:
        raise SalternError("a masterless minion needs a clone in /srv/salt")
    return {
        "file_client": "local",
        "master_type": "disable",
        "file_roots": {"base": [str(root / "states"), str(root / "formulas" / "*")]},
        "pillar_roots": {"base": [str(root / "pillar")]},
        "ext_pillar": [{"tower": str(root / "pillar" / "tower.sls")}],
        "saltern.references": True,
    }
