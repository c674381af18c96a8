"""Time the start of dummy devices in a hub, under deltaproxy and as Salt 3008's Resources."""

import argparse
import json
import os
import signal
import sys
import time

import psutil
import salt.version
from identities import Memory, master, report

from saltern.compat.versions import MODERN
from support import eventually, write_tree


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ids", type=int, default=100, help="for the start-up; 0 skips it")
    parser.add_argument("--many", type=int, default=1000, help="for the memory; 0 skips it")
    args = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated"))
    print(f"Salt {salt.version.__version__}, {os.cpu_count()} cores", flush=True)
    if args.ids:
        for start in (hub, *([resources] if MODERN else []), deltaproxy):
            with start_master(start) as estate:
                first_start(estate, start, args.ids)
    if args.many:
        with start_master(hub) as estate:
            memory = first_start(estate, hub, args.many)
            for call in (["test.ping"], ["state.single", "service.running", "samba"]):
                began = time.monotonic()
                answers = estate.call("vc1.*", *call, timeout=480, full=True).values()
                good = sum(not answer["retcode"] for answer in answers)
                report(f"  {call[0]}", f"{time.monotonic() - began:.1f} s; {good} succeeded")
            report("  peak memory", "{:.0f} MB PSS; {:.0f} MB RSS".format(*memory.peak))


def start_master(start):
    # The peers go without Saltern's modules, which they would have to sync.
    return master() if start is hub else master(file_roots={"base": []})


def give(estate, **pillars):
    top = {"base": {f"{name}*" if name == "dummy" else name: [name] for name in pillars}}
    files = {f"{name}.sls": json.dumps(pillar) for name, pillar in pillars.items()}
    write_tree(estate.pillar, {"top.sls": json.dumps(top), **files})


def hub(estate, names):
    block = {"defaults": {"proxytype": "dummy"}, "devices": dict.fromkeys(names)}
    give(estate, vc1={"proxy": {"proxytype": "devices", **block}})
    return {"proxy": True}, ("vc1.*", "glob")


def deltaproxy(estate, names):
    parent = {"proxy": {"proxytype": "deltaproxy", "ids": names}}
    give(estate, vc1=parent, dummy={"proxy": {"proxytype": "dummy"}})
    return {"proxy": True, "metaproxy": "deltaproxy"}, ("dummy*", "glob")


def resources(estate, names):
    give(estate, vc1={"resources": {"dummy": {"resource_ids": names}}})
    return {}, ("T@dummy", "compound")


def first_start(estate, start, count):
    """From starting the daemon until every device has answered one ping."""
    options, (target, kind) = start(estate, [f"dummy{number}" for number in range(count)])
    with estate.events("salt/minion/vc1/start") as events:
        began = time.monotonic()
        estate.start_minion("vc1", wait=False, **options)
        memory = Memory(estate.daemons["vc1"].pid)
        memory.start()
        events.take(1, seconds=1800)

    def all_answer():
        answers = estate.call(target, "test.ping", tgt_type=kind, timeout=480)
        return sum(answer is True for answer in answers.values()) == count

    eventually(all_answer, seconds=1800, pause=1)
    seconds, family = time.monotonic() - began, [memory.root, *memory.root.children(True)]
    figures = f"{seconds:.1f} s; {sum(map(cpu, family)):.1f} s CPU; {memory.peak[0]:.0f} MB PSS"
    report(f"{start.__name__}, {count} devices", figures)
    return memory


def cpu(process):
    try:
        return sum(process.cpu_times()[:4])
    except psutil.Error:
        return 0


if __name__ == "__main__":
    main()
