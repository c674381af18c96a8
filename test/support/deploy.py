"""A remote and a master's options, for refreshes without daemons."""

import getpass
import json

import salt.config

from saltern import master
from saltern.deploy.site import Site
from support.estate import free_port
from support.repository import Author, git, snapshot


def make_remote(root):
    git(root, "clone", "-q", "--bare", snapshot(root / "seed"), "origin.git")


class Deployment:
    """`root` holds origin.git, and gets the master's config, its envs and an author's clone."""

    def __init__(self, root):
        self.root, self.origin, self.envs = root, root / "origin.git", root / "envs"
        self.site = Site(self.envs)
        self.author = Author(self.origin, root / "author")
        config = {
            "root_dir": str(root),
            "user": getpass.getuser(),
            "interface": "127.0.0.1",
            "ret_port": free_port(),
            "enable_fqdns_grains": False,
            "file_roots": {"base": [str(self.envs / "base" / "states")]},
            "pillar_roots": {"base": [str(self.envs / "base" / "pillar")]},
            "saltern.envs": str(self.envs),
            "saltern.remote": str(self.origin),
            "saltern.gate": False,
        }
        (root / "master").write_text(json.dumps(config))
        self.opts = salt.config.master_config(str(root / "master"))

    def refresh(self, **flags):
        return master.refresh(self.opts, **flags)

    def status(self):
        return master.status(self.opts)
