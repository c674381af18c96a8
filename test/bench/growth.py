"""What ten times the size costs, for the shapes of pillar that outgrow a cache.

Times are CPU milliseconds of a whole compile on a master, in a fresh process for each size: the
first compile, and the median of the next ones, each of which is for another minion.
"""

import concurrent.futures
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

from saltern.pillar.sources import files
from support.pillar import Site

WARM_COMPILES = 3
# Ten times, and room for a shared core and for memory that no longer fits the processor's cache.
MOST = 15


def users(size, first=0):
    entry = "user{0:06}:\n  key: ssh-ed25519 {0:060}\n  groups:\n    - team{1}\n"
    count = size // len(entry.format(0, 0))
    return "".join(entry.format(number, number % 9) for number in range(first, first + count))


def one_file(scale):
    return {"tower.sls": "base: [users]", "stack.cfg": "users", "users": users(500_000 * scale)}


def one_template(scale):
    tree = one_file(scale)
    return tree | {"users": "owner: {{ minion_id }}\n" + tree["users"]}


def many_files(scale):
    tree = {f"users/{number}": users(50_000, 1000 * number) for number in range(20 * scale)}
    return tree | {"tower.sls": "base: [users/*]"}


def top_entries(scale):
    entries = (f"  - 'web{n}.*':\n      - rack: r{n}\n" for n in range(1300 * scale))
    return {"tower.sls": "base:\n  - hosts/{{ minion_id }}\n" + "".join(entries)}


SHAPES = [
    ("one file of 5 MB", one_file, "tower"),
    ("one file of 5 MB", one_file, "stack"),
    ("one template of 5 MB", one_template, "tower"),
    ("200 files of 50 kB", many_files, "tower"),
    ("a top file of 13,000 entries", top_entries, "tower"),
]


def compile_times(shape, scale, dialect):
    files.SETTLE_NS = 0
    with tempfile.TemporaryDirectory() as folder:
        site, times = Site(Path(folder)), []
        site.write({"tower.sls": "base: []"}).compile(site.tower)  # Salt's imports.
        site.write(shape(scale))
        for number in range(1 + WARM_COMPILES):
            start = time.process_time()
            pillar = site.compile(getattr(site, dialect), minion=f"web{number}.example.org")
            times.append(1000 * (time.process_time() - start))
            assert pillar and "_errors" not in pillar, pillar
    return times[0], statistics.median(times[1:])


def apart(*arguments):
    context = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        return pool.submit(compile_times, *arguments).result()


def main():
    worst = 0
    for name, shape, dialect in SHAPES:
        small, large = apart(shape, 1, dialect), apart(shape, 10, dialect)
        first, later = (big / little for little, big in zip(small, large, strict=True))
        worst = max(worst, first, later)
        print(
            f"{dialect}, {name}: first {large[0]:.0f} ms, {first:.1f} times a tenth of it; "
            f"later {large[1]:.0f} ms, {later:.1f} times",
            flush=True,
        )
    sys.exit(f"ten times the size cost {worst:.0f} times as much" if worst > MOST else 0)


if __name__ == "__main__":
    main()
