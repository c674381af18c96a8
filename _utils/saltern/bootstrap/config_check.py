"""Whether Salt could start on a changed config file."""

import contextlib
import os
import pwd
import shutil
import socket
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import salt.config

from saltern.common import config_files, isolated
from saltern.deploy import code
from saltern.deploy.site import Site
from saltern.errors import SalternError

TRANSPORTS = ("zeromq", "tcp", "ws", "detect")
PORTS = ("ret_port", "publish_port", "master_port")


def daemon_of(path: Path) -> str:
    if path.parent.name not in ("master.d", "minion.d", "proxy.d"):
        raise SalternError(f"{path} is not in master.d, minion.d or proxy.d")
    return path.parent.stem


@contextlib.contextmanager
def candidate(path: Path, options: Mapping[str, Any]) -> Iterator[Path]:
    """Yield the main file of a private config that equals the real one but for this file."""
    config_dir, daemon = path.parent.parent, daemon_of(path)
    with tempfile.TemporaryDirectory(prefix="saltern-") as scratch:
        for real, copy in (
            (config_dir, Path(scratch)),
            (path.parent, Path(scratch, f"{daemon}.d")),
        ):
            copy.mkdir(exist_ok=True)
            for entry in real.glob("*"):
                if entry not in (path, path.parent):
                    (copy / entry.name).symlink_to(entry)
        changed = Path(scratch, f"{daemon}.d", path.name)
        changed.write_text(config_files.render(options), encoding="utf-8")
        if os.geteuid() == 0 and user_exists(options.get("user")):
            for entry in (Path(scratch), changed.parent, changed):
                shutil.chown(entry, options["user"])
        yield Path(scratch, daemon)


def check(path: Path, options: Mapping[str, Any]) -> None:
    """Raise unless Salt could start with these options in that file."""
    if "user" in options and not user_exists(options["user"]):
        raise SalternError(f"user: there is no user {options['user']!r}")
    with candidate(path, options) as conf_file:
        isolated.call(try_loading, str(conf_file), list(options))
        site = Site.of(options)
        selected = daemon_of(path) == "master" and code.selected(site)
        if selected and (lost := code.lost_with(site.code / selected, str(conf_file))):
            raise SalternError(f"{' and '.join(lost)} would not load")


def try_loading(conf_file: str, keys: list[str]) -> None:
    """In a fresh process: load the config. Errors name the option, and never show its value."""
    daemon = os.path.basename(conf_file)
    is_master = daemon == "master"
    defaults = salt.config.DEFAULT_MASTER_OPTS if is_master else salt.config.DEFAULT_MINION_OPTS
    written = config_files.read(Path(conf_file).parent, daemon)
    for key in keys:
        if written[key] != defaults.get(key) and not salt.config._validate_opts(
            {key: written[key]}
        ):
            raise SalternError(f"{key}: Salt does not take this {type(written[key]).__name__} here")
    try:
        opts = getattr(salt.config, f"{daemon}_config")(conf_file)
    except (Exception, SystemExit) as error:
        raise SalternError(f"Salt could not load it ({type(error).__name__})") from None
    if opts["transport"] not in TRANSPORTS:
        raise SalternError(f"transport: use one of {', '.join(TRANSPORTS)}")
    for key in PORTS:
        if key in keys and not 0 < int(opts[key]) < 2**16:
            raise SalternError(f"{key}: not a port number")
    if is_master and not _can_bind(opts["interface"]):
        raise SalternError("interface: this machine has no such address")


def user_exists(name: object) -> bool:
    try:
        pwd.getpwnam(str(name))
    except KeyError:
        return False
    return True


def _can_bind(address: str) -> bool:
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.bind((address.strip("[]"), 0))
    except OSError:
        return False
    return True
