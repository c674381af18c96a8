"""reclass inventories: one pillar, `reclass --inventory` and queries, beside the peers.

The peers take a minute or two for 1,000 nodes. Times of one compile are CPU time.
"""

import argparse
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from saltern.pillar import Request, reclass
from saltern.pillar.sources import files
from support import PEERS, REPO, fleet, write_tree
from support.pillar import OURS, master_options

# Salt's ext_pillar phase as a worker runs it: a new Pillar for each minion, none compiled before.
PILLAR = """
import json, sys, time, salt.pillar
opts, minions = json.load(sys.stdin)
phase, seconds, pillars = salt.pillar.Pillar.ext_pillar, [], []
def timed(*args, **kwargs):
    start = time.process_time()
    result = phase(*args, **kwargs)
    seconds.append(time.process_time() - start)
    return result
salt.pillar.Pillar.ext_pillar = timed
for minion in minions:
    pillars.append(salt.pillar.Pillar(opts, {}, minion, "base").compile_pillar())
    assert "__reclass__" in pillars[-1], pillars[-1]
json.dump([seconds, pillars], sys.stdout)
"""
RECLASS_RS = "import sys, reclass_rs; reclass_rs.Reclass(inventory_path=sys.argv[1]).inventory()"
SHARING = """
    exports: {address: '${_reclass_:name:full}', zone: '${region:zone}'}
    parameters: {neighbours: '$[ exports:address if exports:zone == self:region:zone ]'}
"""


def python(peer, *arguments, **options):
    path = str(PEERS / peer if peer else REPO / "_utils")
    environment = os.environ | {"PYTHONPATH": path}
    return subprocess.run([sys.executable, *arguments], env=environment, check=True, **options)


def write_inventory(root, size):
    names = list(fleet.write_fleet(root, size, dialects=["reclass"]))
    time.sleep(files.SETTLE_NS / 1e9)
    return names


def compile_pillars(root, minions, peer=None):
    """Milliseconds for the first minion and for the median of the later ones, and the pillars."""
    ext_pillar = [{"reclass": fleet.config("reclass", root)}]
    opts = master_options(root, {} if peer else OURS, ext_pillar=ext_pillar)
    job = json.dumps([opts, minions], default=list)
    done = python(peer, "-c", PILLAR, input=job, stdout=subprocess.PIPE, text=True)
    seconds, pillars = json.loads(done.stdout)
    return 1000 * seconds[0], 1000 * statistics.median(seconds[5:]), pillars


def race_pillar(root, minions):
    _, ours, our_pillars = compile_pillars(root, minions)
    _, theirs, their_pillars = compile_pillars(root, minions, "reclass")
    assert our_pillars == their_pillars
    print(f"  ext_pillar: {ours:.1f} ms, kapicorp-reclass {theirs:.1f} ms ({theirs / ours:.0f}x)")


def race_inventory(base):
    runs = {
        "Saltern": lambda: subprocess.run(
            [REPO / "bin/reclass", "-b", base, "--inventory"],
            env=os.environ | {"SALTERN_PYTHON": sys.executable},
            stdout=subprocess.DEVNULL,
            check=True,
        ),
        "reclass-rs (prints nothing)": lambda: python("reclass_rs", "-c", RECLASS_RS, base),
        "kapicorp-reclass": lambda: python(
            "reclass", "-m", "reclass.cli", "-b", base, "--inventory", stdout=subprocess.DEVNULL
        ),
    }
    for name, run in runs.items():
        start = time.perf_counter()
        run()
        print(f"  --inventory: {name} {time.perf_counter() - start:.1f} s")


def time_query(root, minions):
    """Every node exports two values, and every compile asks for those of its region."""
    write_tree(root / "reclass", {"classes/shared/shared9.yml": SHARING})
    time.sleep(files.SETTLE_NS / 1e9)
    first, later, pillars = compile_pillars(root, minions)
    answer = len(pillars[0]["neighbours"])
    print(f"  with a query for {answer:,} nodes: {later:.0f} ms, the first {first:.0f} ms")


