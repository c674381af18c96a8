"""salt-cloud's config on a master that is not running, with the simulator as its provider."""

import getpass
import json
import subprocess

from support import REPO, write_tree
from support.estate import BIN


class Site:
    def __init__(self, root, sim, profiles, provider=None):
        self.root, self.pki = root, root / "pki"
        login = {key: value for key, value in sim.login.items() if key != "host"}
        master = {"root_dir": str(root), "pki_dir": str(self.pki), "user": getpass.getuser()}
        master |= {"interface": "127.0.0.1", "enable_fqdns_grains": False}
        master |= {"module_dirs": [str(REPO / "states")], "utils_dirs": [str(REPO / "_utils")]}
        files = {
            "master": master,
            "cloud.providers": {
                "vc1": provider or {"driver": "vsphere", "url": "127.0.0.1", **login}
            },
            "cloud.profiles": {name: {"provider": "vc1", **own} for name, own in profiles.items()},
        }
        write_tree(root, {name: json.dumps(data) for name, data in files.items()})
        write_tree(self.pki, {"master.pub": "the master's"})
        (self.pki / "minions").mkdir()
        self.configure()

    def configure(self, **options):
        write_tree(self.root, {"cloud": json.dumps(options)})

    def run(self, *args):
        argv = [BIN / "salt-cloud", "-c", self.root, "--out=json", "-y", *args]
        return subprocess.run(argv, capture_output=True, text=True, timeout=3000, check=False)
