"""A master and a minion, built by this repository's states, serve what is pushed."""

import hashlib
import hmac
import json
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest
import salt.config
import yaml

from support import eventually
from support.estate import free_port
from support.manual import examples
from support.repository import git
from support.sandbox import UNMASK
from support.signing import Keyring

SAYS = """
    # platforms: [any]
    says:
      test.succeed_without_changes:
        - comment: %s {{ pillar.v }}
"""


@pytest.fixture(scope="module")
def sandbox(shared_sandbox):
    shared_sandbox.start_over()
    return shared_sandbox


def fresh_pillar(sandbox, key, *args):
    return sandbox.salt("pillar.items", *UNMASK, *args).get(key)


def changed(run):
    assert all(state["result"] is not False for state in run.values()), run
    return {state["__id__"]: state["changes"] for state in run.values() if state["changes"]}


def master_pillar(**master):
    return {"pillar/salt/master.sls": json.dumps({"salt": {"master": master}})}


def test_up_ends_in_a_highstate_that_changes_nothing(sandbox):
    assert "salt_master_config" in sandbox.up.stdout
    assert re.search(r"Succeeded: \d+\nFailed: +0", sandbox.up.stdout)
    assert sandbox.runner("saltern.status")["problems"] == []
    assert sandbox.salt("grains.get", "platform") == "linux"


@pytest.mark.parametrize("daemon", ["master", "minion"])
def test_no_option_names_a_folder_of_the_machines_own_salt(sandbox, daemon):
    opts = getattr(salt.config, f"{daemon}_config")(str(sandbox.root / "etc" / daemon))
    used = {key: value for key, value in opts.items() if not key.startswith(("syndic_", "ssh_"))}
    assert [key for key, value in used.items() if re.search(r"'/(var|etc)/", repr(value))] == []


