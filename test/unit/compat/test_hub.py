"""The hub's probes notice a Salt that has changed. test_identities.py has such a proxy."""

import json
import subprocess
import sys

from support import REPO
from support.changed_salt import changed_salt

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
