"""Random inventories give what kapicorp-reclass gives, and fail where it fails."""

import random

import pytest

from saltern.pillar import PillarError, Request, reclass
from support import write_tree
from support.reclass_peer import ask_peer, random_inventory

SEEDS = range(100)
FIELDS = ("classes", "applications", "parameters", "exports", "environment")


def ours(name, options):
    try:
        request = Request(name, {}, {}, {})
        node = reclass.open_inventory(request, options | {"flavor": "kapicorp"}).node(name)
    except PillarError as error:
        return str(error)
    return {field: getattr(node, field) for field in FIELDS}


@pytest.mark.one_salt
def test_random_inventories(tmp_path):
    jobs = []
    for seed in SEEDS:
        files, options, nodes = random_inventory(random.Random(seed))
        options["inventory_base_uri"] = str(write_tree(tmp_path / str(seed), files))
        jobs += [(node, options) for node in nodes]
    answers = ask_peer(jobs)
    for job, theirs in zip(jobs, answers, strict=True):
        mine = ours(*job)
        if isinstance(theirs, dict):
            # As text, so that the order of keys and the types of values count.
            assert repr(mine) == repr({field: theirs[field] for field in FIELDS}), job
        else:
            assert isinstance(mine, str), (job, theirs)
    assert 0.7 < sum(isinstance(answer, dict) for answer in answers) / len(jobs) < 0.95
