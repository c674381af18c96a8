"""What a minion waits for when its pillar is compiled, beside the peers and plain Salt.

Each side runs in a process of its own, and makes one new `salt.pillar.Pillar` for each minion, as
a master's worker does. Times are the median CPU milliseconds of the whole compile. The sides take
turns, each keeps its best round, and both must give the same data.
"""

import argparse
import concurrent.futures
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

import salt.pillar

from support import PEERS, fleet, formulas, write_tree
from support.pillar import OURS, THEIRS, master_options


def compile_all(opts, minions):
    if not opts["module_dirs"]:
        sys.path.insert(0, str(PEERS / "reclass"))
    times, pillars = [], []
    for minion, grains in minions.items():
        start = time.process_time()
        pillar = salt.pillar.Pillar(opts, grains, minion, "base").compile_pillar()
        times.append(1000 * (time.process_time() - start))
        assert pillar and "_errors" not in pillar, pillar
        pillar.get("__reclass__", {}).pop("timestamp", None)
        pillars.append(pillar)
    return statistics.median(times), pillars


def apart(*args):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(compile_all, *args).result()


def compare(title, root, options, minions, rounds):
    sides = [master_options(root, modules, **options) for modules in (OURS, THEIRS)]
    runs = [[apart(opts, minions) for opts in sides] for _ in range(rounds)]
    if any(ours[1] != theirs[1] for ours, theirs in runs):
        sys.exit(f"{title}: the data differs")
    ours, theirs = (min(cost for cost, _ in side) for side in zip(*runs, strict=True))
    print(f"{title}: {ours:.1f} ms against {theirs:.1f} ms, {theirs / ours:.1f} times less")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minions", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        minions = fleet.write_fleet(root, args.minions)
        write_tree(root / "estate", formulas.estate())
        time.sleep(2)  # A file that has only just changed is not cached.
        for dialect in "tower", "stack", "reclass":
            options = {"ext_pillar": [{dialect: fleet.config(dialect, root)}]}
            compare(dialect, root, options, minions, args.rounds)
        for number, grains in enumerate(minions.values()):
            grains["roles"] = [f"role{(number * step) % formulas.ROLES}" for step in (1, 5)]
        options = {"pillar_roots": {"base": [str(root / "estate/pillar")]}}
        compare("ordinary pillar", root, options, minions, args.rounds)


if __name__ == "__main__":
    main()
