"""What the hub needs of Salt. test_identities.py runs a whole proxy on a changed one."""

import json
import subprocess
import sys

from saltern.identities.master import trust
from support import REPO, write_tree
from support.changed_salt import changed_salt
from support.estate import Estate

CHANGES = {
    "hub sign-in": ("channel/client.py", "session_crypticle"),
    "hub confines modules": ("loader/lazy.py", "file_mapping"),
    "hub confines states": ("state.py", "load_modules"),
    "hub stand-ins": ("modules/state.py", "_check_queue"),
    "hub scheduler": ("utils/schedule.py", "_run_job"),
}
# The engine runs in a process of its own, for it imports the library afresh.
START_AND_ASK = """
import json, sys
sys.path.append(sys.argv[1])
from saltern.compat import probes
from saltern.identities import control, engine

failures = probes.failures()
opts = {"id": "host", "master": "127.0.0.1", "master_port": 1, "sock_dir": sys.argv[2]}
engine.RETRY_SECONDS = 0
engine.start(opts, {"proxytype": "folder"})
try:
    control.ask(opts, "identities.status")
except control.NoHub as error:
    print(json.dumps([failures, str(error)]))
"""
# One of the master's workers, in which Python collects garbage at the worst moment: halfway
# through the `invalidate_caches` that ends the load of a pillar's matcher.
WORKER = """
import gc, importlib, os, sys, traceback
import salt.config, salt.master

class Collects:
    def invalidate_caches(self):
        if any(frame.name == "top_matches" for frame in traceback.extract_stack()):
            del sys.path_importer_cache["/collects"]
            importlib.invalidate_caches = plain
            print("collected", gc.collect() > 0)

plain = importlib.invalidate_caches

def invalidate_caches():
    # Python has an entry like the second for its zip file, after any import.
    sys.path_importer_cache.update({"/collects": Collects(), "/python.zip": None})
    plain()

opts = salt.config.master_config(sys.argv[1])
for folder in (opts["sock_dir"], opts["pki_dir"], opts["cachedir"] + "/proc"):
    os.makedirs(folder, exist_ok=True)
worker = salt.master.AESFuncs(opts)
gc.disable()
arguments = {"__kwarg__": True, "ids": [], "remove": [], "grains": {}}
print(worker.minion_runner({"id": "hub", "fun": "identities.sync", "arg": [arguments]}))
importlib.invalidate_caches = invalidate_caches
print("pillar", worker.run_func("_pillar", {"id": "hub.a", "grains": {}, "ver": "2"})[0])
"""


def test_accepting_identities_leaves_nothing_that_breaks_the_next_pillar():
    with Estate(**trust.master_options(["hub"]), minion_data_cache_events=False) as estate:
        write_tree(estate.pillar, {"top.sls": "base: {'*': [own]}", "own.sls": "a: 1"})
        command = [sys.executable, "-c", WORKER, estate.root / "master/master"]
        done = subprocess.run(command, capture_output=True, text=True)
    for expected in ("hub may have no identities", "collected True", "pillar {'a': 1}"):
        assert expected in done.stdout, done.stderr


def test_each_change_is_named_and_the_status_beside_a_minion_says_why_no_hub_runs(tmp_path):
    renames = {file: {name: f"{name}_2"} for file, name in CHANGES.values()}
    done = subprocess.run(
        [sys.executable, "-c", START_AND_ASK, REPO / "_utils", tmp_path],
        env=changed_salt(tmp_path, renames),
        capture_output=True,
        text=True,
    )
    assert done.stdout, done.stderr
    failures, status = json.loads(done.stdout)
    assert [name for name in CHANGES if f"the probe {name!r} fails" not in str(failures)] == []
    assert "the probe 'hub sign-in' fails" in status
