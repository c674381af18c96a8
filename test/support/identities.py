"""An estate with an identity hub in it."""

import contextlib
import functools
import json
import multiprocessing
import shutil
import time
from pathlib import Path

import salt.client
import salt.config
import salt.exceptions
import salt.loader
import salt.utils.args
import salt.utils.event

from saltern.identities.master import trust
from support import eventually, write_tree
from support.estate import Estate

# After a request has timed out, 3006's client can hang as it closes.
PUBLISH = 240
SHELF_MODULES = Path(__file__).with_name("identities_tree")


class HubEstate(Estate):
    """A master that trusts the given parents."""

    def __init__(self, parents=("vc1",), **master_options):
        # Tests write files, and use them at once.
        options = {"fileserver_list_cache_time": 0, **trust.master_options(parents)}
        super().__init__(**options | master_options)
        # Not in this process: 3006's channels need an import hook that the tests take out.
        self._client = self._cleanup.enter_context(multiprocessing.get_context("spawn").Pool(1))

    def share_key(self, other):
        """Before starting: take the key pair of a running master, as a minion's masters must."""
        self.pki.mkdir(parents=True)
        for name in ("master.pem", "master.pub"):
            shutil.copy(other.pki / name, self.pki)

    def start_vsphere(self, login, name="vc1", **settings):
        """Start a vSphere proxy with this `proxy:` block in its config; wait for its identities."""
        self.start_hub(
            name, proxy=True, options={"proxy": {"proxytype": "vsphere", **login, **settings}}
        )

    def start_hub(self, name, *, proxy, options=None):
        """Start a parent. Return when its identities answer."""
        self.configure_minion(name, options or {}, proxy=proxy)
        if not proxy:
            # A minion looks for its engines once, as it starts.
            self.run("salt-call", "saltutil.sync_all", "base", on=name)
        self._start_minion(name, proxy)
        sockets = self.root / name / "var/run"
        eventually(lambda: self._alive(name) and list(sockets.rglob("hub_*.ipc")), 300)
        eventually(lambda: self._sound(name) and self.status_if_up(name), seconds=300)

    def _sound(self, name):
        assert "identity hub met an unexpected error" not in self.log(name), self.log(name)
        return self._alive(name)

    def status(self, name):
        """The hub's status."""
        return self.call(name, "identities.status")[name]

    def status_if_up(self, name):
        """The hub's status, or None while it does not answer."""
        try:
            answer = self.call(name, "identities.status", timeout=5).get(name)
        except salt.exceptions.SaltException:
            return None  # The master is still starting.
        return answer if isinstance(answer, dict) else None

    def call(self, target, function, *args, tgt_type="glob", timeout=240, full=False):
        """Like `salt`, without the second that a new process takes. The silent are left out."""
        answers = self._ask(_call, target, function, args, tgt_type, timeout)
        return answers if full else {name: answer["ret"] for name, answer in answers.items()}

    def publish(self, target, function, *args, tgt_type="glob"):
        """Start a job, and return its id."""
        return self._ask(_publish, target, function, args, tgt_type)

    def _ask(self, work, *args):
        return self._client.apply_async(work, (str(self.root / "master/master"), *args)).get(500)

    def returns(self, jid, count):
        """What the job cache holds of a job, once that many have returned."""
        cache = salt.loader.returners(self._master_opts(), {})

        def enough():
            found = cache["local_cache.get_jid"](jid)
            return len(found) >= count and {one: data["return"] for one, data in found.items()}

        return eventually(enough)

    @contextlib.contextmanager
    def events(self, pattern):
        """Listen to the master's bus for the length of a block."""
        opts = self._master_opts()
        with salt.utils.event.get_master_event(opts, opts["sock_dir"]) as bus:
            yield Events(bus, pattern)

    def _master_opts(self):
        return _client_config(str(self.root / "master/master"))

    def accepted(self):
        return {path.name for path in (self.pki / "minions").iterdir()}

    @property
    def pki(self):
        return self.root / "master/etc/salt/pki/master"


@functools.cache
def _client_config(path):
    return salt.config.client_config(path)


def _publish(config, target, function, args, tgt_type):
    with salt.client.get_local_client(mopts=_client_config(config)) as client:
        arguments = salt.utils.args.parse_input(args)
        return client.cmd_async(target, function, arguments, tgt_type, timeout=PUBLISH)


def _call(config, target, function, args, tgt_type, timeout):
    answers = {}
    with salt.client.get_local_client(mopts=_client_config(config)) as client:
        arguments = salt.utils.args.parse_input(args)
        job = client.run_job(target, function, arguments, tgt_type, timeout=PUBLISH, listen=True)
        waiting, deadline = set(job.get("minions", ())), time.monotonic() + timeout
        while waiting and (left := deadline - time.monotonic()) > 0:
            if event := client.event.get_event(left, f"salt/job/{job['jid']}/ret/"):
                answers[event["id"]] = {"ret": event["return"], "retcode": event["retcode"]}
                waiting.discard(event["id"])
    return answers


class Events:
    def __init__(self, bus, pattern):
        self._bus, self._pattern = bus, pattern

    def take(self, count, wanted=lambda event: True, seconds=120):
        taken = []
        while len(taken) < count:
            event = self._bus.get_event(wait=seconds, tag=self._pattern, match_type="fnmatch")
            assert event, f"Only these events came: {taken}"
            if wanted(event):
                taken.append(event)
        return taken

    def count(self, quiet):
        """How many events come before that many seconds pass without one."""
        events = iter(lambda: self._bus.get_event(quiet, self._pattern, match_type="fnmatch"), None)
        return sum(1 for _ in events)


class Shelf:
    """The inventory of the tests' own provider, whose modules this puts on the file server."""

    def __init__(self, estate, name):
        shutil.copytree(SHELF_MODULES, estate.states, dirs_exist_ok=True)
        self.path = estate.root / f"{name}.json"
        self.settings = {"proxytype": "shelf", "path": str(self.path)}

    def fill(self, boxes):
        write_tree(self.path.parent, {"draft": json.dumps(boxes)})
        (self.path.parent / "draft").replace(self.path)

    def batches(self):
        """The handles of each batch since the last look."""
        log = self.path.with_suffix(".batches")
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]
