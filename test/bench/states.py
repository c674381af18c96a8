"""`check`, `diff` and the deploy gate on an estate of formulas, beside Salt rendering each minion.

Ours are timed from start to exit, on a master that serves the estate as base. The branch changes
one line of a template that every minion has, and that prints the minion's id. Salt's side is a
masterless `state.show_lowstate`, which has no master to wait for and renders no managed file.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import salt.version
from review import measured

from support import formulas
from support.platforms import Site
from support.review import GatedMaster

FORMULAS, COMMON, OF_A_ROLE = 40, 16, 5
SYSTEMS = [("Debian", "Debian"), ("Debian", "Ubuntu"), ("RedHat", "Rocky")]
TEMPLATE = "states/formula00/files/main.jinja"
# Each runs in a process of its own, as it would under `salt-run` or a refresh.
PRELUDE = """
import json, sys
from pathlib import Path
from saltern.review import gate, on_master
from saltern.review.diffing import diff
from saltern.review.sources import fleet, tree
opts, old, new = tree.master_options(sys.argv[1]), *map(Path, sys.argv[2:])
with tree.scratch() as space:
    mount = lambda checkout: tree.mount(opts, space, "base", checkout)
    print(json.dumps(QUESTION))
"""
QUESTIONS = {
    "check": "on_master.check(opts, 'base', (), strict=False)",
    "diff": "diff.diff(mount(old), mount(new), fleet.of_master(opts))",
    "gate": "gate.objection(opts, 'base', old, new)",
}


def estate(count):
    """A minion gets about 25 formulas, or 300 states. A fifth of them have a personal template."""
    pick, files = random.Random(1), formulas.estate(FORMULAS)
    names = [f"formula{number:02}" for number in range(FORMULAS)]
    roles = [f"role{number}" for number in range(formulas.ROLES)]
    top = {f"G@roles:{role}": pick.sample(names[COMMON:], OF_A_ROLE) for role in roles}
    files["states/top.sls"] = json.dumps({"base": {"*": names[:COMMON], **top}}, indent=1)
    for name in names[::5]:
        files[f"states/{name}/files/main.jinja"] += "host = {{ grains.id }}\n"
    minions = {}
    for number in range(count):
        family, system = pick.choice(SYSTEMS)
        grains = {"kernel": "Linux", "os_family": family, "os": system, "target": "/srv"}
        minions[f"node{number:05}"] = grains | {"roles": sorted(pick.sample(roles, 2))}
    return files, minions


def through_salt(root, files, minions, sample):
    """Seconds and CPU seconds for the whole fleet, scaled up from a sample."""
    sites = [Site(root, files, gate=False, grains=g) for g in list(minions.values())[: sample + 1]]
    sites.pop().call("state.show_lowstate")
    started, cpu = time.perf_counter(), time.process_time()
    for site in sites:
        assert len(site.call("state.show_lowstate")) > 200
    scale = len(minions) / sample
    return (time.perf_counter() - started) * scale, (time.process_time() - cpu) * scale


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minions", type=int, default=1000)
    parser.add_argument("--sample", type=int, default=5, help="the minions that Salt renders")
    args = parser.parse_args()
    print(f"Salt {salt.version.__version__}, {args.minions:,} minions, {os.cpu_count()} cores")
    files, minions = estate(args.minions)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        master = GatedMaster(root, files, minions)
        today, branch = master.current, master.checkout({TEMPLATE: files[TEMPLATE] + "a = 1\n"})

        def ask(label, question, old, new):
            script = PRELUDE.replace("QUESTION", QUESTIONS[question])
            answer, *cost = measured(
                [sys.executable, "-c", script, root / "master", old, new], root
            )
            print(f"{label:24}{cost[0]:7.1f} s {cost[1]:7.1f} s CPU {cost[2]:5.0f} MB", flush=True)
            return answer, cost

        checked, check = ask("check", "check", today, today)
        assert (checked["errors"], checked["unknown"]) == ([], [])
        changed, diff = ask("diff", "diff", today, branch)
        assert [len(group["minions"]) for group in changed["groups"]] == [args.minions]
        assert ask("gate, with no record", "gate", branch, today)[0] is None
        refusal, gate = ask("gate, for one formula", "gate", today, branch)
        assert refusal is None
        salts = through_salt(root / "plain", files, minions, args.sample)
    print(f"{'Salt':24}{salts[0]:7.1f} s {salts[1]:7.1f} s CPU")
    for label, top, bottom in (
        ("Salt", salts, check),
        ("diff", diff, check),
        ("gate", gate, check),
    ):
        print(f"{label} / check: {top[0] / bottom[0]:.2f}, and {top[1] / bottom[1]:.2f} in CPU")


if __name__ == "__main__":
    main()