def one_node(layers):
    """A node that has each of these texts as a class."""
    tree = {f"classes/c{number}.yml": text for number, text in enumerate(layers)}
    return tree | {"nodes/n0.yml": json.dumps({"classes": [f"c{n}" for n in range(len(layers))]})}


def keys(count, value):
    return "parameters:\n  one: 1\n" + "".join(f"  key{n}: {value}\n" for n in range(count))


def clusters(count):
    """Each node asks for the ten nodes of its cluster."""
    shared = "exports: {c: '${c}'}\nparameters: {peers: '$[ if exports:c == self:c ]'}"
    node = "classes: [c0]\nparameters: {c: %d}"
    return {"classes/c0.yml": shared} | {f"nodes/n{n}.yml": node % (n // 10) for n in range(count)}


# What grows, the smaller size, and the inventory of a size.
SHAPES = {
    "classes that add to one mapping and one list": (
        500,
        lambda size: one_node([f"parameters: {{m: {{k{n}: 1}}, l: [1]}}" for n in range(size)]),
    ),
    "classes that merge over one reference": (
        500,
        lambda size: one_node(
            ["parameters: {a: {b: 1}, m: '${a}'}"]
            + [f"parameters: {{m: {{k{n}: 1}}}}" for n in range(size)]
        ),
    ),
    "class names with a reference": (
        500,
        lambda size: one_node(
            ["parameters: {first: c0}"]
            + [f"{{classes: ['${{first}}'], parameters: {{k{n}: 1}}}}" for n in range(size)]
        ),
    ),
    "keys in one file, of up to 5 MB": (10_000, lambda size: one_node([keys(size, "x" * 38)])),
    "references in one file": (5000, lambda size: one_node([keys(size, "${one}")])),
    "missing references that are overwritten": (
        500,
        lambda size: one_node([keys(size, "${unset}"), keys(size, 1)]),
    ),
    "nodes with a query, all compiled at once": (500, clusters),
}


def time_growth():
    """All nodes of each shape, first with empty caches and then again, at one size and tenfold."""
    logging.disable(logging.WARNING)
    for name, (size, build) in SHAPES.items():
        seconds = []
        with tempfile.TemporaryDirectory() as folder:
            roots = [write_tree(Path(folder, str(n)), build(n)) for n in (size, 10 * size)]
            time.sleep(files.SETTLE_NS / 1e9)
            for root in (roots[0], roots[0], roots[1], roots[1]):
                start = time.process_time()
                options = {"inventory_base_uri": str(root)}
                inventory = reclass.open_inventory(Request("", {}, {}, {}), options)
                for node in inventory.storage.node_names():
                    inventory.node(node)
                seconds.append(time.process_time() - start)
        cold, warm, more_cold, more_warm = (1000 * each for each in seconds)
        print(
            f"{size:,} and {10 * size:,} {name}: "
            f"first {cold:.0f} and {more_cold:.0f} ms ({more_cold / cold:.0f}x), "
            f"later {warm:.1f} and {more_warm:.1f} ms ({more_warm / warm:.0f}x)"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[1000, 10000])
    parser.add_argument("--minions", type=int, default=60, help="how many pillars to compile")
    parser.add_argument("--no-inventory", action="store_true", help="leave out the slow race")
    parser.add_argument("--growth", action="store_true", help="time inventories of two sizes")
    args = parser.parse_args()
    if args.growth:
        time_growth()
        return
    for size in args.nodes:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            minions = write_inventory(root, size)[: args.minions]
            print(f"{size:,} nodes", flush=True)
            race_pillar(root, minions)
            if size == args.nodes[0] and not args.no_inventory:
                race_inventory(root / "reclass")
            time_query(root, minions[:15])


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    main()
