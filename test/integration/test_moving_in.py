"""The commands of docs/moving_in.md, with a real old master, a real minion and a real new master.

The sandbox stands in for the bootstrap of a machine, and a change of port for one of DNS.
"""

import os
import subprocess
import sys

import pytest
import salt.config

from saltern import release
from support import eventually, write_tree
from support.estate import BIN, Estate
from support.manual import examples
from support.repository import git
from support.sandbox import Sandbox

pytestmark = pytest.mark.one_salt

STATES = {
    "top.sls": "base:\n  'web*': [motd]\n",
    "motd/init.sls": """
        {%- set folder = pillar['folder'] -%}
        {{ folder }}/motd:
          file.managed:
            - source: salt://motd/motd.j2
            - template: jinja
        """,
    "motd/motd.j2": "{{ salt['shout.it'](pillar['role']) }}",
    "_modules/shout.py": "def it(text):\n    return text.upper()\n",
}
PILLAR = {
    "top.sls": "base:\n  web:\n    - match: nodegroup\n    - web\n",
    "web.sls": "role: web\nfolder: {}\n",
}


def follow(heading, folder, config, replacements=(), **variables):
    script = examples("docs/moving_in.md", heading)[0]
    for old, new in replacements:
        assert old in script
        script = script.replace(old, str(new))
    env = os.environ | {key: str(value) for key, value in variables.items()}
    env |= {"SALTERN_PYTHON": sys.executable, "SALT_CONFIG_DIR": str(config)}
    prelude = f'salt() {{ {BIN}/salt -c "$SALT_CONFIG_DIR" --timeout=120 "$@"; }}\n'
    done = subprocess.run(
        ["bash", "-ec", prelude + script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_from_the_old_master_to_no_change_and_back(tmp_path):
    states, site, origin = tmp_path / "salt", tmp_path / "site", tmp_path / "origin.git"
    git(tmp_path, "clone", "-q", "--bare", release.create_site(tmp_path / "new"), origin)
    git(
        tmp_path, "clone", "-q", "-c", "user.name=A", "-c", "user.email=a@example.org", origin, site
    )
    options = {"file_roots": {"base": [str(states)]}, "nodegroups": {"web": "web*"}}
    with Estate(**options, module_dirs=[], utils_dirs=[]) as old:
        old_config, extmods = old.root / "master", old.root / "web1/var/cache/salt/minion/extmods"
        write_tree(states, STATES)
        write_tree(old.pillar, {name: text.format(tmp_path) for name, text in PILLAR.items()})
        old.start_master()
        old.start_minion("web1")
        old.salt("web1", "state.apply")
        assert (tmp_path / "motd").read_text().strip() == "WEB"

        printed = follow("Import the old master", site, old_config, [("/etc/salt", old_config)])
        assert "of 1 minion are the same as before" in printed
        follow("Declare platforms, and push", site, old_config)

        new = Sandbox(tmp_path, checkout=tmp_path / "srv")
        places = [("/srv/salt/bin/saltern bootstrap master", ""), ("/srv/salt", new.checkout)]
        follow(
            "Start the new master",
            tmp_path,
            old_config,
            [*places, ("/etc/salt", new.root / "etc")],
            OLD_MASTERS_PKI=old_config / "etc/salt/pki",
            YOUR_REPOSITORY=origin,
        )
        with new:
            opts = salt.config.master_config(str(new.root / "etc/master"))
            old.stop("web1")
            ports = {"master_port": opts["ret_port"], "publish_port": opts["publish_port"]}
            old.start_minion("web1", wait=False, **ports)
            eventually(lambda: "True" in new.run("salt", "-t", "5", "web1", "test.ping").stdout)
            printed = follow("Move the minions", tmp_path, new.root / "etc")
            assert printed.count("Succeeded: 1\nFailed:    0") == 2, printed
            assert "SLS 'motd'" not in printed
            assert (extmods / "utils/saltern/__init__.py").exists()

        old.stop("web1")
        old.start_minion("web1")
        assert "Succeeded: 1\nFailed:    0" in follow("The way back", tmp_path, old_config)
        synced = [path.name for path in extmods.glob("*/*.py")]
        assert synced == ["shout.py"]
        assert not (extmods / "utils/saltern/__init__.py").exists()
