import time
from pathlib import Path

import pytest

from saltern.compat import minions
from saltern.fleet import records, returns
from support import write_tree
from support.highstates import job
from support.pillar import master_options


class Master:
    """A master's keys and cache, without a deployment or a daemon."""

    def __init__(self, root, **options):
        folders = {name: str(root / name) for name in ("saltern.envs", "pki_dir", "sock_dir")}
        self.opts = master_options(root, **folders, **options)
        self.records = records.Records(self.opts)

    def accept(self, grains):
        write_tree(Path(self.opts["pki_dir"]), {f"minions/{minion}": "key" for minion in grains})
        minions.store_grains(self.opts, grains)

    def hear(self, minion, result, *arguments, days_ago=0):
        found = returns.highstate(job(result, *arguments))
        run = found.run._replace(time=time.time() - days_ago * records.DAY)
        self.records.add(minion, found._replace(run=run))


@pytest.fixture
def make_master(tmp_path):
    return lambda name, **options: Master(tmp_path / name, **options)


@pytest.fixture
def master(make_master):
    return make_master("master")
