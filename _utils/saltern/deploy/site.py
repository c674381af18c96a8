"""What the master's options say about the deployment, and where it keeps things."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from saltern.common import git
from saltern.common.options import option
from saltern.errors import SalternError

ENVS = "/srv/salt/envs"
BASE = "base"

# Salt puts a minion's `saltenv` into `envs/__env__/<root>` unchecked, so `base/pillar` would
# serve a folder `pillar/states`. The roots therefore have names that no commit may hold.
ROOT_LINKS = {".states": "states", ".pillar": "pillar"}


class Site:
    """The folder of environments. No branch name starts with a dot, so none meets the store."""

    def __init__(self, envs: Path) -> None:
        self.envs, self.store = envs, envs / ".store"
        self.mirror = git.Repository(self.store / "mirror.git")
        self.checkouts, self.code = self.store / "checkouts", self.store / "code"
        # Master config that follows the commits. `roots.conf` includes it.
        self.config = self.store / "master.d"
        # While this file exists, whatever supervises the master should restart it.
        self.restart_request = self.store / "restart"

    @classmethod
    def of(cls, opts: Mapping[str, Any]) -> "Site":
        return cls(Path(option(opts, "envs", ENVS)))

    def deployed(self) -> dict[str, str]:
        """Each environment's commit. The links themselves are the record, so it cannot be wrong."""
        found = {}
        for folder, folders, files in os.walk(self.envs):
            folders[:] = [name for name in folders if not name.startswith(".")]
            for path in (Path(folder, name) for name in [*folders, *files] if name[0] != "."):
                if path.is_symlink() and (target := path.readlink()).parent.name == "checkouts":
                    found[path.relative_to(self.envs).as_posix()] = target.name
        return found


def remote_of(opts: Mapping[str, Any]) -> git.Remote:
    """The remote that the master deploys from, with its login."""
    url = option(opts, "remote")
    if not url:
        raise SalternError("saltern.remote is not set in the master's config: apply salt.master")
    token_file = option(opts, "token_file")
    return git.Remote(
        str(url),
        user=str(option(opts, "token_user", "")),
        password=read_secret(token_file) if token_file else "",
        private_key=option(opts, "ssh_key_file", ""),
        known_hosts=option(opts, "known_hosts_file", ""),
        ca_file=option(opts, "ca_file", ""),
    )


def read_secret(path: str) -> str:
    """A one-line secret from its file."""
    try:
        secret = Path(path).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise SalternError(f"cannot read {path}: {cause}") from None
    if not secret:
        raise SalternError(f"{path} is empty")
    return secret
