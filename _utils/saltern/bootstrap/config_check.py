"""Change a daemon's config file, but only to one that Salt could start on."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import salt.config
import salt.utils.platform
import salt.utils.user
import salt.utils.verify

from saltern.bootstrap import failure
from saltern.common import config_files, isolated
from saltern.compat.config import type_complaint
from saltern.errors import SalternError

TRANSPORTS = ("zeromq", "tcp", "ws", "detect")
PORTS = ("ret_port", "publish_port", "master_port")


def managed(
    name: str, options: Mapping[str, Any], write: Callable[[str], dict[str, Any]], *, test: bool
) -> dict[str, Any]:
    """Check the options, then let `write`, which is `file.managed`, put their text in place."""
    path = Path(name)
    old = config_files.read_file(path)
    keys = [key for key in {**old, **options} if old.get(key, ...) != options.get(key, ...)]
    faults = list(filter(None, map(config_files.fault, _other_files(path))))
    # At its restart a minion would stop at such a file, and a master would go without its options.
    if keys and faults:
        return failure(name, f"{name} stays as it is until this is mended: {'; '.join(faults)}")
    # In a dry run, the package that brings the user may be yet to come.
    if keys and not (test and _lacks_user(options)):
        try:
            with checked(path, options) as conf_file:
                if conf_file.name == "master":
                    from saltern.bootstrap import deployment

                    deployment.require_sources(conf_file, options)
        except SalternError as error:
            return failure(name, f"{name} stays as it is. The new config is refused: {error}")
    result = write(config_files.render(options))
    if result["changes"] and keys:
        result["changes"] = {"options": sorted(map(str, keys))}
    if warnings := [f"{fault}. Mend it before a restart" for fault in faults] + _rival_roots(path):
        result.setdefault("warnings", []).extend(warnings)
    return result


@contextlib.contextmanager
def checked(path: Path, options: Mapping[str, Any]) -> Iterator[Path]:
    """Try a private config that equals the real one but for this file, and yield its main file."""
    if path.parent.name not in ("master.d", "minion.d", "proxy.d"):
        raise SalternError(f"{path} is not in master.d, minion.d or proxy.d")
    if _lacks_user(options):
        raise SalternError(f"user: there is no user {options['user']!r}")
    with tempfile.TemporaryDirectory(prefix="saltern-") as scratch:
        changed = Path(scratch, path.parent.name, path.name)
        changed.parent.mkdir()
        for entry in {*path.parents[1].glob("*"), *path.parent.glob("*")} - {path, path.parent}:
            Path(scratch, entry.relative_to(path.parents[1])).symlink_to(entry)
        changed.write_text(config_files.render(options), encoding="utf-8")
        if "user" in options and not salt.utils.platform.is_windows() and os.geteuid() == 0:
            for entry in (Path(scratch), changed.parent, changed):
                shutil.chown(entry, options["user"])
        conf_file = Path(scratch, path.parent.stem)
        isolated.call(try_loading, str(conf_file), list(options))
        yield conf_file


def try_loading(conf_file: str, keys: list[str]) -> None:
    """In a fresh process: load the config. Errors name the option, and never show its value."""
    daemon = os.path.basename(conf_file)
    written = config_files.read(Path(conf_file).parent, daemon)
    for key in keys:
        if complaint := type_complaint(daemon, key, written[key]):
            raise SalternError(complaint)
    try:
        opts = getattr(salt.config, f"{daemon}_config")(conf_file)
    except (Exception, SystemExit) as error:
        raise SalternError(f"Salt could not load it ({type(error).__name__})") from None
    if opts["transport"] not in TRANSPORTS:
        raise SalternError(f"transport: use one of {', '.join(TRANSPORTS)}")
    for key in PORTS:
        if key in keys and not 0 < int(opts[key]) < 2**16:
            raise SalternError(f"{key}: not a port number")
    can_bind = salt.utils.verify.verify_socket
    if daemon == "master" and not can_bind(opts["interface"].strip("[]"), 0, 0):
        raise SalternError("interface: this machine has no such address")


def _lacks_user(options: Mapping[str, Any]) -> bool:
    if salt.utils.platform.is_windows():
        return False
    return "user" in options and salt.utils.user.get_uid(str(options["user"])) is None


def _other_files(path: Path) -> list[Path]:
    # Salt writes _schedule.conf itself, and sets it aside when it does not parse.
    ours = (path, path.with_name("roots.conf"), path.with_name("_schedule.conf"))
    return [
        one for one in config_files.files_of(path.parents[1], path.parent.stem) if one not in ours
    ]


def _rival_roots(path: Path) -> list[str]:
    return [
        f"{other} sets {kind} too, which clashes with roots.conf: move it to salt:master:config"
        for other in _other_files(path)
        for kind in ("file_roots", "pillar_roots")
        if path.parent.name == "master.d" and kind in config_files.read_file(other)
    ]
