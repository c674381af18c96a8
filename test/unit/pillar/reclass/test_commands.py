"""bin/reclass and bin/reclass-salt."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from saltern.cli.reclass_output import render
from support import REPO, fleet
from support.manual import examples
from support.reclass_peer import run_peer

pytestmark = pytest.mark.one_salt


@pytest.fixture
def run(tmp_path):
    def call(command, *arguments, cwd=tmp_path):
        environment = {**os.environ, "SALTERN_PYTHON": sys.executable, "HOME": str(tmp_path)}
        argv = [REPO / "bin" / command, *arguments]
        return subprocess.run(argv, cwd=cwd, env=environment, capture_output=True, text=True)

    return call


@pytest.mark.parametrize(
    ("command", "module", "flags"),
    [
        ("reclass", "reclass.cli", "--inventory"),
        ("reclass", "reclass.cli", "-o json -r -y --nodeinfo NODE"),
        ("reclass-salt", "reclass.adapters.salt", "--top"),
        ("reclass-salt", "reclass.adapters.salt", "-p NODE"),
    ],
)
def test_the_output_is_the_peers(run, tmp_path, command, module, flags):
    node = next(iter(fleet.write_fleet(tmp_path, minions=3, dialects=["reclass"])))
    base = fleet.config("reclass", tmp_path)["inventory_base_uri"]
    (tmp_path / "reclass-config.yml").write_text("flavor: kapicorp")
    arguments = ["-b", base, *flags.replace("NODE", node).split()]
    theirs = run_peer("-m", module, *arguments, cwd=tmp_path, text=True).stdout
    ours = run(command, *arguments).stdout
    assert re.sub("timestamp.*", "", ours) == re.sub("timestamp.*", "", theirs)


def test_a_link_in_the_inventory_finds_it_and_its_config(run, site):
    site.write({"reclass-config.yml": "output: json\nclass_mappings: ['* c']"}, n="")
    site.write(c="{applications: [a], parameters: {day: 2024-01-02}}")
    link = site.root / "states"
    link.symlink_to(REPO / "bin/reclass-salt")
    assert json.loads(run(link, "--top").stdout) == {"base": {"n": ["a"]}}
    assert json.loads(run(link, "--pillar", "n").stdout)["day"] == "2024-01-02"
    assert run(link, "-f", "n", "-o", "yaml", "--no-pretty-print").stdout == "{base: [a]}\n\n"


def test_flags_beat_the_config(run, site):
    config = f"base_inventory_uri: {site.root}\nignore_class_notfound: true"
    site.write({"reclass-config.yml": config}, n="{classes: [gone], applications: [a]}")
    done = run("reclass", "-f", "n", cwd=site.root)
    assert (done.stdout, "gone" in done.stderr) == ("applications:\n- a\n\n", True)
    assert "environment: lab" in run("reclass", "-n", "n", "-e", "lab", cwd=site.root).stdout
    assert run("reclass", "-f", "n", "-z", "false", cwd=site.root).returncode == os.EX_DATAERR


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("-n stranger", os.EX_IOERR, "node 'stranger' has no file"),
        ("-i", os.EX_DATAERR, "n.yml:1: k refers to ${gone}"),
        ("-i -1", os.EX_DATAERR, "k refers to"),
        ("-i -s yaml_git", os.EX_CONFIG, "__env__"),
        ("-i -n n", 2, "not allowed with"),
    ],
)
def test_failures(run, site, flags, code, message):
    site.write({"nodes/fine.yml": ""}, n="parameters: {k: '${gone}'}")
    done = run("reclass", "-b", site.root, *flags.split())
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_mistake_in_the_config_has_its_file_and_line(run, site):
    site.write({"reclass-config.yaml": "output: json\nclass_mapping: ['* c']"}, n="")
    done = run("reclass", "-b", ".", "-i", cwd=site.root)
    assert done.returncode == os.EX_CONFIG
    assert "reclass-config.yaml:2: the reclass option class_mapping is unknown" in done.stderr
    site.write({"reclass-config.yaml": "no_refs: true\noutput: json."})
    done = run("reclass", "-b", ".", "-i", cwd=site.root)
    assert "reclass-config.yaml:2: the reclass option output must be yaml or json" in done.stderr


def test_quick_start(run, tmp_path):
    shutil.copytree(REPO / "examples", tmp_path / "examples")
    (tmp_path / "bin").symlink_to(REPO / "bin")
    session = examples("docs/reclass.md", "Quick start")[0]
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE)
    assert len(steps) == 3
    for command, output in steps:
        assert run("/bin/sh", "-c", command).stdout.strip() == output.strip()


WORDS = [
    "a",
    "no",
    "1",
    "1.5",
    "10.0.0.1",
    "~",
    "-",
    ":",
    "#",
    "'",
    "\n",
    " ",
    "é",
    "x" * 37,
    "/",
    "=",
]
TEXT = st.lists(st.sampled_from(WORDS), max_size=8).map("".join)
SCALARS = TEXT | st.integers() | st.booleans() | st.none() | st.sampled_from([1.0, 1e20])
DATA = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=12
)


@given(
    st.dictionaries(TEXT, DATA, max_size=3), st.lists(st.dictionaries(SCALARS, SCALARS), max_size=1)
)
def test_the_text_is_what_pyyaml_and_json_print(data, odd_keys):
    data = {"nodes": {"a": data, "b": data, "c": [data, data, odd_keys]}, **data}
    separate = type("Separate", (yaml.CSafeDumper,), {"ignore_aliases": lambda *_: True})
    assert "".join(render(data, "yaml", pretty=True)) == yaml.dump(data, Dumper=separate)
    assert "".join(render(data, "json", pretty=True)) == json.dumps(data, indent=2)
