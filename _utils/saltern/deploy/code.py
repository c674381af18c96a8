"""The code that the master runs: an immutable copy of base's loader folders.

The master's config names the copy by its content hash. A running master keeps the config that it
started with, so it runs all of the old code until it restarts, and all of the new code after.
"""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import salt.config
import salt.loader
import salt.utils.verify

from saltern.common import disk, isolated
from saltern.deploy import checkouts
from saltern.deploy.repair import seals
from saltern.deploy.site import Site
from saltern.errors import SalternError

FORMAT = 1
LOAD_SECONDS = 300


class Running(NamedTuple):
    """What the running master loaded, and when it started."""

    code: str
    since: float


def copy(site: Site, checkout: Path) -> Path:
    """Copy the checkout's loader folders into the store, unless the same content is there."""
    states = checkout / "states"
    name, files = _contents(states)
    destination = site.code / name
    if damage(destination):
        site.code.mkdir(exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=site.code, prefix=".staged-"))
        draft.chmod(0o755)
        for file in files:
            (draft / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(states / file, draft / file)
        seals.seal(draft)
        checkouts.set_aside(destination)
        draft.rename(destination)
    return destination


def damage(code: Path) -> str | None:
    """What has happened to a copy. One that an earlier release made gets its seal here."""
    if code.is_dir() and not seals.is_sealed(code):
        if _contents(code)[0] != code.name:
            return f"{code} was changed"
        seals.seal(code)
    return seals.damage(code)


def _contents(root: Path) -> tuple[str, list[Path]]:
    """The hash of the loader folders in `root`, and their files."""
    files = sorted(
        Path(folder, name).relative_to(root)
        for top in root.glob("_*")
        for folder, _, names in os.walk(top, followlinks=True)
        for name in names
        if Path(folder, name).is_file() and not folder.endswith("__pycache__")
    )
    digest = hashlib.sha256()
    for file in files:
        digest.update(bytes(file) + b"\0" + hashlib.sha256((root / file).read_bytes()).digest())
    return digest.hexdigest()[:16], files


def selected(site: Site) -> str | None:
    """The copy that the master will run from its next start."""
    try:
        return Path(json.loads((site.config / "code.conf").read_bytes())["module_dirs"][0]).name
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


def select(site: Site, code: Path, opts: Mapping[str, Any]) -> None:
    site.config.mkdir(exist_ok=True)
    utils = [str(code / "_utils"), os.path.join(opts["extension_modules"], "utils")]
    config = json.dumps({"module_dirs": [str(code)], "utils_dirs": utils}, ensure_ascii=False)
    disk.write_if_changed(site.config / "code.conf", config, 0o644)


def objection(site: Site, checkout: Path, opts: Mapping[str, Any]) -> str | None:
    """Speak up if, on this code, the master could not deploy the fix or would lose a source."""
    code = copy(site, checkout)
    if code.name == selected(site):
        return None
    try:
        lost = set(lost_with(code, opts["conf_file"]))
    except SalternError as error:
        return f"the master could not run this code: {error}"
    if lost and selected(site):
        lost -= set(not_loading(opts))
    return f"with this code, {' and '.join(sorted(lost))} would not load" if lost else None


def lost_with(code: Path, conf_file: str) -> list[str]:
    """What would not load if a master with this config ran this copy."""
    return isolated.call(
        try_loading, conf_file, str(code), library=code / "_utils", timeout=LOAD_SECONDS
    )


def in_place_of_copy(
    opts: Mapping[str, Any], copies: Path, folders: Sequence[Path]
) -> dict[str, list[str]]:
    """The options that load these folders, and none of the `copies`. The last folder wins."""
    modules, utils = (
        [other for other in opts.get(key) or [] if not Path(other).is_relative_to(copies)]
        for key in ("module_dirs", "utils_dirs")
    )
    return {
        "module_dirs": [*modules, *map(str, folders)],
        "utils_dirs": [*(str(folder / "_utils") for folder in reversed(folders)), *utils],
    }


def become_masters_user(opts: Mapping[str, Any]) -> None:
    """For a fresh process that is to run the master's code."""
    if not salt.utils.verify.check_user(opts["user"]):
        raise SalternError(f"cannot become the master's user, {opts['user']}")


def try_loading(conf_file: str, code: str) -> list[str]:
    """In a fresh process: what would not load if the master ran this copy.

    One release calls this in another's library, so the arguments must stay as they are.
    """
    opts = salt.config.master_config(conf_file)
    become_masters_user(opts)
    opts.update(in_place_of_copy(opts, Path(code).parent, [Path(code)]))
    can_deploy = "saltern.refresh" in salt.loader.runner(opts, utils=salt.loader.utils(opts))
    return not_loading(opts) + ([] if can_deploy else ["the runner saltern.refresh"])


def not_loading(opts: Mapping[str, Any]) -> list[str]:
    """The configured sources that Salt would skip, telling nobody but its log."""
    pillars = salt.loader.pillars(opts, salt.loader.minion_mods(opts))
    loaded = {"ext_pillar": pillars, "master_tops": salt.loader.tops(opts)}
    wanted = ((kind, name) for kind in loaded for name in sources(opts, kind))
    return [f"{kind} {name!r}" for kind, name in wanted if name not in loaded[kind]]


def sources(opts: Mapping[str, Any], kind: str) -> list[str]:
    """The names that are configured as `ext_pillar` or `master_tops`."""
    entries = opts[kind] if isinstance(opts[kind], list) else [opts[kind]]
    return list({name: None for entry in entries if isinstance(entry, dict) for name in entry})


@contextmanager
def marked_running(site: Site, opts: Mapping[str, Any]) -> Iterator[None]:
    """For the master's engine: say which copy runs, for as long as it does."""
    code = next((Path(d).name for d in opts["module_dirs"] if Path(d).parent == site.code), "")
    site.store.mkdir(parents=True, exist_ok=True)
    disk.write_record(site.store / "running.json", FORMAT, {"code": code, "since": time.time()})
    with disk.locked(site.store / "running.lock"):
        yield


def running(site: Site) -> Running | None:
    """What the master runs, if it is up."""
    if not (site.store / "running.lock").exists():
        return None
    with disk.locked(site.store / "running.lock", wait=False) as free:
        try:
            record = None if free else disk.read_record(site.store / "running.json", FORMAT)
        except SalternError:
            record = {}
    return None if record is None else Running(record.get("code", ""), record.get("since", 0))
