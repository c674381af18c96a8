"""salt-ssh runs a branch's states on that branch's pillar, and on nothing of base's."""

import json
import subprocess

from support import deploy
from support.estate import BIN
from support.ssh import roster_on_loopback

deployed_once, deployment = deploy.deployed_once, deploy.deployment

SAYS = """
    # platforms: [any]
    says:
      test.succeed_without_changes:
        - comment: {{ saltenv }} {{ pillar.get('v') }} {{ salt['pillar.get']('old', 'gone') }}
"""


def test_saltenv_selects_the_pillar(deployment, tmp_path):
    top = "# platforms: [any]\n{{ saltenv }}: {'*': [says]}"
    files = {"states/says.sls": SAYS, "states/top.sls": top}
    deployment.author.push("main", files | {"pillar/site/common.sls": "v: one\nold: kept"})
    deployment.author.push("dev", {"pillar/site/common.sls": "v: two"})
    deployment.refresh()
    deployment.as_bootstrapped()
    with roster_on_loopback(tmp_path) as flags:
        for arguments, answer in (
            (["says", "saltenv=dev"], "dev two gone"),
            (["saltenv=dev"], "dev two gone"),
            (["says"], "base one kept"),
        ):
            command = [BIN / "salt-ssh", "-c", deployment.root, *flags, "--out=json", "target"]
            done = subprocess.run(
                [*command, "state.apply", *arguments], capture_output=True, text=True, timeout=100
            )
            assert done.returncode == 0, done.stdout + done.stderr
            (state,) = json.loads(done.stdout)["target"].values()
            assert state["comment"] == answer
