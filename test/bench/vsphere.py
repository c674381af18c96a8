"""Read the services of 200 hosts through Salt's loader, beside saltext.vmware.

Then, without the peer: our heaviest read, every advanced option, on hosts that have as many as a
real one. And the tags of 1,000 hosts, which saltext.vmware cannot read or attach: they are set
beside one request for each host, as VMware's samples do it. The simulator is on the same machine
and adds no latency, which favours many small calls.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from saltern.vsphere.client import config, rest, session, wire
from saltern.vsphere.inventory import InventoryTree
from support import PEERS, REPO
from support.simulator import Simulator
from support.vsphere import minion_options

# Each round is a new process with an empty cache, so the login counts on both sides.
ROUND = """
import json, resource, sys, time
import salt.config, salt.loader
opts = salt.config.minion_config(sys.argv[1])
opts["grains"] = {"id": "admin1", "kernel": "Linux", "platform": "linux"}
function = salt.loader.minion_mods(opts, utils=salt.loader.utils(opts))[sys.argv[2]]
import pyVmomi
# The peer has imported its library by now. Ours would wait for the call.
if ours := sys.modules.get("saltern.vsphere.loader"):
    for module in ours.MODULES.values():
        __import__(module)
started = time.perf_counter()
result = function(**json.loads(sys.argv[3]))
seconds = time.perf_counter() - started
print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024, result]))
"""


def one_round(sim, peer, function, arguments):
    login = sim.login | {"host": f"127.0.0.1:{sim.port}"}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        options = minion_options(root, **{"saltext.vmware": login})
        if peer:
            options |= {"module_dirs": [], "states_dirs": []}
        (root / "minion").write_text(json.dumps(options))
        path = PEERS / "saltext-vmware" if peer else REPO / "_utils"
        sim.calls()
        output = subprocess.check_output(
            [sys.executable, "-c", ROUND, root / "minion", function, json.dumps(arguments)],
            env=os.environ | {"PYTHONPATH": str(path)},
        )
    return (*json.loads(output), sum(sim.calls().values()))


def measure(label, rounds, *how):
    runs = [one_round(*how) for _ in range(rounds)]
    seconds = statistics.median(run[0] for run in runs)
    _, megabytes, result, calls = runs[-1]
    print(f"{label:42} {seconds:7.2f} s {calls:6} requests {megabytes:5} MB", flush=True)
    return seconds, result


def one_request_each(sim):
    """Names and tag ids only, over one connection, and without Salt."""
    with tempfile.TemporaryDirectory() as folder:
        profile = config.profile({}, {"saltext.vmware": sim.login}, None)
        own = session.of(profile.login(), {"cachedir": folder})
        wire.schema()
        sim.calls()
        started = time.perf_counter()
        path = "cis/tagging/tag-association?action=list-attached-tags-on-objects"
        for host in InventoryTree(own, {}).within("HostSystem", {}):
            rest.of(own).call("POST", path, {"object_ids": [host.ref._asdict()]})
    seconds, calls = time.perf_counter() - started, sum(sim.calls().values())
    print(f"{'the same, one request for each host':42} {seconds:7.2f} s {calls:6} requests")


def tags(hosts, rounds):
    with Simulator(hosts=hosts, vms=0) as sim:
        one_round(sim, False, "vmware_tag.create_category", {"category_name": "env"})
        one_round(sim, False, "vmware_tag.create", {"tag_name": "prod", "category_id": "env"})
        every_host = {"object_type": "esxi", "datacenter_name": "DC0"}
        attach = ("vmware_tag.attach", {"tags": "env:prod", **every_host})
        measure(f"attach a tag to {hosts} hosts, Saltern", 1, sim, False, *attach)
        read = ("vmware_tag.list_attached", every_host)
        _, found = measure(f"{hosts} hosts' tags, Saltern", rounds, sim, False, *read)
        assert list(found.values()) == [{"env": ["prod"]}] * hosts
        one_request_each(sim)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=200)
    parser.add_argument("--tagged-hosts", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    settings = parser.parse_args()
    hosts, rounds = settings.hosts, settings.rounds

    with Simulator(hosts=hosts, options=1200) as sim:
        services = ("vmware_esxi.list_services", {})
        ours, our_result = measure(
            f"{hosts} hosts' services, Saltern", rounds, sim, False, *services
        )
        theirs, their_result = measure("the same, saltext.vmware", rounds, sim, True, *services)
        assert our_result == their_result
        assert len(our_result) == hosts
        print(f"{theirs / ours:.0f} times faster, with equal results")

        option = ("vmware_esxi.get_advanced_config", {"config_name": "Syslog."})
        measure(f"{hosts} hosts' 1,200 options each, Saltern", rounds, sim, False, *option)
    tags(settings.tagged_hosts, rounds)


if __name__ == "__main__":
    main()
