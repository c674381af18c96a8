"""What 100 secrets add to a warm pillar compile, beside Salt's own `gpg` renderer.

Times are the median milliseconds on the clock, since gpg is another process. "None" is the same
file with plain values, and nothing that asks for decryption. The sides take turns, and each keeps
its best round.
"""

import argparse
import concurrent.futures
import json
import multiprocessing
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


def compile_often(opts, times):
    if not opts["module_dirs"]:
        sys.path.insert(0, str(PEERS / "reclass"))
    costs = []
    for _ in range(1 + times):
        start = time.perf_counter()
        pillar = salt.pillar.Pillar(opts, dict(GRAINS), MINION, "base").compile_pillar()
        costs.append(1000 * (time.perf_counter() - start))
        assert pillar["keys"] == {f"k{n}": f"secret{n}" for n in range(COUNT)}, pillar
    return statistics.median(costs[1:])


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
    parser.add_argument("--compiles", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Keyring() as keyring:
        root, values = Path(folder), [f"secret{n}" for n in range(COUNT)]
        plain = site(root / "plain", values, False)
        encrypted = site(root / "encrypted", map(keyring.encrypt, values), True)
        (root / "gpgkeys").symlink_to(keyring.home)
        time.sleep(2)  # A file that has only just changed is not cached.

        def cost(modules, options, times):
            opts = master_options(root, modules, config_dir=str(root), **options)
            return apart(opts, times)

        for way in plain:
            rounds = [
                [cost(OURS, side[way], args.compiles) for side in (plain, encrypted)]
                for _ in range(args.rounds)
            ]
            none, many = map(min, zip(*rounds, strict=True))
            print(
                f"{way}: none {none:.1f} ms, {COUNT} secrets {many:.1f} ms, {many / none:.2f} "
                f"times; Salt and the peer {cost(THEIRS, encrypted[way], 3):.0f} ms"
            )


if __name__ == "__main__":
    main()
