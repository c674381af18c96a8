"""The runners on a bootstrapped master, against what its minion really gets."""

import json

import pytest
import salt.config
import salt.utils.event

from support import manual
from support.repository import git
from support.review import saltern
from support.sandbox import UNMASK


@pytest.fixture(scope="module")
def sandbox(shared_sandbox):
    """feature/x is behind base, which has gained a key since."""
    sandbox = shared_sandbox
    sandbox.start_over()
    host_file = manual.examples("docs/review.md", "Try it")[0]
    sandbox.author.push("feature/x", {"pillar/site/salt.sls": host_file})
    common = (sandbox.author.folder / "pillar/site/common.sls").read_text()
    later = f"{common}later: {{{{ grains.saltversion | json }}}}\n"
    sandbox.deploy("main", {"pillar/site/common.sls": later})
    return sandbox


def served(sandbox, *args):
    return sandbox.salt("pillar.items", *args, *UNMASK)


def test_explain_agrees_with_the_minion_and_the_manual(sandbox):
    report = sandbox.runner("saltern.explain", "salt", "later", "unmask=True")
    assert report["value"] == served(sandbox)["later"]
    run_example(sandbox, "explain", code=0)
    assert served(sandbox, "pillarenv=feature/x")["site"]["mail"] == "admin@example.net"


def test_diff_says_what_a_merge_would_change(sandbox):
    run_example(sandbox, "diff", code=1)


def test_check_and_a_wrong_name(sandbox):
    run_example(sandbox, "check", code=0)
    done = sandbox.run("salt-run", "saltern.check", "feature/y")
    assert (done.returncode, "Did you mean 'feature/x'?" in done.stdout) == (2, True)


def test_an_export_lets_a_clone_answer_as_the_master_does(sandbox):
    exported = sandbox.run("salt-run", "saltern.export").stdout
    assert json.loads(exported)["minions"]["salt"]["id"] == "salt"
    clone = sandbox.author.folder
    git(clone, "fetch", "-q")
    (sandbox.root / "minions.json").write_text(exported)
    flags = ["--minions", sandbox.root / "minions.json", "--unmask", "--markdown"]
    here = saltern("diff", "base", "feature/x", *flags, cwd=clone)
    there = sandbox.run(
        "salt-run", "saltern.diff", "base", "feature/x", "unmask=True", "markdown=True"
    )
    assert (here.returncode, here.stdout) == (there.returncode, there.stdout)
    assert "```diff\n+ site:contact" in here.stdout


def test_render_agrees_with_the_minion(sandbox):
    sls = "# platforms: [any]\na: {test.nop: [os: {{ grains.os }}, mail: {{ pillar.site.mail }}]}"
    sandbox.deploy("rendered", {"states/seen.sls": sls})
    report = sandbox.runner("saltern.render", "salt", "seen", "env=rendered", "unmask=True")
    assert report["states"] == sandbox.salt("state.show_low_sls", "seen", "saltenv=rendered")


def test_the_gate_keeps_the_last_good_commit_and_fires_an_event(sandbox):
    opts = sandbox.opts
    with salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=True) as bus:
        sandbox.author.push("main", {"pillar/site/salt.sls": "password: [s3cret"})
        reason = sandbox.runner("saltern.refresh")["refused"]["base"]
        event = bus.get_event(wait=120, tag="saltern/deploy/refused")
    assert event["reason"] == reason
    assert "salt: pillar/site/salt.sls:1: invalid YAML" in reason
    assert "_errors" not in served(sandbox)


def run_example(sandbox, heading, code):
    command, *output = manual.examples("docs/review.md", heading)[0].splitlines(keepends=True)
    done = sandbox.run(*command.removeprefix("$ ").split())
    assert (done.stdout, done.returncode) == ("".join(output), code), done.stderr
