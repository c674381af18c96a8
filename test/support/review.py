"""A master with keys and cached grains but no daemon, to ask questions of."""

import copy
import getpass
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import salt.cache
import salt.config
import salt.pillar
import salt.version

from saltern.review import gate, on_master
from saltern.review.report import show
from saltern.review.sources import tree
from support import REPO, write_tree
from support.estate import free_port

MINIONS = {
    "web1": {"kernel": "Linux", "os_family": "Debian", "roles": ["web"], "cpus": 2},
    "db1": {"kernel": "Linux", "os_family": "RedHat", "roles": ["db"], "cpus": 8},
    "web2": {"kernel": "Linux", "os_family": "Debian", "roles": ["web"], "cpus": 4},
}


def accept(opts, minions):
    """Leave what the master has of minions that connected. One with no grains never did."""
    cache = salt.cache.factory(opts)
    write_tree(Path(opts["pki_dir"]), {f"minions/{minion}": "key" for minion in minions})
    for minion, grains in minions.items():
        if grains and salt.version.__saltstack_version__.major >= 3008:
            cache.store("grains", minion, {**grains, "id": minion})
        elif grains:
            cache.store(f"minions/{minion}", "data", {"grains": {**grains, "id": minion}})


def compile_through_salt(opts, minion, grains, pillarenv=None):
    grains = {**copy.deepcopy(grains), "id": minion}
    return salt.pillar.Pillar(opts, grains, minion, None, pillarenv=pillarenv).compile_pillar()


def saltern(*args, cwd):
    """Run bin/saltern."""
    env = os.environ | {"SALTERN_PYTHON": sys.executable, "NO_COLOR": "1"}
    command = [REPO / "bin" / "saltern", *args]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=500)


class Master:
    """It serves `root/pillar` and `root/states`. In its options, `ROOT` stands for the root."""

    def __init__(self, root, files, minions=MINIONS, **options):
        self.root, self.minions = write_tree(root, files), minions
        config = {
            "id": "master",
            "root_dir": "ROOT/master.d",
            "user": getpass.getuser(),
            "interface": "127.0.0.1",
            "ret_port": free_port(),
            "enable_fqdns_grains": False,
            "file_roots": {"base": ["ROOT/states"]},
            "pillar_roots": {"base": ["ROOT/pillar"]},
            "module_dirs": [str(REPO / "states"), "ROOT/code"],
            "utils_dirs": [str(REPO / "_utils")],
            "default_include": "none/*.conf",
            "saltern.envs": "ROOT/envs",
            **options,
        }
        (root / "master").write_text(json.dumps(config).replace("ROOT", str(root)))
        accept(self.opts, minions)

    @property
    def opts(self):
        return tree.master_options(str(self.root / "master"))

    def served(self, minion, pillarenv=None):
        opts = salt.config.master_config(str(self.root / "master"))
        return compile_through_salt(opts, minion, self.minions[minion], pillarenv)

    def explain(self, minion, key=None, *, env=None, unmask=True):
        return self._relative(on_master.explain(self.opts, minion, key, env, unmask=unmask))

    def render(self, minion, sls=None, *, env=None, unmask=True):
        return self._relative(on_master.render(self.opts, minion, sls, env, unmask=unmask))

    def check(self, env="base", ignore=(), *, strict=False):
        return self._relative(on_master.check(self.opts, env, ignore, strict=strict))

    def diff(self, base, branch, target="*", *, unmask=False):
        return self._relative(on_master.diff(self.opts, base, branch, target, unmask=unmask))

    def _relative(self, report):
        """Every report must also be JSON, and printable in each style."""
        report = json.loads(json.dumps(report, allow_nan=False).replace(f"{self.root}/", ""))
        for style in ({}, {"markdown": True}, {"colour": True, "full": True}):
            assert show.render(report, **style)
        return report


class GatedMaster(Master):
    """It serves `files` as a deployed base, and judges changes to them with this library's gate."""

    def __init__(self, root, files, minions=MINIONS, **options):
        self.files, self._commits = files, itertools.count()
        roots = {
            kind: {env: [f"ROOT/envs/{env}/{folder}"] for env in ("base", "__env__")}
            for kind, folder in (("file_roots", "states"), ("pillar_roots", "pillar"))
        }
        super().__init__(root, {}, minions, **roots | options)
        self.current = self.deploy("base", {})

    def checkout(self, changes):
        """A change to None removes the file."""
        files = {name: text for name, text in (self.files | changes).items() if text is not None}
        return write_tree(self.root / f"envs/.store/checkouts/{next(self._commits)}", files)

    def deploy(self, env, changes):
        (self.root / "envs" / env).symlink_to(checkout := self.checkout(changes))
        return checkout

    def objection(self, changes):
        return gate.objection(self.opts, "base", self.current, self.checkout(changes))


def places(found):
    """`file:line` for each finding, layer or error."""
    return [f"{each['file']}:{each['line']}" for each in found]
