"""What a highstate costs under Saltern, beside plain Salt.

Each side has a real master on loopback, and one minion that `salt-call` runs. A relay between the
two counts the round trips and delays each. The sides take turns, and each keeps its best round.
Both must run the same states and write the same files.
"""

import argparse
import os
import resource
import sys
import time

import psutil
import salt.client

from support import formulas
from support.runs import Caller, Plain, Served

UNITS = ("round trips", "master CPU", "minion CPU", "elapsed")


def counters(minion):
    master = psutil.Process(minion.estate.daemons["master"].pid)
    in_master = sum(sum(each.cpu_times()[:4]) for each in [master, *master.children(True)])
    in_minion = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return minion.relay.trips, in_master, in_minion, time.monotonic()


def highstate(minion):
    before = counters(minion)
    run = minion.call("state.apply")
    cost = [after - first for first, after in zip(before, counters(minion), strict=True)]
    if not isinstance(run, dict) or not all(state["result"] for state in run.values()):
        sys.exit(f"the highstate failed: {str(run)[:2000]}")
    return {state["__id__"]: bool(state["changes"]) for state in run.values()}, cost


def compare(title, minions, rounds=1):
    runs = [[highstate(minion) for minion in minions] for _ in range(rounds)]
    ours, theirs = (
        [min(costs) for costs in zip(*(cost for _, cost in side), strict=True)]
        for side in zip(*runs, strict=True)
    )
    if (
        any(one[0] != other[0] for one, other in runs)
        or minions[0].written() != minions[1].written()
    ):
        sys.exit(f"{title}: the two sides differ")
    print(f"{title}, {len(runs[0][0][0])} states")
    for unit, our, their in zip(UNITS, ours, theirs, strict=True):
        print(f"  {unit}: {our:.4g} against {their:.4g}, {their / max(our, 0.01):.1f} times less")


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 2**20


def endure(served, commits):
    """Change one template again and again, and have a daemon apply its formula from each commit."""
    grains = {"target": str(served.root / "target")}
    served.start_minion("daemon", pillarenv_from_saltenv=True, grains=grains)
    served.salt("daemon", "saltutil.sync_all")
    master = psutil.Process(served.daemons["master"].pid)
    client = salt.client.LocalClient(str(served.root / "master/master"))
    for number in range(1, commits + 1):
        served.push({"states/formula00/files/section.jinja": f"{{{{ section }}}} {number}"})
        run = client.cmd("daemon", "state.apply", ["formula00"], timeout=60)["daemon"]
        assert all(state["result"] for state in run.values()), run
        if number % (commits // 4) == 0:
            memory = sum(each.memory_info().rss for each in master.children(True)) / 2**20
            print(
                f"after {number} commits: the master's processes hold {memory:.0f} MB, and the "
                f"minion's cache {megabytes(served.root / 'daemon/var/cache'):.2f} MB"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay", type=float, default=20, help="milliseconds for each round trip")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--files", type=int, default=0, help="more files, which no state uses")
    parser.add_argument("--commits", type=int, default=0, help="only follow this many commits")
    args = parser.parse_args()
    # The minion must run the library that it has synced.
    os.environ.pop("PYTHONPATH", None)
    files = formulas.estate()
    files |= {
        f"states/more{n // 25}/{n}.{'txt' if n % 5 else 'sls'}": f"#{n}" for n in range(args.files)
    }
    if args.commits:
        with Served(files) as served:
            served.start_master()
            endure(served, args.commits)
        return
    with Served(files) as served, Plain(files) as plain:
        minions = []
        for estate in served, plain:
            estate.start_master()
            minions.append(Caller(estate))
            minions[-1].call("test.ping")
            minions[-1].relay.delay = args.delay / 1000
        compare("A new minion's first highstate", minions)
        compare("A converged highstate", minions, args.rounds)


if __name__ == "__main__":
    main()
