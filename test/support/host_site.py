"""An administrator's actions on a test host."""

import functools
import itertools
import json
import shlex
import tempfile
from pathlib import Path

from support import eventually
from support.host import MIRROR
from support.host_onedir import MAJOR
from support.manual import examples
from support.repository import git, snapshot

ORIGIN, DESK = "/srv/git/site.git", "/root/site"
# The manual's three ways to a master.
BOOTSTRAP, APPLY_MASTERLESS, COPY_CONFIG = map(str.strip, examples("docs/setup.md", "The master"))


def machine(network, name, family="debian"):
    """A new host with the site's remote on it, and a clone of that to push from."""
    files = {
        "root/site.bundle": _bundle(),
        "root/.gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
    }
    host = network.boot(name, files, family)
    host.check_output(
        f"git clone -q --bare /root/site.bundle {ORIGIN} && git clone -q {ORIGIN} {DESK}"
    )
    return host


@functools.cache
def _bundle():
    with tempfile.TemporaryDirectory() as folder:
        site = snapshot(Path(folder), as_released=True)
        git(site, "bundle", "create", "site.bundle", "HEAD", "main")
        return Path(folder, "site.bundle").read_bytes()


def checks_of(module):
    """The tests that hold on any such machine, to run them on another."""
    return [test for name, test in vars(module).items() if name.startswith("test_")]


def mirror(network, family="debian"):
    """The stand-in repository, as `salt:repository` in pillar."""
    return {
        "url": f"{MIRROR}/{'deb' if family == 'debian' else 'rpm'}",
        "key_url": f"{MIRROR}/key.asc",
        "fingerprint": network.fingerprint,
    }


def mirror_flags(network, family="debian"):
    """The same, for `saltern bootstrap`."""
    url, key_url, fingerprint = mirror(network, family).values()
    flags = f"--repository-url {url} --key-url {key_url} --fingerprint {fingerprint}"
    return flags if MAJOR == "3008" else f"{flags} --version {MAJOR}"


def shell(host, script):
    """Run the commands, and show all that they printed if one fails."""
    done = host.run(f"set -e\n{script}")
    assert done.rc == 0, done.stdout + done.stderr
    return done.stdout


def write(host, path, text):
    shell(host, f"install -D -m 644 /dev/null {path}; printf '%s' {shlex.quote(text)} >{path}")


def push(host, files, branch="main"):
    """Commit the files (text, or data for YAML) on top of main, and push them to the branch."""
    shell(host, f"git -C {DESK} checkout -q --detach origin/main")
    for name, content in files.items():
        write(host, f"{DESK}/{name}", content if isinstance(content, str) else json.dumps(content))
    shell(host, f"cd {DESK}; git add -A; git commit -qm Change")
    shell(host, f"git -C {DESK} push -q origin HEAD:refs/heads/{branch}")


def deploy(host, files, branch="main", *, force=False):
    push(host, files, branch)
    shell(host, "salt-run saltern.refresh" + " force=True" * force)


def salt(master, minion, *args):
    """What the minion returned for the job."""
    done = master.run(shlex.join(["salt", "--out=json", "-t", "300", minion, *args]))
    assert done.stdout.strip(), done.stderr
    return json.loads(done.stdout)[minion]


def by_id(returned):
    """A state run's results, by state id."""
    assert isinstance(returned, dict), returned
    return {key.split("_|-")[1]: result for key, result in returned.items()}


def changed(returned):
    """The ids of the states that changed something. None may have failed."""
    results = by_id(returned)
    assert not {name: r["comment"] for name, r in results.items() if r["result"] is False}
    return {name for name, result in results.items() if result["changes"]}


def main_pid(host, service):
    """The daemon's process id, or 0 unless it is up."""
    facts = host.check_output(f"systemctl show -p MainPID -p ActiveState {service}")
    found = dict(line.split("=") for line in facts.splitlines())
    return int(found["MainPID"]) if found["ActiveState"] == "active" else 0


def await_restart(host, service, old_pid):
    eventually(lambda: main_pid(host, service) not in (0, old_pid), seconds=240, pause=1)


def accept_key(master, minion):
    eventually(lambda: master.file(f"/etc/salt/pki/master/minions_pre/{minion}").exists, 300, 1)
    shell(master, f"salt-key --yes --accept {minion}")


def await_upgrade(host):
    unit = "systemctl show --value -p ActiveState saltern-upgrade"
    eventually(lambda: host.check_output(unit) != "active", seconds=600, pause=1)
    assert host.check_output(unit) == "inactive", host.check_output("journalctl -u saltern-upgrade")


def await_minion(master, minion):
    # Each ping costs a second of CPU, so first wait for what is cheap to see.
    eventually(lambda: master.file(f"/etc/salt/pki/master/minions/{minion}").exists, 300, 1)
    eventually(lambda: master.check_output("ss -Htn state established sport 4505"), 300, 1)
    # `salt` would ask after a lost ping for ten seconds more.
    patience = itertools.count(6)
    ping = f"salt -t 60 {minion} test.ping --out=txt"
    eventually(
        lambda: f"{minion}: True" in master.run(f"timeout {next(patience)} {ping}").stdout, 300
    )
