"""Configure a sandbox, by applying `salt.master` and `salt.minion` with other paths."""

import os
import pwd
import tempfile
from pathlib import Path
from typing import Any

from saltern.common import config_files, disk, git
from saltern.errors import SalternError
from saltern.sandbox import supervisor
from saltern.sandbox.folder import MINION, Sandbox, free_ports

# What the states call in place of systemctl.
_CONTROL = """#!/bin/sh
daemon="$(dirname "$0")/daemons/$2"
case $1 in
is-active) test -e "$daemon.pid" ;;
try-restart) touch "$daemon.restart" ;;
*) echo "the sandbox cannot $1 a daemon" >&2; exit 1 ;;
esac
"""


def seed_origin(sandbox: Sandbox, checkout: Path) -> None:
    """Make the remote, with the checkout's HEAD as main. An existing one is the user's."""
    if sandbox.origin.exists():
        return
    with tempfile.TemporaryDirectory(dir=sandbox.root) as scratch:
        draft = git.Repository(Path(scratch, "origin.git"))
        git.init_bare(draft.git_dir, like=git.run("-C", checkout, "rev-parse", "HEAD").strip())
        (draft.git_dir / "hooks").mkdir()
        draft.git("symbolic-ref", "HEAD", "refs/heads/main")
        draft.git("config", "receive.shallowUpdate", "true")
        draft.git("fetch", "--quiet", "--update-shallow", checkout, "HEAD:refs/heads/main")
        draft.git_dir.rename(sandbox.origin)


def configure(
    sandbox: Sandbox, checkout: Path, identity_parents: list[str], engines: list[Any]
) -> None:
    """Write what a machine would have before any state ran, then apply the states masterless."""
    for folder in (sandbox.config, sandbox.logs, sandbox.daemons):
        folder.mkdir(exist_ok=True)
    ret_port, publish_port = free_ports(2)
    master = machine_options(sandbox, "master") | {
        "interface": "127.0.0.1",
        "ret_port": ret_port,
        "publish_port": publish_port,
        "worker_threads": 3,
        "key_logfile": str(sandbox.logs / "key"),
        "sqlite_queue_dir": str(sandbox.root / "cache" / "queues"),
        **(secrets := _secrets(sandbox)),
    }
    minion = machine_options(sandbox, "minion") | connection(ret_port) | {"id": MINION}
    # The first run is masterless, and has only Salt's own renderer.
    minion |= secrets | {"gpg_decrypt_must_succeed": False}
    minion |= {"engines": engines} if engines else {}
    control = sandbox.root / "control"
    disk.write_if_changed(control, _CONTROL, 0o700)
    # These win over pillar in every later run too, so no branch can point the sandbox elsewhere.
    overrides = {
        "packages": False,
        "user": master["user"],
        "config_dir": str(sandbox.config),
        "service_control": str(control),
        "master": {
            "envs": str(sandbox.envs),
            "clone": str(checkout),
            "repo": {"url": str(sandbox.origin), "base_branch": None},
            "webhook": {"interface": "127.0.0.1"},
            "identity_parents": {parent: {} for parent in identity_parents},
            "config": master,
        },
        "minion": {"masterless": False, "config": minion},
    }
    for name, options in (
        ("master", master),
        ("minion", minion | {"saltern.overrides": overrides}),
    ):
        disk.write_if_changed(sandbox.config / name, config_files.render(options))
    # Once base is deployed, it is the truth, and the checkout may have moved on.
    source = sandbox.envs / "base" if (sandbox.envs / "base").exists() else checkout
    roots = [f"--file-root={source}/states", f"--pillar-root={source}/pillar"]
    terse = ["--retcode-passthrough", "--state-output=mixed_id"]
    applied = sandbox.run("salt-call", "--local", *roots, *terse, "state.apply", "salt.master")
    if applied.returncode:
        raise SalternError(f"salt.master failed:\n{applied.stdout}{applied.stderr}")
    if engines:
        # A minion looks for them only as it starts.
        sandbox.run("salt-call", "--local", *roots, "saltutil.sync_all")
    for daemon in (supervisor.MASTER, supervisor.MINION):
        sandbox.add_daemon(daemon, [daemon])


def machine_options(sandbox: Sandbox, name: str) -> dict[str, Any]:
    """The user and the folders of one daemon."""
    return {
        "user": pwd.getpwuid(os.getuid()).pw_name,
        "enable_fqdns_grains": False,
        "pki_dir": str(sandbox.config / "pki" / name),
        "cachedir": str(sandbox.root / "cache" / name),
        # Unlike the other folders of the cache, this one does not follow `cachedir`.
        "extension_modules": str(sandbox.root / "cache" / name / "extmods"),
        "sock_dir": str(sandbox.sockets() / name),
        "pidfile": str(sandbox.daemons / f"salt-{name}.claim"),
        "log_file": str(sandbox.logs / name),
    }


def connection(master_port: int) -> dict[str, Any]:
    """How a minion finds the sandbox's master, and finds it again quickly after a restart."""
    return {
        "master": "127.0.0.1",
        "master_port": master_port,
        "acceptance_wait_time": 1,
        "random_reauth_delay": 1,
        "recon_default": 100,
        "recon_max": 500,
    }


def _secrets(sandbox: Sandbox) -> dict[str, Any]:
    """A key of its own, and stand-ins for the secrets that only the real masters can read."""
    sandbox.keyring.mkdir(mode=0o700, exist_ok=True)
    link = sandbox.keyring_link()
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(sandbox.keyring)
    return {"gpg_keydir": str(link), "saltern.stand_in_secrets": True}
