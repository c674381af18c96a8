"""A minion and a proxy with its identities, all on two masters, of which one is killed."""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from faults.injections import SECRET
from faults.load import keeping_logs
from support import eventually, write_tree
from support.identities import HubEstate
from support.sandbox import UNMASK
from support.simulator import Simulator

PILLAR = {"first": 1, "password": SECRET}
RETURN_SECONDS = 60


def run(hosts, seed, rounds):
    rng, counts = random.Random(seed), Counter()
    with (
        Simulator(hosts=hosts) as vcenter,
        HubEstate() as first,
        HubEstate() as second,
        keeping_logs("first-master", first.root, "*/console"),
        keeping_logs("second-master", second.root, "*/console"),
    ):
        minions = start(first, second, vcenter)
        assert len(minions) == hosts + 4
        for number in range(rounds):
            doomed, survivor = rng.sample([first, second], 2)
            with ThreadPoolExecutor() as pool:
                done = threading.Event()
                steady = pool.submit(ask, survivor, minions, done.is_set)
                try:
                    counts.update(kill_and_restart(doomed, minions, rng))
                finally:
                    done.set()
                counts.update(steady.result())
            print(f"{number + 1}: one of two masters killed and started again", flush=True)
        logs = [first.log(name) for name in ("master", "web1", "vc1")] + [second.log("master")]
        secrets = SECRET, vcenter.login["password"]
        counts["secrets in logs"] += sum(secret in log for log in logs for secret in secrets)
    return counts


def start(first, second, vcenter):
    files = {f"{key}.sls": json.dumps({key: value}) for key, value in PILLAR.items()}
    for master in (first, second):
        write_tree(master.pillar, files | {"top.sls": f"base: {{'*': {list(PILLAR)}}}"})
    first.start_master()
    second.share_key(first)
    second.start_master()
    # A minion tells its masters apart by name, without the port. Given one name twice, it drops
    # both connections when one master goes, and with them any return that is on its way.
    both = {"master": [f"127.0.0.1:{first.port}", f"localhost:{second.port}"]}
    both["publish_port"] = 4506  # The default, with which each master tells its own.
    first.start_minion("web1", **both)
    proxy = {"proxytype": "vsphere", **vcenter.login}
    # The hub must answer a restarted master without waiting for its old requests to time out.
    options = {**both, "proxy": proxy, "request_channel_timeout": 900}
    first.start_hub("vc1", proxy=True, options=options)
    eventually(lambda: serves(second))
    return first.accepted()


def serves(master):
    return master.status_if_up("vc1") and master.answers("web1")


def kill_and_restart(master, minions, rng):
    """The kill cuts off one job of the master's own, which is not counted."""
    counts = ask(master, minions, after(5))
    master.publish("*", "pillar.items")
    time.sleep(rng.uniform(0, 1))
    master.stop("master")
    time.sleep(rng.uniform(10, 40))
    master.start_master()
    started = time.monotonic()
    eventually(lambda: serves(master), 300)
    print(f"All answer the restarted master after {time.monotonic() - started:.0f} s", flush=True)
    counts.update(ask(master, minions, after(5)), faults=1)
    return counts


def after(seconds):
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


def ask(master, minions, is_over):
    """Have everyone fetch a fresh pillar, again and again."""
    counts = Counter()
    while not is_over():
        pillars = master.call("*", "pillar.items", *UNMASK, timeout=RETURN_SECONDS)
        counts["returns with two masters"] += len(pillars)
        for minion in sorted(minions - pillars.keys()):
            counts["returns lost"] += 1
            print(f"{time.strftime('%T')}: no return from {minion}", flush=True)
        for pillar in pillars.values():
            is_whole = isinstance(pillar, dict) and PILLAR.items() <= pillar.items()
            counts["partial pillars without _errors"] += not is_whole
        counts["keys lost or wrongly removed"] += len(minions - master.accepted())
        time.sleep(0.5)
    return counts
