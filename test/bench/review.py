"""`saltern check` and `saltern diff` on a generated fleet, beside Salt compiling each minion.

The commands are timed as a user runs them, from start to exit. The branch changes a file that
every minion loads. Memory is the peak of all of a command's processes together.
"""

import argparse
import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import salt.version

from saltern.pillar.sources import files
from support import REPO, fleet, write_tree
from support.pillar import master_options
from support.repository import commit_all, git
from support.review import compile_through_salt

DIALECTS = ["tower", "stack", "reclass"]


def prepare(root, dialect, count):
    minions = fleet.write_fleet(root, count, dialects=[dialect])
    git(root, "init", "-qb", "main")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Fleet")
    git(root, "checkout", "-qb", "change")
    (shared,) = root.glob(f"{dialect}/**/shared2.*")
    shared.write_text(shared.read_text().replace("timeout: ", "timeout: 1", 3))
    git(root, "commit", "-qam", "Change")
    time.sleep(files.SETTLE_NS / 1e9)
    return minions


def through_salt(root, dialect, minions, sample):
    """Seconds for the whole fleet, one minion after another, as one worker of a master would."""
    source = {dialect: fleet.config(dialect, root)}
    opts = master_options(root / ".salt", ext_pillar=[source], __fs_update=True)
    chosen = list(minions)[:sample]
    compile_through_salt(opts, chosen[0], minions[chosen[0]])
    started, cpu = time.perf_counter(), time.process_time()
    for minion in chosen:
        assert "_errors" not in compile_through_salt(opts, minion, minions[minion])
    scale = len(minions) / len(chosen)
    return (time.perf_counter() - started) * scale, (time.process_time() - cpu) * scale


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def command(root, flag, path, *words):
    return measured([REPO / "bin/saltern", *words, flag, path, "--json"], root)


def measured(argv, root):
    """Return the command's JSON, the seconds, the CPU seconds and the megabytes."""
    env = os.environ | {"SALTERN_PYTHON": sys.executable}
    started, cpu, peak = time.perf_counter(), children_cpu(), 0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(argv, cwd=root, env=env, stdout=output)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - started
        output.seek(0)
        return json.load(output), seconds, children_cpu() - cpu, peak / 2**20


def growth(dialect, sizes):
    """CPU seconds for a diff of one minion whose one file has so many keys, all changed."""
    names = {
        "pillar-root": ("p", "p/top.sls", "base: {'*': [a]}", "p/a.sls"),
        "tower": ("t/tower.sls", "t/tower.sls", "base: [a]", "t/a.sls"),
        "stack": ("s/s.cfg", "s/s.cfg", "a.yml", "s/a.yml"),
        "reclass": ("r", "r/nodes/salt.yml", "classes: [a]", "r/classes/a.yml"),
    }
    path, top, listing, data = names[dialect]
    head = "parameters:\n" * (dialect == "reclass") + "  users:\n"
    for keys in sizes:
        with tempfile.TemporaryDirectory() as folder:
            git(root := Path(folder), "init", "-qb", "main")
            # Half of the keys get another value, and the other half another name.
            for side in "ab":
                lines = (f"    u{n}{side * (n % 2)}: {side}{n}\n" for n in range(keys))
                commit_all(write_tree(root, {top: listing, data: head + "".join(lines)}))
            report, _, cpu, _ = command(root, f"--{dialect}", path, "diff", "main^", "main")
        (group,) = report["groups"]
        assert len(group["pillar"]) == keys * 3 // 2 and all(key["line"] for key in group["pillar"])
        yield cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minions", type=int, default=1000)
    parser.add_argument("--sample", type=int, help="have Salt compile only so many, and scale up")
    parser.add_argument("--dialect", choices=DIALECTS, action="append")
    parser.add_argument("--rounds", type=int, default=3, help="the quickest run counts")
    parser.add_argument("--keys", type=int, help="instead, diff so many changed keys, and a tenth")
    args = parser.parse_args()
    if args.keys:
        for dialect in args.dialect or ["pillar-root", *DIALECTS]:
            sizes = 2, args.keys // 10, args.keys
            times = zip(sizes, growth(dialect, sizes), strict=True)
            print(
                f"{dialect:12}", *(f"{n:,} keys: {cpu:.1f} s CPU " for n, cpu in times), flush=True
            )
        return
    print(f"Salt {salt.version.__version__}, {args.minions:,} minions, {os.cpu_count()} cores")
    for dialect in args.dialect or DIALECTS:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            minions = prepare(root, dialect, args.minions)
            questions = [("check",), ("diff", "main", "change")] * args.rounds
            source = fleet.config(dialect, root)
            path = source["inventory_base_uri"] if dialect == "reclass" else source
            runs = [command(root, f"--{dialect}", path, *words) for words in questions]
            checked, check, check_cpu, check_memory = min(runs[::2], key=lambda run: run[1])
            assert (checked["minions"], checked["errors"]) == (args.minions, [])
            changed, diff, diff_cpu, diff_memory = min(runs[1::2], key=lambda run: run[1])
            assert (changed["affected"], changed["broken"]) == (args.minions, [])
            base, base_cpu = through_salt(root, dialect, minions, args.sample)
        print(
            f"{dialect}\n"
            f"  Salt  {base:6.1f} s  {base_cpu:6.1f} s CPU\n"
            f"  check {check:6.1f} s  {check_cpu:6.1f} s CPU  {check_memory:4.0f} MB  "
            f"{base / check:.1f} times as fast as Salt ({base_cpu / check_cpu:.1f} in CPU)\n"
            f"  diff  {diff:6.1f} s  {diff_cpu:6.1f} s CPU  {diff_memory:4.0f} MB  "
            f"{diff / check:.2f} times as long as check ({diff_cpu / check_cpu:.2f} in CPU)",
            flush=True,
        )


if __name__ == "__main__":
    main()
