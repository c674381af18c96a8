"""Sites to deploy to: one without daemons, and a sandbox that many tests share."""

import getpass
import json
import multiprocessing
import shutil
import sys

import pytest
import salt.client
import salt.config
import salt.pillar
import salt.utils.args

from saltern import master
from saltern.deploy import code
from saltern.deploy.site import Site
from saltern.sandbox import folder, supervisor
from support import eventually
from support.estate import free_port
from support.repository import Author, git, snapshot
from support.sandbox import Sandbox


def make_remote(root):
    git(root, "clone", "-q", "--bare", snapshot(root / "seed"), "origin.git")


class Deployment:
    """`root` holds origin.git, and gets the master's config, its envs and an author's clone."""

    def __init__(self, root):
        self.root, self.origin, self.envs = root, root / "origin.git", root / "envs"
        self.site = Site(self.envs)
        self.author = Author(self.origin, root / "author")
        self.config = {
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
        self.configure()

    def configure(self, **options):
        self.config |= options
        (self.root / "master").write_text(json.dumps(self.config))
        # Salt puts the deployed code first on the path, where later tests would import from.
        path = sys.path[:]
        self.opts = salt.config.master_config(str(self.root / "master"))
        sys.path[:] = path

    def as_bootstrapped(self, sources=None):
        """Load the deployed code, and have the roots and the guard that `salt.master` sets."""
        tower = [{"tower": f"{self.envs}/__env__/pillar/tower.sls"}]
        self.configure(
            file_roots=self.config["file_roots"] | {"__env__": [f"{self.envs}/__env__/.states"]},
            pillarenv_from_saltenv=True,
            include=f"{self.site.config}/*.conf",
            pillar_roots=self.config["pillar_roots"]
            | {"__env__": [f"{self.envs}/__env__/.pillar"]},
            ext_pillar=[*(tower if sources is None else sources), {"saltern_guard": {}}],
        )

    def pillar(self, minion, env=None, saltenv=None):
        compiler = salt.pillar.Pillar(self.opts, {"id": minion}, minion, saltenv, pillarenv=env)
        return dict(compiler.compile_pillar())

    def refresh(self, **flags):
        return master.refresh(self.opts, **flags)

    def status(self):
        return master.status(self.opts)


class SharedSandbox(Sandbox):
    """One process publishes all jobs, since starting `salt` costs more than most of them."""

    def __enter__(self):
        super().__enter__()
        self.first = git(self.author.folder, "rev-parse", "HEAD")
        # Not in this process: 3006's channels need an import hook that the tests take out.
        self._client = multiprocessing.get_context("spawn").Pool(1)
        return self

    def __exit__(self, *_):
        if hasattr(self, "_client"):
            self._client.terminate()
        super().__exit__()

    @property
    def opts(self):
        """Read each time, since `sandbox up` chooses new ports."""
        return salt.config.master_config(str(self.root / "etc/master"))

    def salt(self, function, *args, target="salt"):
        with self.undisturbed():
            job = str(self.root / "etc/master"), target, function, args
            return self._client.apply_async(_call, job).get(300)

    def undisturbed(self):
        return supervisor.undisturbed(folder.Sandbox(self.root))

    def deploy(self, branch, files=None, **where):
        self.author.push(branch, files, **where)
        report = self.runner("saltern.refresh")
        assert report["result"] and branch not in report.get("refused", {}), report

    def settings(self):
        return [path.read_text() for path in sorted((self.envs / "base/pillar/salt").iterdir())]

    def start_over(self, files=None):
        """Leave only main, as it first was but for these files, with its settings in force."""
        if not files and git(self.root / "origin.git", "rev-list", "--all") == self.first:
            return
        for ref in git(self.root / "origin.git", "for-each-ref", "--format=%(refname)").split():
            if ref != "refs/heads/main":
                git(self.author.folder, "push", "-q", "origin", f":{ref}")
        before = self.settings()
        # Added modules stay, since the settings in force may name them.
        added = git(
            self.author.folder, "diff", "--name-only", self.first, "origin/main", "--", "_*"
        )
        modules = {name: (self.envs / "base" / name).read_bytes() for name in added.split()}
        self.author.push("main", modules | (files or {}), start=self.first)
        report = self.runner("saltern.refresh", "force=True")
        assert report["result"], report
        if self.settings() != before:
            master = self.pid("salt-master")
            run = self.salt("state.apply")
            assert all(state["result"] for state in run.values()), run
            eventually(lambda: self.restarted("salt-master", master))

    def restarted(self, daemon, old):
        with self.undisturbed():
            return self.pid(daemon) != old


def _call(config, target, function, args):
    with salt.client.get_local_client(config) as client:
        return client.cmd(target, function, salt.utils.args.parse_input(args), timeout=60)[target]


@pytest.fixture(scope="session")
def deployed_once(tmp_path_factory):
    root = tmp_path_factory.mktemp("deployed")
    make_remote(root)
    report = Deployment(root).refresh()
    assert report["result"], report
    return root


@pytest.fixture
def deployment(deployed_once, tmp_path):
    """A site on which base is deployed."""
    for name in ("origin.git", "envs"):
        shutil.copytree(deployed_once / name, tmp_path / name, symlinks=True)
    deployment = Deployment(tmp_path)
    code.select(
        deployment.site, deployment.site.code / code.selected(deployment.site), deployment.opts
    )
    return deployment
