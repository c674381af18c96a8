"""Recording highstates on a real master, and `saltern.report` on a large fleet.

The returns are put on the master's bus as its workers put them there. The peer is Salt's job
cache: storing the same returns, and `jobs.lookup_jid` on them. The report is timed as a user runs
it, on a fleet of which half still runs the commit before.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import salt.loader
import salt.utils.event
import salt.version

from saltern.compat import minions
from saltern.fleet import records, returns
from support import PEERS, eventually, write_tree
from support.estate import BIN
from support.highstates import job, redis, state
from support.served_estate import ServedEstate

SITE = {
    "states/top.sls": "{{ saltenv | json }}: {'*': [ntp], 'G@cluster:c0': [web]}",
    "states/ntp.sls": "ntp: {test.nop: [name: {{ grains.cluster }}]}",
    "states/web.sls": "web: test.nop",
}
GRAINS = {f"grain{number}": f"a value of the usual length {number}" for number in range(100)}


def highstate(commit, failing):
    result = {}
    for number in range(300):
        result |= state(f"state{number}", f"formula{number // 12}", number >= failing, commit)
    return result


def enrol(opts, count):
    ids = [f"host{number:05}.example.net" for number in range(count)]
    write_tree(Path(opts["pki_dir"]), {f"minions/{minion}": "key" for minion in ids})
    grains = {minion: {**GRAINS, "cluster": f"c{at % 50}"} for at, minion in enumerate(ids)}
    minions.store_grains(opts, grains)
    return ids


def recording(estate, ids, rate):
    opts, results = estate.deployment.opts, [highstate(estate.first, n) for n in (20, *[0] * 9)]
    kept, master = records.Records(opts), psutil.Process(estate.daemons["master"].pid)

    def send(at, minion, jid):
        load = job(results[at % 10], minion=minion, jid=jid)
        bus.fire_event(load, f"salt/job/{jid}/ret/{minion}")

    def is_recorded(minion, jid):
        return (record := kept.get(minion)) and record.run.jid == jid

    def cpu():
        return {process: sum(process.cpu_times()[:2]) for process in [master, *master.children()]}

    with salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=False) as bus:
        eventually(lambda: send(0, ids[0], "1") or is_recorded(ids[0], "1"))
        # A new master refreshes its minions' pillar.
        time.sleep(20)
        began, before = time.monotonic(), cpu()
        for at, minion in enumerate(ids):
            time.sleep(max(0, began + at / rate - time.monotonic()))
            send(at, minion, "2")
        sent = time.monotonic()
        eventually(lambda: is_recorded(ids[-1], "2"), pause=0.005)
    lag, after = time.monotonic() - sent, cpu()
    used = {p: (after[p] - before[p]) / len(ids) * 1000 for p in before.keys() & after.keys()}
    ours = sum(ms for p, ms in used.items() if "saltern_master" in " ".join(p.cmdline()))
    assert all(is_recorded(minion, "2") for minion in ids)
    print(
        f"{len(ids):,} returns of 300 states at {len(ids) / (sent - began):.0f} a second: all "
        f"recorded, the last after {lag:.2f} s; {ours:.1f} ms of CPU for each in our "
        f"engine, and {sum(used.values()) - ours:.1f} ms in the bus and its other listeners"
    )


def job_cache(estate, ids):
    cache = salt.loader.returners(estate.deployment.opts, {})
    jid, result = cache["local_cache.prep_jid"](), highstate(estate.first, 0)
    cache["local_cache.save_load"](jid, {"fun": "state.apply", "jid": jid})
    began = time.process_time()
    for minion in ids:
        cache["local_cache.returner"](job(result, minion=minion, jid=jid))
    each = (time.process_time() - began) / len(ids) * 1000
    print(f"Salt's job cache: {each:.1f} ms of CPU to store each")
    timed(estate, f"jobs.lookup_jid of {len(ids):,}", "jobs.lookup_jid", jid, "--out=json")


def timed(estate, title, *words):
    """Memory is the peak of the largest process."""
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        command = [BIN / "salt-run", "-c", estate.root / "master", *words]
        usage = os.wait4(subprocess.Popen([*command, "-lquiet"], stdout=output).pid, 0)[2]
        seconds, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
        print(f"  {title:44}{seconds:6.1f} s {cpu:6.1f} s CPU {usage.ru_maxrss / 1024:6.0f} MB")
        output.seek(0)
        return output.read()


def reporting(estate, ids, failing):
    new = estate.deployment.author.push("main", {"states/web.sls": "other: test.nop"})
    assert estate.deployment.refresh()["result"]
    kept = records.Records(estate.deployment.opts)
    shapes = [(estate.first, 0), (new, 0), (new, 20)]
    old, good, bad = (returns.highstate(job(highstate(*shape))) for shape in shapes)
    for at, minion in enumerate(ids):
        kept.add(minion, bad if (99 - at) % 100 < failing else good if at % 2 else old)
    print(f"A report on {len(ids):,} minions, of which {failing}% have 20 failing states")
    timed(estate, "salt-run doing nothing", "test.arg")
    timed(estate, "the first, right after a push", "saltern.report")
    timed(estate, "text", "saltern.report")
    found = json.loads(timed(estate, "JSON", "saltern.report", "--out=json"))
    behind = sum(at % 50 == 0 and (99 - at) % 100 >= failing for at in range(len(ids)))
    assert (len(found["minions"]), found["counts"]["behind"]) == (len(ids), behind)
    timed(estate, "by a grain", "saltern.report", "by=cluster")
    paths = (f"{name}={estate.root / name}" for name in ("html", "csv", "prometheus"))
    timed(estate, "the page, CSV and metrics together", "saltern.report", *paths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minions", type=int, default=10_000)
    parser.add_argument("--returns", type=int, default=4000)
    parser.add_argument("--rate", type=int, default=200, help="returns a second")
    parser.add_argument("--failing", type=int, default=10, help="the percentage of the fleet")
    parser.add_argument("--redis", action="store_true")
    args = parser.parse_args()
    print(f"Salt {salt.version.__version__}, {os.cpu_count()} cores")
    sys.path.append(str(PEERS / "fleet"))
    os.environ["PYTHONPATH"] = str(PEERS / "fleet")
    cache = redis() if args.redis else contextlib.nullcontext({})
    with cache as options, ServedEstate(SITE, **options) as estate:
        ids = enrol(estate.deployment.opts, args.minions)
        estate.start_master()
        if args.returns:
            recording(estate, ids[: args.returns], args.rate)
            job_cache(estate, ids[:1000])
        reporting(estate, ids, args.failing)


if __name__ == "__main__":
    main()
