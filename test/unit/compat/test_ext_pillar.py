"""On a Salt whose inner parts have changed, tower gives the same data or names the probe."""

import json
import subprocess
import sys

import pytest

from saltern.compat.versions import MODERN
from support import REPO, write_tree
from support.changed_salt import changed_salt

COMPILE = """
import json, pathlib, sys
from saltern.compat import probes
from support.pillar import Site
site = Site(pathlib.Path(sys.argv[1])).roots("old: 1")
pillars = [site.compile({"tower": f"{site.root}/{top}"}) for top in ("adds", "removes")]
print(json.dumps([*pillars, probes.failures()]))
"""
CHANGES = {
    "utils/minions.py": {"nodegroup_comp": "expand_nodegroup"},
    "utils/templates.py": {"AliasedLoader": "Functions"},
    "pillar/__init__.py": {"pillar_data": "gathered"},
}


@pytest.mark.one_salt
def test_speed_ups_fall_back_and_a_removal_is_refused(tmp_path):
    assert MODERN, "only Salt 3008 keeps the keys that tower removes"
    tree = {
        "adds": "base: [{'G@os:Debian and web*': [a]}, {'db*': [{wrong: 1}]}]",
        "a": "{% import_yaml 'b' as b %}new: {{ [minion_id, pillar.old, b] | json }}",
        "b": "2",
        "removes": "base: [{'*': [{__: remove, old: }]}]",
    }
    env = changed_salt(tmp_path / "changed", CHANGES)
    env["PYTHONPATH"] += f":{REPO}/_utils:{REPO}/test"
    command = [sys.executable, "-c", COMPILE, write_tree(tmp_path / "site", tree)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    added, removed, failures = json.loads(done.stdout)
    assert added == {"old": 1, "new": ["web1.example.org", 1, 2]}
    assert "the probe 'running compile' fails" in removed["_errors"][0]
    for name in ("running compile", "compound matcher", "Jinja environment"):
        assert any(f"the probe {name!r} fails" in failure for failure in failures)


GUARDED = """
import json, pathlib, sys
from support.pillar import Site
site = Site(pathlib.Path(sys.argv[1])).roots("a: 1")
trusting = {"saltern.trusted_claims": ["grains", "pillar"]}
print(json.dumps([site.compile(), site.compile(**trusting)]))
"""


@pytest.mark.one_salt
def test_a_master_that_cannot_be_guarded_refuses_pillar_unless_claims_are_trusted(tmp_path):
    env = changed_salt(tmp_path / "changed", {"pillar/__init__.py": {"pillar_override": "given"}})
    env["PYTHONPATH"] += f":{REPO}/_utils:{REPO}/test"
    command = [sys.executable, "-c", GUARDED, tmp_path / "site"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    refused, trusted = json.loads(done.stdout)
    assert "the probe 'pillar hooks' fails" in refused.pop("_errors")[0]
    assert (refused, trusted) == ({}, {"a": 1})
