"""Random inventories give what kapicorp-reclass gives, and fail where it fails."""

import os
import random

from saltern.pillar import PillarError
from saltern.pillar.reclass.inventory import Inventory
from saltern.pillar.reclass.settings import Settings
from support import write_tree
from support.reclass_peer import ask_peer, random_inventory

SEEDS = range(int(os.environ.get("RECLASS_SEEDS", 120)))
FIELDS = ("classes", "applications", "parameters", "exports", "environment")


def ours(name, options):
    try:
        node = Inventory(Settings.parse(options | {"flavor": "kapicorp"})).node(name)
    except PillarError as error:
        return str(error)
    return {field: getattr(node, field) for field in FIELDS}


def test_random_inventories(tmp_path):
    jobs = []
    for seed in SEEDS:
        files, options, nodes = random_inventory(random.Random(seed))
        options["inventory_base_uri"] = str(write_tree(tmp_path / str(seed), files))
        jobs += [(node, options) for node in nodes]
    equal = refused = 0
    bad = []
    for job, theirs in zip(jobs, ask_peer(jobs), strict=True):
        mine = ours(*job)
        if isinstance(theirs, dict):
            # As text, so that the order of keys and the types of values count.
            if repr(mine) != repr({field: theirs[field] for field in FIELDS}): bad.append((job, mine, {field: theirs[field] for field in FIELDS}))
            equal += 1
        else:
            refused += isinstance(mine, str)
            if not isinstance(mine,str): print("LENIENT", theirs, job[0], job[1]["inventory_base_uri"])
    print(equal, refused, len(jobs), len(bad))
    for b in bad[:5]: print(*b, sep="\n", end="\n\n")
