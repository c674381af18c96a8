"""A running estate goes from the last release to these files by a push, and back by a revert.

The tests are the steps of one story, and run in order.
"""

import json
import re

import pytest

from support import eventually, write_tree
from support.manual import examples
from support.repository import commit_all, git, released, snapshot
from support.sandbox import UNMASK, Sandbox

RELEASE = "50c98e5d989a1a729c146e7b712c7e080f05c11e"
HOSTS = ["vc1.esxi.dc0_c0_h0", "vc1.esxi.dc0_c0_h1"]
SITE = {"domain": "example.org", "mail": "admin@example.org"}
OWN = {"pillar/site/salt.sls": "whose: base"}
BROKEN = {"pillar/site/salt.sls": "whose: {{ no_such_name }}"}


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    site = released(folder / "site", RELEASE)
    write_tree(site, OWN)
    commit_all(site)
    with Sandbox(folder, "--vsphere", "2", checkout=site) as sandbox:
        sandbox.author.push("staging", {"pillar/site/salt.sls": "whose: staging"})
        git(sandbox.author.folder, "config", "user.name", "Test")
        git(sandbox.author.folder, "config", "user.email", "test@example.org")
        git(sandbox.author.folder, "remote", "add", "upstream", next_release(folder))
        sandbox.first_keys = keys(sandbox)
        yield sandbox


def next_release(folder):
    """Saltern's repository, with the files under test as one commit on top of the release."""
    upstream = released(folder / "upstream", RELEASE)
    git(upstream, "fetch", "-q", snapshot(folder / "files"), "main")
    git(upstream, "read-tree", "FETCH_HEAD")
    git(upstream, "commit", "-q", "-m", "The next release")
    return upstream


def keys(estate):
    """Each accepted key, and which file holds it: one that was removed and restored differs."""
    accepted = (estate.root / "etc/pki/master/minions").iterdir()
    return {path.name: (path.read_text(), path.stat().st_mtime_ns) for path in accepted}


def ask(estate, target, *call):
    done = estate.run("salt", "--timeout=120", "--out=json", "--out-indent=-1", target, *call)
    lines = (json.loads(line) for line in done.stdout.splitlines() if line.startswith("{"))
    return {minion: answer for line in lines for minion, answer in line.items()}


def library(folder):
    files = (folder / "saltern").rglob("*.py")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def synced_library(extmods):
    """It arrives file by file, or as one file that names the folder in which it is unpacked."""
    packed = re.search(
        r"^_load\('(\w+)'", (extmods / "utils/saltern/__init__.py").read_text(), re.M
    )
    return library(extmods / "saltern_library" / packed[1] if packed else extmods / "utils")


def assert_whole(estate):
    """Deploy what was pushed, run a highstate everywhere, and find nothing amiss."""
    report = estate.runner("saltern.refresh")
    assert report["result"] and "refused" not in report, report
    # A master whose code has changed restarts, and its minions find it again.
    eventually(lambda: ask(estate, "vc1", "test.ping") == {"vc1": True}, 300)
    runs = ask(estate, "*", "state.apply")
    assert runs.keys() == estate.first_keys.keys()
    for minion, run in runs.items():
        assert isinstance(run, dict) and all(state["result"] for state in run.values()), minion

    # The hub restarts on the code that it has just synced.
    served = library(estate.envs / "base/_utils")
    synced = [estate.root / "cache" / daemon / "extmods" for daemon in ("minion", "proxy")]
    eventually(lambda: all(synced_library(folder) == served for folder in synced))
    eventually(lambda: ask(estate, "vc1.esxi.*", "test.ping") == dict.fromkeys(HOSTS, True), 300)
    status = estate.runner("saltern.status")
    assert (status["problems"], sorted(status["environments"])) == ([], ["base", "staging"])
    for env in "base", "staging":
        pillar = estate.salt("pillar.items", f"pillarenv={env}", *UNMASK)
        assert (pillar.get("_errors"), pillar["whose"], pillar["site"]) == (None, env, SITE)
    assert keys(estate) == estate.first_keys


def assert_gate_refuses(estate, start):
    """Push a commit that also breaks pillar, see it refused, and take it back."""
    folder, served = estate.author.folder, (estate.envs / "base").readlink()
    before = git(folder, "rev-parse", "origin/main")
    estate.author.push("main", BROKEN, start=start)
    reason = estate.runner("saltern.refresh")["refused"]["base"]
    assert re.search(r"break the pillar of 1 minion.*salt\.sls:1: .*no_such_name", reason), reason
    assert (estate.envs / "base").readlink() == served
    git(folder, "push", "-qf", "origin", f"{before}:main")


def test_the_release_serves_its_estate(estate):
    assert set(HOSTS) < estate.first_keys.keys()
    assert_whole(estate)


def test_the_old_gate_refuses_an_upgrade_that_breaks_pillar(estate):
    folder = estate.author.folder
    git(folder, "switch", "-q", "main")
    try_it, _ = examples("docs/install.md", "Take a later release into a clone")
    estate.script(try_it, folder)
    assert_gate_refuses(estate, "upgrade")


def test_a_push_upgrades_it(estate):
    _, merge = examples("docs/install.md", "Take a later release into a clone")
    estate.script(merge, estate.author.folder)
    assert_whole(estate)
    runs = ask(estate, "vc1*", "state.apply")
    commits = {state["__commit__"] for run in runs.values() for state in run.values()}
    assert set(HOSTS) < runs.keys()
    assert commits == {(estate.envs / "base").resolve().name}


def test_the_new_gate_refuses_a_revert_that_breaks_pillar(estate):
    git(estate.author.folder, "revert", "--no-edit", "--mainline=1", "main")
    assert_gate_refuses(estate, "main")


def test_a_revert_takes_it_back(estate):
    git(estate.author.folder, "push", "-q", "origin", "main")
    assert_whole(estate)
    assert library(estate.envs / "base/_utils") == library(estate.checkout / "_utils")
