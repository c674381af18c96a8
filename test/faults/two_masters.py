"""A minion and a proxy with its identities, all on two masters, of which one stops."""

import shutil
from collections import Counter

from support import eventually
from support.identities import HubEstate
from support.simulator import Simulator

JOBS = 10


def run(hosts):
    counts = Counter()
    with Simulator(hosts=hosts) as vcenter, HubEstate() as first, HubEstate() as second:
        first.start_master()
        # Salt's masters for one minion share a key pair.
        second.pki.mkdir(parents=True)
        for name in ("master.pem", "master.pub"):
            shutil.copy(first.pki / name, second.pki)
        second.start_master()
        both = {"master": [f"127.0.0.1:{one.port}" for one in (first, second)]}
        both["publish_port"] = 4506  # The default, with which each master tells its own.
        first.start_minion("web1", **both, recon_default=200, recon_max=500)
        proxy = {"proxytype": "vsphere", **vcenter.login}
        first.start_hub("vc1", proxy=True, options={**both, "proxy": proxy})
        eventually(lambda: second.status_if_up("vc1") and second.answers("web1"))
        minions = first.accepted()
        assert len(minions) == hosts + 4

        def ask(master):
            for _ in range(JOBS):
                returned = master.call("*", "test.echo", "x", timeout=60)
                counts["returns"] += len(returned)
                counts["returns lost"] += len(minions - returned.keys())
            counts["keys lost or wrongly removed"] += len(minions - master.accepted())

        ask(first)
        first.stop("master")
        counts["faults"] += 1
        ask(second)
        first.start_master()
        eventually(lambda: first.status_if_up("vc1") and first.answers("web1"), 300)
        ask(first)
        ask(second)
    print("two masters, one stopped and started again: done", flush=True)
    return counts