@pytest.mark.one_salt
def test_readme_tour(sandbox):
    shown = examples("README.md", "Try it")[1]
    for command, output in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", shown, re.MULTILINE):
        command = command.replace(".sandbox/", '"$SALTERN_SANDBOX"/')
        done = subprocess.run(
            command,
            shell=True,
            cwd=sandbox.checkout,
            env=sandbox.environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        if "saltern.refresh" not in command:  # The schedule may have been quicker.
            assert done.stdout.split() == output.split()


@pytest.mark.one_salt
def test_exec_passes_on_output_and_exit_code(sandbox):
    done = sandbox.run("sh", "-c", "echo out; echo err >&2; exit 7")
    assert (done.stdout, done.stderr, done.returncode) == ("out\n", "err\n", 7)


def test_branch_is_served_and_never_leaks(sandbox):
    master = sandbox.pid("salt-master")
    base = {"states/says.sls": SAYS % "base", "pillar/site/salt.sls": "v: 1"}
    sandbox.author.push("main", base)
    branch = {
        "states/says.sls": SAYS % "branch",
        "states/top.sls": "{{ saltenv }}: {'*': [says]}",
        "pillar/site/salt.sls": "v: 2",
        "pillar/states/secret.sls": "password: hunter2",
        "_modules/branch_only.py": "def hello(): return 1",
    }
    sandbox.author.push("feature/y", branch)
    assert sandbox.runner("saltern.refresh")["result"]

    eventually(lambda: sandbox.salt("match.pillar", "v:1"))
    assert "says" not in sandbox.salt("state.show_top")["base"]
    assert "modules.branch_only" not in sandbox.salt("saltutil.sync_modules", "refresh=False")
    (state,) = sandbox.salt("state.apply", "says").values()
    assert state["comment"] == "base 1"
    (state,) = sandbox.salt("state.apply", "saltenv=feature/y").values()
    assert state["comment"] == "branch 2"
    assert sandbox.pid("salt-master") == master


@pytest.mark.one_salt
def test_the_manuals_first_branch(sandbox):
    git(sandbox.author.folder, "branch", "--force", "feature/z", "origin/main")
    script = examples("docs/branches.md", "Branches")[0].replace("feature/x", "feature/z")
    output = sandbox.script(script.replace("web1", "--timeout=60 salt"), sandbox.author.folder)
    assert re.search(r"Succeeded: \d+\nFailed: +0", output)


@pytest.mark.one_salt
def test_a_secret_for_the_sandbox_is_read_and_a_real_masters_gets_a_stand_in(sandbox):
    own = sandbox.script(
        'echo hunter2 | bin/saltern secret encrypt --to "$SALTERN_SANDBOX/etc/public_keys"',
        sandbox.checkout,
    )
    with Keyring() as real:
        text = f"#!yaml|gpg\nv:\n  own: {own}  real: {json.dumps(real.encrypt('x'))}"
    sandbox.deploy("encrypted", {"pillar/site/salt.sls": text})
    served = fresh_pillar(sandbox, "v", "pillarenv=encrypted")
    assert served["own"] == "hunter2"
    assert re.fullmatch(r"\{encrypted \w{12}\}", served["real"])


def test_minion_downloads_neither_pillar_nor_git(sandbox):
    sandbox.deploy("secrets", {"pillar/states/secret.sls": "password: hunter2"})
    wanted = [
        "salt://top.sls",
        "salt://pillar/top.sls",
        "salt://.git/config",
        "salt://_utils/../../pillar/top.sls",
        "salt://secret.sls?saltenv=secrets/pillar",
        "salt://top.sls?saltenv=../../checkout",
    ]
    served, *refused = sandbox.salt("cp.cache_files", json.dumps(wanted))
    assert served
    assert not any(refused)


def test_deleted_branch_is_an_error_not_an_empty_pillar(sandbox):
    sandbox.deploy("gone")
    sandbox.author.delete("gone")
    changed(sandbox.salt("state.apply", "salt.refresh_repo"))
    assert not (sandbox.envs / "gone").exists()
    assert "gone" in str(fresh_pillar(sandbox, "_errors", "pillarenv=gone"))


def test_refused_base_fails_runner_and_state(sandbox):
    good = git(sandbox.author.folder, "rev-parse", "origin/main")
    sandbox.author.push("main", {"states/leak": Path("../pillar")})
    try:
        done = sandbox.run("salt-run", "salt.refresh_repo")
        assert done.returncode == 1
        assert "states/leak" in done.stdout
        (state,) = sandbox.salt("state.apply", "salt.refresh_repo").values()
        assert state["result"] is False
        assert "states/leak" in state["comment"]
    finally:
        sandbox.author.push("main", start=good)
    assert sandbox.runner("salt.cmd", "test.echo", "still here") == "still here"


def test_config_that_salt_cannot_load_is_refused(sandbox):
    config = sandbox.root / "etc/master.d/master.conf"
    before = config.read_text()
    override = {"salt": {"master": {"config": {"keep_jobs_seconds": "hunter2"}}}}
    run = sandbox.salt("state.apply", "salt.master", f"pillar={json.dumps(override)}")
    (refusal,) = [state for state in run.values() if state["__id__"] == "salt_master_config"]
    assert refusal["result"] is False
    assert "keep_jobs_seconds" in refusal["comment"]
    assert "hunter2" not in json.dumps(run)
    assert config.read_text() == before


def test_new_options_return_first_then_restart_and_both_triggers_work(sandbox):
    port, before = free_port(), (sandbox.pid("salt-master"), sandbox.pid("salt-minion"))
    shown = yaml.safe_load(examples("docs/branches.md", "From a webhook")[0])["salt"]["master"]
    plain_http = {"ssl_cert": None, "ssl_key": None}
    files = master_pillar(
        webhook=shown["webhook"] | plain_http | {"port": port, "secret": "hunter2"},
        config={"schedule": {"saltern_refresh": None}},
    )
    files["pillar/salt/minion.sls"] = "salt: {minion: {config: {answer: 42}}}"
    sandbox.author.push("main", files)
    sandbox.runner("saltern.refresh")
    dry = changed(sandbox.salt("state.apply", "salt.master", "test=True"))
    assert not (sandbox.root / "etc/saltern/secret").exists()
    run = sandbox.salt("state.apply", "salt.master")
    assert changed(run).keys() == dry.keys()
    assert changed(run)["salt_master_config"] == {"options": ["saltern.webhook", "schedule"]}
    assert "hunter2" not in json.dumps(run)
    eventually(lambda: sandbox.restarted("salt-master", before[0]))
    eventually(lambda: sandbox.restarted("salt-minion", before[1]))
    assert sandbox.salt("config.get", "answer") == 42
    assert changed(sandbox.salt("state.apply", "salt.master")) == {}

    sandbox.author.push("by-webhook")
    signature = "sha256=" + hmac.new(b"hunter2", b"{}", hashlib.sha256).hexdigest()
    call = urllib.request.Request(
        f"http://127.0.0.1:{port}", b"{}", {"X-Hub-Signature-256": signature}
    )
    assert urllib.request.build_opener(urllib.request.ProxyHandler({})).open(call).status == 202
    eventually((sandbox.envs / "by-webhook").exists)

    hook = sandbox.root / "origin.git/hooks/post-receive"
    script = examples("docs/branches.md", "From a git hook")[0]
    command = f"SALTERN_PYTHON='{sandbox.environment['SALTERN_PYTHON']}' "
    command += f"SALTERN_SANDBOX='{sandbox.root}' '{sandbox.checkout}/bin/saltern' sandbox exec"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(script.replace("ssh deploy@salt.example.org sudo", command))
    hook.chmod(0o755)
    sandbox.author.push("by-hook")
    hook.unlink()
    assert (sandbox.envs / "by-hook").exists()


def release(number):
    """A library, and the loader modules that must always match it."""
    probe = f"from saltern import probe\ndef %s: return {{'probe': [{number}, probe.NUMBER]}}"
    return {
        "_utils/saltern/probe.py": f"NUMBER = {number}",
        "_pillar/probe.py": probe % "ext_pillar(minion_id, pillar)",
        "_modules/probe.py": probe % "get()",
    }


def probe_across_restarts(sandbox):
    try:
        return fresh_pillar(sandbox, "probe")
    except (KeyError, AttributeError, AssertionError):
        return "no answer"


def test_new_code_runs_whole_on_master_and_minion(sandbox):
    # The schedule is written as people write it, and is the only trigger left.
    cron = {"saltern_refresh": {"function": "salt.refresh_repo", "cron": "* * * * *"}}
    config = {"ext_pillar": [{"probe": []}], "schedule": cron, "loop_interval": 1}
    sandbox.author.push("main", release(1) | master_pillar(config=config))
    assert sandbox.runner("saltern.refresh")["restart"]
    sandbox.salt("state.apply")
    eventually(lambda: probe_across_restarts(sandbox) == [1, 1], 300)
    # A schedule makes the minion's daemon itself import the library, and so keep it.
    sandbox.salt("schedule.add", "probe", "function=probe.get", "days=1", "persist=False")
    assert sandbox.salt("probe.get") == {"probe": [1, 1]}

    commit = sandbox.author.push("main", release(2))
    eventually(lambda: (sandbox.envs / "base").readlink().name == commit, 300, 0.05)
    seen = []
    eventually(lambda: seen.append(probe_across_restarts(sandbox)) or seen[-1] == [2, 2], 300, 2)
    assert all(answer in ([1, 1], [2, 2], "no answer") for answer in seen), seen
    sandbox.salt("saltutil.sync_all")
    eventually(lambda: sandbox.salt("probe.get") == {"probe": [2, 2]}, 60)
    assert sandbox.runner("saltern.status")["problems"] == []


@pytest.mark.one_salt
def test_down_leaves_no_process_and_up_resumes(sandbox):
    groups = [str(sandbox.pid(name)) for name in ("supervisor", "salt-master", "salt-minion")]
    assert sandbox.saltern("sandbox", "down").returncode == 0

    def states():
        listed = subprocess.run(["ps", "-o", "stat=", "-g", ",".join(groups)], capture_output=True)
        return {line[:1] for line in listed.stdout.split()}

    eventually(lambda: states() <= {b"Z"}, 20)
    eventually(lambda: not list(sandbox.root.glob("etc/gpgkeys/S.*")), 20)
    assert "no sandbox is running" in sandbox.run("salt-key").stderr
    again = sandbox.saltern("sandbox", "up")
    assert again.returncode == 0, again.stdout + again.stderr
