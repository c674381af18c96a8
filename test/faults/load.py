"""Steady pillar compiles and jobs, and what is counted about them."""

import contextlib
import itertools
import json
import multiprocessing
import shutil
import time
from pathlib import Path

import salt.client
import salt.config
import salt.pillar
import salt.utils.jid

from faults.injections import LAYERED, ORDINARY
from support import REPO

# A job that was published this long before a kill may still have been on its way.
IN_FLIGHT_SECONDS = 10
LOGS = REPO / ".build/logs/faults"


@contextlib.contextmanager
def keeping_logs(name, root, pattern):
    """Copy the daemons' logs when the block ends, since their folder is temporary."""
    try:
        yield
    finally:
        for log in root.glob(pattern):
            copy = LOGS / name / log.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(log, copy)


class Load:
    """Two processes that write what they see into a queue, so that a full disk spares them."""

    def __init__(self, sandbox, counts):
        self.sandbox, self.counts, self.excused = sandbox, counts, []
        self.keys = sandbox.root / "etc/pki/master/minions"
        self.minions = {path.name for path in self.keys.iterdir()}
        context = multiprocessing.get_context("fork")
        self.stop, self.seen = context.Event(), context.Queue()
        self.workers = [context.Process(target=self.repeat, args=[work]) for work in WORK]

    def __enter__(self):
        for worker in self.workers:
            worker.start()
        return self

    def __exit__(self, *_):
        self.stop.set()
        ended = 0
        while ended < len(self.workers):
            kind, *facts = self.seen.get(timeout=300)
            ended += kind == "end"
            if kind != "end":
                getattr(self, f"count_{kind}")(*facts)

    @contextlib.contextmanager
    def excusing(self, interrupts_jobs):
        began = time.time()
        yield
        if interrupts_jobs:
            self.excused.append((began - IN_FLIGHT_SECONDS, time.time()))

    def repeat(self, work):
        for observation in work(self):
            self.seen.put(observation)
            if self.stop.is_set():
                break
        self.seen.put(["end"])

    def count_pillar(self, pillar):
        counts = self.counts
        if pillar is None or "_errors" in pillar:
            counts["compiles that failed, and said so"] += 1
            return
        counts["compiles"] += 1
        layered = {pillar.get(key) for key in LAYERED}
        everything = layered | {pillar.get(key) for key in ORDINARY}
        counts["partial pillars without _errors"] += None in everything
        counts["compiles that mixed two commits in layered pillar"] += len(layered) > 1
        counts["compiles whose ordinary pillar spanned a switch"] += len(everything) > 1

    def count_job(self, jid, when, keys):
        self.counts["keys lost or wrongly removed"] += len(self.minions - keys)
        if jid is None:
            return
        returned = {path.parent.name for path in self.returns(jid)}
        is_excused = any(start <= when <= end for start, end in self.excused)
        self.counts["returns"] += len(returned)
        name = (
            "returns cut off by a kill, a restart or a full disk" if is_excused else "returns lost"
        )
        self.counts[name] += len(self.minions - returned)
        if not is_excused and self.minions - returned:
            print(f"No return of job {jid} from {sorted(self.minions - returned)}", flush=True)

    def returns(self, jid):
        jobs = str(self.sandbox.root / "cache/master/jobs")
        return Path(salt.utils.jid.jid_dir(jid, jobs, "sha256")).glob("*/return.p")


def compile_pillars(load):
    """As the minion: ask the master for pillar, from base and from a branch that comes and goes."""
    opts = salt.config.minion_config(str(load.sandbox.root / "etc/minion"))
    opts.update(
        master_uri=f"tcp://127.0.0.1:{opts['master_port']}",
        request_channel_timeout=5,
        request_channel_tries=1,
        auth_timeout=3,
    )
    for env in itertools.cycle([None, "dev"]):
        try:
            remote = salt.pillar.get_pillar(opts, {"kernel": "Linux"}, "salt", pillarenv=env)
            pillar = json.loads(json.dumps(unmasked(remote.compile_pillar())))
        except (Exception, SystemExit):
            pillar = None
        time.sleep(0.5)
        yield "pillar", pillar


def unmasked(pillar):
    return dict(dict.items(pillar))


def publish_jobs(load):
    config = str(load.sandbox.root / "etc/master")
    while True:
        when, jid = time.time(), None
        with contextlib.suppress(Exception), salt.client.get_local_client(config) as client:
            jid = client.pub("*", "test.echo", ["x"], timeout=3).get("jid")
        time.sleep(3)
        keys = {path.name for path in load.keys.iterdir()}
        yield "job", jid if jid not in ("0", "") else None, when, keys


WORK = (compile_pillars, publish_jobs)
