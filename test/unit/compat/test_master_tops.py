"""Top data is that of the minion whose key asked, whichever id it writes into its options."""

import json
import subprocess
import sys

import pytest

from saltern.pillar.reclass.master import FAILED
from support import REPO, write_tree
from support.changed_salt import changed_salt

ASK = """
import json, pathlib, sys
import salt.daemons.masterapi, salt.loader
from support.pillar import master_options
root = pathlib.Path(sys.argv[1])
opts = master_options(root, master_tops={"reclass": {"inventory_base_uri": str(root)}})
# Without the event bus and the file server, which a request for top data does not use.
worker = object.__new__(salt.daemons.masterapi.RemoteFuncs)
worker.opts, worker.tops = opts, salt.loader.tops(opts)
request = {"id": "web1", "opts": {"id": "db1"}}
print(json.dumps(worker._master_tops(request, skip_verify=True)))
"""


def ask(folder, changes):
    tree = {f"nodes/{name}.yml": f"applications: [for_{name}]" for name in ("web1", "db1")}
    site = write_tree(folder / "site", tree | {"classes/c.yml": ""})
    env = changed_salt(folder, {"daemons/masterapi.py": changes})
    env["PYTHONPATH"] += f":{REPO}/_utils:{REPO}/test"
    done = subprocess.run(
        [sys.executable, "-c", ASK, site], env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_a_minion_cannot_ask_for_anothers_states(tmp_path):
    assert ask(tmp_path, {})[0] == {"base": ["for_web1"]}


@pytest.mark.one_salt
def test_a_salt_that_hides_the_request_gets_no_states(tmp_path):
    top, log = ask(tmp_path, {"load": "request"})
    assert top == {"base": [FAILED]}
    assert "the probe 'master_tops request' fails" in log
