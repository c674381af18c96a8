"""A store of checkouts, served in this process as an orchestration on the master is."""

import copy
import itertools

import pytest
import salt.config
import salt.fileserver
import salt.loader

from saltern.common import disk
from saltern.deploy.site import Site
from support import REPO, write_tree

_numbers = itertools.count(0xC0FFEE)


class Store:
    def __init__(self, root):
        self.root, self.site = root, Site(root / "envs")

    def deploy(self, files, env="base", links=None):
        """Serve these files as the states of a new commit. Return its checkout."""
        checkout = self.site.checkouts / f"{next(_numbers):040x}"
        write_tree(checkout / "states", files)
        for link, target in (links or {}).items():
            (checkout / "states" / link).symlink_to(target)
        (checkout / ".states").symlink_to("states")
        disk.point(self.site.envs / env, checkout)
        return checkout

    def options(self, more_roots=(), **options):
        roots = {
            env: [f"{self.site.envs}/{env}/.states", *more_roots] for env in ("base", "__env__")
        }
        (self.root / "cache").mkdir(exist_ok=True)
        return {
            **copy.deepcopy(salt.config.DEFAULT_MINION_OPTS),
            "id": "web1",
            "master": "127.0.0.1",
            "__role": "minion",
            "__cli": "salt-call",
            "file_client": "local",
            "local": True,
            "test": False,
            "file_roots": roots,
            "cachedir": str(self.root / "cache"),
            "sock_dir": str(self.root / "sock"),
            "extension_modules": str(self.root / "extmods"),
            "pillar_roots": {"base": []},
            "module_dirs": [str(REPO / "states")],
            "saltern.envs": str(self.site.envs),
            "fileserver_list_cache_time": 0,
            "file_buffer_size": 2**18,
            "pillar": {},
            "grains": {"id": "web1", "os": "Debian", "os_family": "Debian", "kernel": "Linux"},
            **options,
        }

    def server(self, *args, **options):
        """What sends a request to the file server, and notes it in its `requests`."""
        channel = salt.fileserver.FSChan(self.options(*args, **options))

        def send(load, raw=False):
            send.requests.append(load)
            return channel.send(dict(load))

        send.requests = []
        return send

    def apply(self, sls, **options):
        """The comment of each state, by its ID."""
        opts = self.options(**options)
        functions = salt.loader.minion_mods(opts, utils=salt.loader.utils(opts))
        run = functions["state.sls"](sls, concurrent=True, pillar=options.get("pillar"))
        assert isinstance(run, dict), run
        return {state["__id__"]: state["comment"] for state in run.values()}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)
