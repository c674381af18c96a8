"""A master deploys, and says what is wrong, on a Salt that has changed under it."""

import json
import subprocess
import sys

import pytest
import salt.version

from support import REPO, deploy, write_tree
from support.changed_salt import changed_salt

deployed_once, deployment = deploy.deployed_once, deploy.deployment

# Through Salt's loader, as salt-run does.
CALLS = """
import json, sys
import salt.config, salt.fileserver, salt.loader
opts = salt.config.master_config(sys.argv[1])
for name in sys.argv[2:]:
    sys.modules[name] = None
runners = salt.loader.runner(opts, utils=salt.loader.utils(opts))
files = salt.fileserver.Fileserver(opts)
answers = {"before": files.file_list({"saltenv": "base"}), "gated": runners["saltern.refresh"]()}
answers["forced"] = runners["saltern.refresh"](force=True)
answers["after"] = files.file_list({"saltenv": "base"})
json.dump(answers | runners["saltern.status"](), sys.stdout)
"""


def run(deployment, environment=None, unimportable=()):
    deployment.configure(
        module_dirs=[str(REPO)], utils_dirs=[str(REPO / "_utils")], **{"saltern.gate": True}
    )
    write_tree(deployment.root / "etc/salt/pki/master/minions", {"web1": "a key"})
    commit = deployment.author.push("main", {"pillar/a.sls": "a: 1", "states/new.sls": ""})
    command = [sys.executable, "-c", CALLS, deployment.opts["conf_file"], *unimportable]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    answers = json.loads(done.stdout)
    assert answers["forced"]["result"], answers["forced"]
    assert answers["environments"]["base"]["commit"] == commit
    assert not answers["healthy"]
    return answers | {"problems": "\n".join(answers["problems"])}


def test_changed_caches_and_an_unsupported_release(deployment, tmp_path):
    moved = {'"file_lists"': '"listings"'}
    modern = salt.version.__version_info__[0] >= 3008
    bank = {'"grains"': '"facts"'} if modern else {'"data"': '"facts"'}
    changes = {
        "fileserver/roots.py": moved,
        "fileserver/__init__.py": moved,
        "utils/minions.py": bank,
        "version.py": {"__saltstack_version__.info": "(3009, 0)" if modern else "(3005, 0)"},
    }
    answers = run(deployment, changed_salt(tmp_path / "changed", changes))
    assert "the probe 'minion cache' fails" in answers["gated"]["refused"]["base"]
    assert set(answers["after"]) - set(answers["before"]) == {"new.sls"}
    for name in "minion cache", "file list cache", "supported release":
        assert f"the probe {name!r} fails" in answers["problems"]


@pytest.mark.one_salt
@pytest.mark.parametrize(
    ("modules", "problem"),
    [
        (["compat"], "Salt cannot be probed"),
        (["compat.minions", "compat.master.file_lists"], "compat.master.file_lists does not load"),
        (["review", "pillar", "identities"], "the identities cannot be counted"),
    ],
)
def test_parts_that_do_not_import(deployment, modules, problem):
    answers = run(deployment, unimportable=[f"saltern.{name}" for name in modules])
    assert "the deploy gate cannot run" in answers["gated"]["refused"]["base"]
    assert problem in answers["problems"]
