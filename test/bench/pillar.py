"""What a minion's pillar costs a master's worker, beside salt-tower and Salt's own stack.

Each side runs in a process of its own, with one new `salt.pillar.Pillar` per minion as a worker
has. Times are CPU milliseconds in Salt's ext_pillar phase: loading the module, calling it and
merging its result. Every minion is compiled once, and both sides must give the same data.
"""

import argparse
import compileall
import concurrent.futures
import itertools
import json
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

import salt.pillar

from support import REPO, fleet, write_tree
from support.pillar import OURS, THEIRS, master_options

FLOOR = "def ext_pillar(minion_id, pillar, _):\n    return {'ready': True}\n"


def apart(function, *args):
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *args).result()


def through_salt(root, modules, config, minions):
    opts = master_options(root, modules, ext_pillar=[config])
    times, pillars = [], []
    for minion, grains in minions.items():
        compiler = salt.pillar.Pillar(opts, grains, minion, "base")
        start = time.process_time()
        pillar, errors = compiler.ext_pillar({})
        times.append(1000 * (time.process_time() - start))
        assert pillar and not errors, errors
        pillars.append(pillar)
    return times, pillars


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20


def endurance(root, dialect, minions):
    """The engine alone over the whole fleet: its cost early and late, and the memory it keeps."""
    # Not at the top, where it would take the imports out of the first compile's time.
    from saltern.pillar import Request
    from saltern.pillar.stacks import stack
    from saltern.pillar.tower import compiler

    engine, opts = {"tower": compiler, "stack": stack}[dialect], master_options(root)
    config, before, times = [fleet.config(dialect, root)], resident_megabytes(), []
    # A shared core's speed drifts by half, so each compile is measured in a fixed piece of work.
    yardstick = {str(number): [number] for number in range(300)}
    for minion, grains in minions.items():
        start = time.process_time()
        engine.compile(Request(minion, {}, opts, grains, {}), config)
        compiled = time.process_time()
        json.loads(json.dumps(yardstick))
        times.append((compiled - start) / (time.process_time() - compiled))
    tenth = len(times) // 10
    early, late = statistics.median(times[:tenth]), statistics.median(times[-tenth:])
    return early, late, resident_megabytes() - before


def compare(root, dialect, minions):
    config = {dialect: fleet.config(dialect, root)}
    ours, our_data = apart(through_salt, root, OURS, config, minions)
    peer, peer_data = apart(through_salt, root, THEIRS, config, minions)
    if our_data != peer_data:
        sys.exit(f"{dialect}: the data differs from the peer's")
    cost, peer_cost = statistics.median(ours[1:]), statistics.median(peer[1:])
    print(
        f"{dialect}: {cost:.1f} ms a minion against {peer_cost:.1f} ms, {peer_cost / cost:.0f} "
        f"times less; the first compile {ours[0]:.0f} ms against {peer[0]:.0f} ms"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compare", type=int, default=150, help="minions beside the peer")
    parser.add_argument("--minions", type=int, default=10_000, help="minions for the engine alone")
    args = parser.parse_args()
    # The peers were installed with their bytecode; a master writes ours as it first imports it.
    compileall.compile_dir(REPO / "_utils/saltern", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        minions = fleet.write_fleet(root, args.minions, dialects=["tower", "stack"])
        sample = dict(itertools.islice(minions.items(), args.compare))

        write_tree(root, {"floor/_pillar/floor.py": FLOOR})
        modules = {"module_dirs": [str(root / "floor")]}
        floor, _ = apart(through_salt, root, modules, {"floor": ""}, sample)
        print(f"a pillar that does nothing: {statistics.median(floor):.1f} ms a minion")
        for dialect in ("tower", "stack"):
            compare(root, dialect, sample)
            early, late, grown = apart(endurance, root, dialect, minions)
            print(
                f"{dialect}, the engine alone on {len(minions):,} minions: the last tenth cost "
                f"{late / early:.2f} times the first; memory grew by {grown:.0f} MB"
            )


if __name__ == "__main__":
    main()
