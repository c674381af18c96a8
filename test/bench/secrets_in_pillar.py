"""What 100 secrets add to a warm pillar compile, beside Salt's own `gpg` renderer.

Saltern's times are the median CPU milliseconds, children included. Salt's are on the clock, since
it waits for gpg's agent. "None" is the same file with plain values, and nothing that asks for
decryption. The two take turns in one process, so that a busy machine slows both alike.
"""

import argparse
import concurrent.futures
import json
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import salt.pillar

from support import PEERS, write_tree
from support.pillar import GRAINS, MINION, OURS, THEIRS, master_options
from support.signing import Keyring

COUNT = 100


def cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def compile_often(sides, times):
    """The median cost with each side's options, after a first compile."""
    clock = cpu if sides[0]["module_dirs"] else time.perf_counter
    if clock is not cpu:
        sys.path.insert(0, str(PEERS / "reclass"))

    def cost(opts):
        start = clock()
        pillar = salt.pillar.Pillar(opts, dict(GRAINS), MINION, "base").compile_pillar()
        spent = 1000 * (clock() - start)
        assert pillar["keys"] == {f"k{n}": f"secret{n}" for n in range(COUNT)}, pillar
        return spent

    _, *turns = ([*map(cost, sides)] for _ in range(1 + times))
    return [*map(statistics.median, zip(*turns, strict=True))]


def apart(*args):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(compile_often, *args).result()


def site(root, values, is_encrypted):
    """The options for each way to keep these values."""
    data = "keys:\n" + "".join(f"  k{n}: {json.dumps(value)}\n" for n, value in enumerate(values))
    text, last = (f"#!yaml|gpg\n{data}", [{"gpg": {}}]) if is_encrypted else (data, [])
    files = {
        "sls/top.sls": "base: {'*': [a]}",
        "sls/a.sls": text,
        "sls/tower.sls": "base: [a]",
        "stack.cfg": "a.yml",
        "a.yml": data,
        f"nodes/{MINION}.yml": "classes: [a]",
        "classes/a.yml": "parameters:\n" + "".join(f"  {line}\n" for line in data.splitlines()),
    }
    write_tree(root, files)
    return {
        "ordinary pillar": {"pillar_roots": {"base": [str(root / "sls")]}},
        "tower": {"ext_pillar": [{"tower": str(root / "sls/tower.sls")}]},
        "stack": {"ext_pillar": [{"stack": str(root / "stack.cfg")}, *last]},
        "reclass": {"ext_pillar": [{"reclass": {"inventory_base_uri": str(root)}}, *last]},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiles", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Keyring() as keyring:
        root, values = Path(folder), [f"secret{n}" for n in range(COUNT)]
        plain = site(root / "plain", values, False)
        encrypted = site(root / "encrypted", map(keyring.encrypt, values), True)
        (root / "gpgkeys").symlink_to(keyring.home)
        time.sleep(2)  # A file that has only just changed is not cached.

        def costs(modules, sides, times):
            opts = [master_options(root, modules, config_dir=str(root), **side) for side in sides]
            return apart(opts, times)

        for way in plain:
            none, many = costs(OURS, [plain[way], encrypted[way]], args.compiles)
            print(f"{way}: {none:.1f} ms with none, {many:.1f} with {COUNT}: {many / none:.2f}x")
        for way in plain:
            print(f"{way}, on Salt and the peer: {costs(THEIRS, [encrypted[way]], 1)[0]:.0f} ms")


if __name__ == "__main__":
    main()
