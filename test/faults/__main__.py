"""The fault run: `bin/test faults`. docs/scale.md explains the counts.

Under steady pillar compiles and jobs on real daemons, each round injects every fault once, in a
seeded order. It needs root, for a small disk of its own to fill.
"""

import argparse
import contextlib
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from faults import fuzz, hostile, two_masters
from faults.injections import INJECTIONS, Site, write_site
from faults.load import Load, keeping_logs
from support.sandbox import Sandbox

HOSTS = 3
PARTS = ["fuzz", "one-master", "two-masters"]
MUST_BE_ZERO = (
    "compiles that mixed two commits in layered pillar",
    "partial pillars without _errors",
    "keys lost or wrongly removed",
    "returns lost",
    "secrets in logs",
    hostile.LEAKS,
    "faults not recovered from",
    "inputs that crashed or stalled a parser",
)


def one_master(folder, seed, rounds, injections):
    rng, counts = random.Random(seed), Counter()
    sandbox = Sandbox(folder, "--vsphere", str(HOSTS))
    write_site(sandbox)
    with keeping_logs("one-master", sandbox.root, "log/*"), sandbox:
        site = Site(sandbox, rng, counts)
        with Load(sandbox, counts) as load:
            for number in range(rounds):
                for inject in rng.sample(injections, len(injections)):
                    began = time.monotonic()
                    with load.excusing(inject.interrupts_jobs):
                        inject(site)
                        recovered = site.recovers(load.minions)
                    counts["faults"] += 1
                    counts["faults not recovered from"] += not recovered
                    outcome = "recovered" if recovered else "NOT RECOVERED"
                    took = time.monotonic() - began
                    print(f"{number + 1}: {inject.__name__}: {outcome} in {took:.0f} s", flush=True)
        counts["secrets in logs"] += site.secrets_in_logs()
    return counts


@contextlib.contextmanager
def small_disk():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "faults", folder], check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*PARTS, *INJECTIONS],
        default=PARTS,
        metavar="NAME",
        help="parts, or single faults of the part one-master: %(choices)s",
    )
    args = parser.parse_args()
    injections = [INJECTIONS[name] for name in INJECTIONS if {name, "one-master"} & {*args.only}]
    counts = Counter()
    if "fuzz" in args.only:
        counts.update(fuzz.run(args.seed, 1000 * args.rounds))
    if injections:
        with small_disk() as folder:
            counts.update(one_master(folder, args.seed, args.rounds, injections))
    if "two-masters" in args.only:
        counts.update(two_masters.run(HOSTS, args.seed, args.rounds))
    print()
    for name in [*sorted(counts.keys() - MUST_BE_ZERO), *MUST_BE_ZERO]:
        print(f"{counts[name]:7}  {name}")
    return any(counts[name] for name in MUST_BE_ZERO)


if __name__ == "__main__":
    sys.exit(main())
