"""A minion and a proxy with its identities, all on two masters, of which one stops."""

from collections import Counter

from support import eventually
from support.identities import HubEstate
from support.simulator import Simulator

JOBS = 10


def run(hosts):
    counts = Counter()
    with Simulator(hosts=hosts) as vcenter, HubEstate() as first, HubEstate() as second:
        first.start_master()
        second.share_key(first)
        second.start_master()
        # A minion tells its masters apart by name, without the port. Given one name twice, it sends
        # each return to both, and waits for the one that is down.
        both = {"master": [f"127.0.0.1:{first.port}", f"localhost:{second.port}"]}
        both["publish_port"] = 4506  # The default, with which each master tells its own.
        first.start_minion("web1", **both)
        proxy = {"proxytype": "vsphere", **vcenter.login}
        first.start_hub("vc1", proxy=True, options={**both, "proxy": proxy})
        eventually(lambda: second.status_if_up("vc1") and second.answers("web1"))
        minions = first.accepted()
        assert len(minions) == hosts + 4

        def ask(master, when):
            for number in range(JOBS):
                returned = master.call("*", "test.echo", "x", timeout=60)
                counts["returns"] += len(returned)
                for minion in sorted(minions - returned.keys()):
                    counts["returns lost"] += 1
                    print(f"{when}: job {number + 1} has no return from {minion}", flush=True)
                    print(first.log(minion.partition(".")[0])[-3000:], master.log("master")[-3000:])
            counts["keys lost or wrongly removed"] += len(minions - master.accepted())

        ask(first, "with both up")
        first.stop("master")
        counts["faults"] += 1
        ask(second, "with the first down")
        first.start_master()
        eventually(lambda: first.status_if_up("vc1") and first.answers("web1"), 300)
        ask(first, "with the first back")
        ask(second, "on the second, afterwards")
    print("two masters, one stopped and started again: done", flush=True)
    return counts
