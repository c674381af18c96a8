"""Time the identity hub: its start beside Salt's deltaproxy, and its work on a large vCenter."""

import argparse
import contextlib
import json
import os
import signal
import sys
import threading
import time

import psutil
import salt.version

from support import eventually, write_tree
from support.identities import HubEstate
from support.simulator import Simulator

MEGABYTE = 2**20
TOP = {"base": {"G@platform:esxi": ["three"]}}
THREE_STATES = """
    # platforms: [esxi]
    {% for number in range(3) %}
    state {{ number }} of {{ grains.id }}: test.succeed_without_changes
    {% endfor %}
    """


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ids", type=int, default=30, help="for the start-up; 0 skips it")
    parser.add_argument("--hosts", type=int, default=1000, help="for the rest; 0 skips it")
    parser.add_argument("--jobs", type=int, default=500, help="to watch memory over")
    args = parser.parse_args()
    # The daemons must get the library by Salt's sync, as they do in production.
    os.environ.pop("PYTHONPATH", None)
    # So that the daemons are stopped when this is.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated"))
    print(f"Salt {salt.version.__version__}, {os.cpu_count()} cores", flush=True)
    if args.ids:
        ours, stock = start_hub(args.ids), start_deltaproxy(args.ids)
        for when, own, theirs in zip(("first start", "restart"), ours, stock, strict=True):
            report(
                f"{when}, {args.ids} ids",
                f"{own:.1f} s; deltaproxy {theirs:.1f} s; {theirs / own:.1f}x",
            )
    if args.hosts:
        at_scale(args.hosts, args.jobs)


def report(what, figure):
    print(f"{what:<38} {figure}", flush=True)


def start_up(estate, name, count, **options):
    """Seconds from starting salt-proxy until the parent and `count` ids have answered a ping."""
    with estate.events("salt/minion/*/start") as events:
        began = time.monotonic()
        estate.start_minion(name, proxy=True, wait=False, **options)
        events.take(1, lambda event: event["id"] == name, seconds=900)
    eventually(lambda: sum(estate.call("*", "test.ping").values()) == count + 1, seconds=600)
    return time.monotonic() - began


def twice(estate, name, count, **options):
    first = start_up(estate, name, count, **options)
    estate.stop(name)
    return first, start_up(estate, name, count, **options)


@contextlib.contextmanager
def master(**options):
    with HubEstate(worker_threads=5, fileserver_list_cache_time=20, **options) as estate:
        estate.start_master()
        # Until all its workers are up, the master would be timed too.
        estate.run("salt-run", "manage.up")
        # And so would the start of the client that pings.
        estate.call("*", "test.ping")
        yield estate


def give_login(estate, vcenter):
    proxy = {"proxy": {"proxytype": "vsphere", **vcenter.login}}
    top = {"base": {"vc1": ["vc1"], "vc1.*": ["site"]}}
    files = {"top.sls": json.dumps(top), "vc1.sls": json.dumps(proxy), "site.sls": "ntp: [a, b]"}
    write_tree(estate.pillar, files)


def start_hub(count):
    # The datacenter and the cluster are ids too.
    with Simulator(hosts=count - 2, vms=0) as vcenter, master() as estate:
        give_login(estate, vcenter)
        return twice(estate, "vc1", count)


def start_deltaproxy(count):
    ids = [f"dummy{number}" for number in range(count)]
    # Without Saltern's modules, which it would sync for every id.
    with master(file_roots={"base": []}) as estate:
        write_tree(
            estate.pillar,
            {
                "top.sls": json.dumps({"base": {"delta": ["delta"], "dummy*": ["dummy"]}}),
                "delta.sls": json.dumps({"proxy": {"proxytype": "deltaproxy", "ids": ids}}),
                "dummy.sls": json.dumps({"proxy": {"proxytype": "dummy"}}),
            },
        )
        return twice(estate, "delta", count, metaproxy="deltaproxy")


class Memory(threading.Thread):
    """The peak of all the proxy's processes together: proportional and resident set sizes."""

    def __init__(self, pid):
        super().__init__(daemon=True)
        self.root, self.peak, self.stopped = psutil.Process(pid), (0, 0), threading.Event()

    def now(self):
        pss = rss = 0
        for process in (self.root, *self.root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                sizes = process.memory_full_info()
                pss, rss = pss + sizes.pss, rss + sizes.rss
        return pss / MEGABYTE, rss / MEGABYTE

    def run(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            while not self.stopped.wait(1):
                self.peak = tuple(map(max, self.peak, self.now()))


def timed_cli(estate, what, *arguments):
    """Run `salt` on all hosts with its default timeout."""
    began = time.monotonic()
    # Not --static, with which 3008 gives up after 15 s even on a job that still runs.
    output = ["--out=json", "--out-indent=-1"]
    done = estate.run("salt", *output, "-G", "platform:esxi", *arguments)
    seconds = time.monotonic() - began
    arrived = sum("did not return" not in line for line in done.stdout.splitlines())
    report(what, f"{seconds:.1f} s; {arrived} returns; exit code {done.returncode}")


def at_scale(hosts, jobs):
    with Simulator(hosts=hosts, vms=0) as vcenter, master() as estate:
        give_login(estate, vcenter)
        write_tree(estate.states, {"top.sls": json.dumps(TOP), "three.sls": THREE_STATES})
        began = time.monotonic()
        report(f"start, {hosts} hosts: all answer", f"{start_up(estate, 'vc1', hosts + 2):.1f} s")
        memory = Memory(estate.daemons["vc1"].pid)
        memory.start()
        eventually(lambda: not estate.status("vc1")["pillars_pending"], seconds=600, pause=1)
        report("  all pillars compiled", f"{time.monotonic() - began:.1f} s")
        timed_cli(estate, "test.ping", "test.ping")
        vcenter.calls()
        timed_cli(estate, "vmware_esxi.list_services", "vmware_esxi.list_services")
        report("  SOAP calls", sum(vcenter.calls().values()))
        timed_cli(estate, "highstate, 3 states, fresh pillar", "state.apply")
        vcenter.calls()
        timed_cli(estate, "vmware_esxi.service_restart", "vmware_esxi.service_restart", "ntpd")
        report("  SOAP calls", sum(vcenter.calls().values()))
        with estate.events("minion/refresh/*") as events:
            began = time.monotonic()
            estate.call("vc1", "saltutil.refresh_identities")
            seconds = time.monotonic() - began
            report("unchanged refresh", f"{seconds:.1f} s; {events.count(3)} pillars compiled")
        report("peak memory, all processes", "{:.0f} MB PSS; {:.0f} MB RSS".format(*memory.peak))
        memory.stopped.set()
        hub = psutil.Process(estate.status("vc1")["pid"])
        sizes = []
        for number in range(jobs + 1):
            if number % max(jobs // 5, 1) == 0:
                sizes.append(f"{hub.memory_info().rss / MEGABYTE:.1f}")
            assert estate.call(f"vc1.esxi.*h{number % hosts}", "test.ping")
        report(f"hub's RSS over {jobs} jobs", f"{', '.join(sizes)} MB")


if __name__ == "__main__":
    main()
