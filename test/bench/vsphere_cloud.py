"""salt-cloud with our driver and with Salt's `vmware` driver, which only Salt 3006 has.

It lists 5,000 VMs, and makes a map of 50. Each list is timed twice: as the driver's function, with
its login, and as the whole command. The simulator is on the same machine, and adds no latency.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from saltern.compat.versions import MODERN
from support import write_tree
from support.cloud import Site
from support.simulator import Simulator
from support.vsphere import CLUSTER, VM0

DRIVERS = ("vsphere", "vmware")
ROUND = """
import json, sys, time
import salt.cloud, salt.config, salt.utils.context
function = salt.cloud.Cloud(salt.config.cloud_config(sys.argv[1])).clouds[".".join(sys.argv[2:])]
provider = "vc1:" + sys.argv[2]
with salt.utils.context.func_globals_inject(function, __active_provider_name__=provider):
    started, cpu = time.perf_counter(), time.process_time()
    found = function()
    print(json.dumps([time.perf_counter() - started, time.process_time() - cpu, list(found)]))
"""


def site_for(folder, sim, driver):
    """With an empty cache, so that the login counts on both sides."""
    login = {key: sim.login[key] for key in ("port", "user", "password")}
    provider = {"driver": driver, "url": "127.0.0.1", "verify_ssl": False, **login}
    profile = {"clonefrom": VM0, "cluster": CLUSTER, "memory": "1GB", "deploy": False}
    root = Path(tempfile.mkdtemp(dir=folder))
    return Site(root, sim, {"small": profile | {"power_on": False}}, provider)


def command(site, *args):
    started = time.perf_counter()
    done = site.run(*args)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started, json.loads(done.stdout)


def lists(folder, vms, rounds, flag):
    with Simulator(vms=vms, hosts=50) as sim:
        function = {"-Q": "list_nodes", "-F": "list_nodes_full"}[flag]
        times, results = {}, {}
        for driver in DRIVERS:
            runs = []
            for _ in range(rounds):
                config = site_for(folder, sim, driver).root / "cloud"
                sim.calls()
                argv = [sys.executable, "-c", ROUND, config, driver, function]
                seconds, cpu, names = json.loads(subprocess.check_output(argv))
                calls = sum(sim.calls().values())
                whole, found = command(site_for(folder, sim, driver), flag)
                assert len(names) == len(found["vc1"][driver]) == vms
                runs.append((seconds, cpu, whole))
            results[driver] = found["vc1"][driver]
            times[driver] = [statistics.median(column) for column in zip(*runs, strict=True)]
            line = "{} of {} VMs, {:8} {:5} requests {:7.2f} s ({:.2f} s CPU), command {:.2f} s"
            print(line.format(flag, vms, driver, calls, *times[driver]), flush=True)
        assert flag == "-F" or results["vsphere"] == results["vmware"]
        ratios = (theirs / ours for ours, theirs in zip(*times.values(), strict=True))
        print("{:.1f} times faster ({:.1f} in CPU), the command {:.1f}".format(*ratios))


def maps(folder, size, seconds):
    names = [f"web{number}" for number in range(size)]
    for driver in DRIVERS:
        with Simulator() as sim:
            sim.inject("CloneVM_Task", task_delay=seconds)
            site = site_for(folder, sim, driver)
            write_tree(site.root, {"map": json.dumps({"small": names})})
            took, made = command(site, "-P", "-m", site.root / "map")
            failed = [name for name in names if made[name].get("id") != name]
            calls = sim.calls()
            print(
                f"a map of {size} clones of {seconds} s each, {driver:8} {took:7.2f} s "
                f"{calls['Login']:3} logins {sum(calls.values()):6} requests {len(failed)} failed",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vms", type=int, default=5000)
    parser.add_argument("--map", type=int, default=50)
    parser.add_argument("--clone-seconds", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--full", action="store_true", help="list with -F, and not with -Q")
    settings = parser.parse_args()
    if MODERN:
        sys.exit("Run this as: SALT=3006 bin/test bench vsphere_cloud")
    with tempfile.TemporaryDirectory() as folder:
        if settings.vms:
            lists(folder, settings.vms, settings.rounds, "-F" if settings.full else "-Q")
        if settings.map:
            maps(folder, settings.map, settings.clone_seconds)


if __name__ == "__main__":
    main()
